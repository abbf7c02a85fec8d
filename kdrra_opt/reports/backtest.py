"""A backtest as a page and as text."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd
from tabulate import tabulate

from kdrra_opt.reports.document import Figure, Report, Section, Table

_FORMATS = dict.fromkeys(["validity", "worst fold", "with advice", "desired before", "desired after"], ".3f")
_READING = (
    "Validity is the share of models retrained on the held-out rows that accept the advice; an applicant "
    "without advice counts as 0. Cost is the mean over those with advice. The controls carry no certificate: "
    "plain is the cheapest change that is accepted today, and margin m the cheapest with a score of m."
)


def backtest_text(summary: pd.DataFrame, shifts: pd.DataFrame, notes: Sequence[str]) -> str:
    grids = [
        tabulate(table.cells, table.header, disable_numparse=True)
        for table in (_shift_table(shifts), _summary_table(summary))
    ]
    return "\n\n".join([*grids, _READING, *_outside(shifts), *notes])


def backtest_report(
    summary: pd.DataFrame,
    folds: pd.DataFrame,
    shifts: pd.DataFrame,
    notes: Sequence[str],
    wanted: float | None,
) -> Report:
    curve = Figure(
        "validity", "Validity against cost, averaged over the folds.", partial(_draw, summary, wanted), (7, 4)
    )
    return Report(
        "Backtest",
        [
            Section("Validity against cost", [_READING, curve, _summary_table(summary)]),
            Section("The shifts", [*_outside(shifts), _shift_table(shifts)]),
            Section("Each fold", [_table("folds", "Every setting in every fold.", folds)]),
        ],
        notes,
    )


def _table(name: str, caption: str, frame: pd.DataFrame) -> Table:
    return Table(name, caption, frame.rename(columns=lambda column: column.replace("_", " ")), _FORMATS)


def _summary_table(summary: pd.DataFrame) -> Table:
    return _table(
        "summary", "The mean over the folds, and the lowest validity in any.", summary.reset_index()
    )


def _shift_table(shifts: pd.DataFrame) -> Table:
    return _table(
        "shifts", "The rows on both sides of each fold, and the share with the desired label.", shifts
    )


def _outside(shifts: pd.DataFrame) -> list[str]:
    if "mmd" not in shifts:
        return []
    outside = int((shifts["mmd"] > shifts["radius"]).sum())
    text = f"In {outside} of {shifts['mmd'].count()} folds the retrained models lay outside the ball"
    return [text + (", where the certificate promises nothing." if outside else ".")]


def _draw(summary: pd.DataFrame, wanted: float | None, canvas: Any) -> None:
    from kdrra_opt.reports.plots import legend, style

    axes = canvas.subplots()
    advised = summary.dropna(subset="cost")
    for index, (kind, label) in enumerate(
        [("advisor", "robust recourse"), ("control", "plain and margin controls")]
    ):
        own = advised[advised["kind"] == kind].sort_values("cost")
        axes.plot(own["cost"], own["validity"], label=label, **style(index))
        for name, row in own.iterrows():
            place = {"xytext": (4, -5) if index else (-4, 5), "va": "top" if index else "bottom"}
            axes.annotate(
                name,
                (row["cost"], row["validity"]),
                textcoords="offset points",
                fontsize=7,
                color=style(index)["color"],
                rotation=-30,
                rotation_mode="anchor",
                ha="left" if index else "right",
                **place,
            )
    if wanted is not None:
        axes.axhline(wanted, color="grey", linestyle=":", label="wanted")
    axes.set(xlabel="mean cost", ylabel="validity", ylim=(0, 1.15), xlim=(0, None))
    axes.set_yticks([0, 0.25, 0.5, 0.75, 1])
    legend(canvas)
