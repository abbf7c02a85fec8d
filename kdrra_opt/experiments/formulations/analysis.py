"""What rows mean once they are compared: who solved what, who disagrees, and how fast."""

from typing import Any

import numpy as np
import pandas as pd

from kdrra_opt.core.result import OPTIMALITY_GAP
from kdrra_opt.experiments.study import Row, Study

SHIFT_SECONDS = 0.001
REFUSED = ("unsupported", "unlicensed")
SOLVE = ["instance", "point"]
PROBLEM = [*SOLVE, "problem"]
METHOD = ["formulation", "solver", "algorithm"]
_LEADING = [*SOLVE, *METHOD, "status", "cost", "bound", "seconds", "worst_case"]


def annotate(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """Add ``solved`` and ``disagrees``.

    Rows of one problem disagree when one's proof (a bound, or infeasibility) excludes another's checked
    answer. The check itself already holds every evaluating formulation to the same value.
    """
    rows = rows.reindex(columns=list(dict.fromkeys([*_LEADING, *rows.columns])))
    rows = rows.astype(dict.fromkeys(["cost", "bound", "seconds", "worst_case"], float))
    problems = [rows[name] for name in PROBLEM]
    proved = rows.bound.mask(rows.status == "infeasible", np.inf)
    cheapest = rows.cost.groupby(problems).transform("min")
    refuted = proved > cheapest + 2 * OPTIMALITY_GAP * cheapest.clip(lower=1)
    closed = rows.status.isin(["optimal", "accepted"]) | ((rows.status == "infeasible") & ~refuted)
    return rows.assign(
        solved=closed & (rows.seconds <= study.parameters["_time_limit"]),
        disagrees=refuted.groupby(problems).transform("any"),
    )


def rows_of(grid: Row, rows: pd.DataFrame, mode: str = "cold") -> pd.DataFrame:
    """A grid's cold solves or its batches, with the formulations in the grid's order."""
    own = rows[
        (" " + rows.grids + " ").str.contains(f" {grid['name']} ", regex=False) & (rows["mode"] == mode)
    ]
    return in_order(own, grid["formulations"])


def in_order(rows: pd.DataFrame, formulations: Any) -> pd.DataFrame:
    order = {name: place for place, name in enumerate(formulations)}
    return rows.sort_values("formulation", key=lambda names: names.map(order), kind="stable")


def contests(rows: pd.DataFrame, limit: float) -> pd.DataFrame:
    """The rows that are ranked, with the time ``charged`` and the ``best`` charged on their problem."""
    rows = rows[~rows.status.isin(REFUSED)]
    rows = rows.assign(charged=rows.seconds.where(rows.solved, limit))
    return rows.assign(best=rows.groupby(PROBLEM).charged.transform("min"))


def shifted_mean(seconds: Any) -> float:
    """The shifted geometric mean, which neither the slowest nor the quickest solves dominate."""
    return float(np.exp(np.log(np.asarray(seconds) + SHIFT_SECONDS).mean()) - SHIFT_SECONDS)


def profile(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Dolan and Moré's curve: each ratio to the best time, and the share of problems solved within it."""
    ratios = np.sort((rows.charged / rows.best)[rows.solved].to_numpy())
    return ratios, np.arange(1, len(ratios) + 1) / len(rows)


def optima(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each problem that moves an applicant, with its cost over the ``exact`` optimum.

    ``ratio`` is missing unless both optima are proved and no solver disagrees.
    """
    rows = rows[(rows.problem != "worst-case") & ~rows.status.isin(REFUSED)]
    rows = rows.assign(
        optimum=rows.cost.where((rows.status == "optimal") & ~rows.disagrees),
        root_bound=rows.groupby(SOLVE).root_bound.transform("max"),
        infeasible=(rows.status == "infeasible") & ~rows.disagrees,
    )
    rows = rows.sort_values(["optimum", "infeasible"], ascending=[True, False]).drop_duplicates(PROBLEM)
    rows = rows[rows.status != "accepted"].sort_index()
    exact = (
        rows.optimum.where(rows.problem == "miqcp").groupby([rows[name] for name in SOLVE]).transform("min")
    )
    gap = (1 - rows.root_bound / exact).clip(lower=0).where(rows.problem == "miqcp")
    return rows.assign(exact=exact, ratio=rows.optimum / exact, root_gap=gap)
