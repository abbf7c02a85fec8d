"""One applicant's cost against risk."""

from typing import Any

import pandas as pd

from kdrra_opt.reports.document import Figure, Report, Section, Table
from kdrra_opt.reports.plots import style


def draw_tradeoff(axes: Any, table: pd.DataFrame) -> None:
    """``table`` is indexed by delta, with the cost and certified worst case of the advice at each."""
    axes.plot(table.index, table["cost"], label="at the risk allowed (δ)", **style(0))
    axes.plot(
        table["worst_case"],
        table["cost"],
        label="at its certified worst case",
        **style(1) | {"linestyle": ""},
    )
    axes.set(xlabel="Chance of rejection after retraining", ylabel="Cost of the advice")
    axes.set_ylim(0, 1.1 * table["cost"].max() if table["cost"].max() > 0 else 1)
    axes.legend()


def tradeoff_report(table: pd.DataFrame) -> Report:
    curve = Figure("tradeoff", "Cost against risk.", lambda canvas: draw_tradeoff(canvas.subplots(), table))
    rows = Table("tradeoff", "The advice at each level of risk.", table.reset_index(), {"delta": "g"})
    return Report("What safety costs one applicant", [Section("Cost against risk", [curve, rows])])
