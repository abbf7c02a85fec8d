"""The sections of the report, and the one on outcomes."""

from collections.abc import Iterator

import pandas as pd

from kdrra_opt.core.result import OPTIMALITY_GAP, Status
from kdrra_opt.experiments.formulations import certificates, runtime, tightness
from kdrra_opt.experiments.formulations.analysis import METHOD, PROBLEM, rows_of
from kdrra_opt.experiments.study import Study
from kdrra_opt.reports.document import Block, Section, Table

_MEASURES = ["claimed", "stress", "root_bound", "delta", "radius", *runtime.PHASES, *runtime.SIZES]
_MOST_LISTED = 60


def sections(study: Study, rows: pd.DataFrame) -> Iterator[Section]:
    rows = rows.assign(**{name: rows.get(name, float("nan")) for name in [*_MEASURES, "_atoms"]})
    rows = rows.astype(dict.fromkeys(_MEASURES, float))
    # Times from different machines are never pooled.
    machine = " @ run " + rows.run.astype(str) if "run" in rows else ""
    rows["contender"] = rows.solver + rows.algorithm.map({"cuts": " (cuts)", "direct": ""}) + machine
    grids = [(grid, rows_of(grid, rows)) for grid in study.parameters["_grids"]]

    def asking(report: str) -> list[tuple[dict, pd.DataFrame]]:
        return [(grid, own) for grid, own in grids if report in grid["reports"] and len(own)]

    timing = runtime.Timing(rows, study.parameters["_time_limit"])
    parts = [
        Section("Outcomes", _outcomes(rows), summary=True),
        Section("Tightness", tightness.blocks(asking("tightness"))),
        Section("Cold solves", timing.cold(asking("runtime")), summary=True),
        Section("Batches", timing.batches([grid for grid, _ in grids])),
        Section("Growth", timing.growth(asking("growth"))),
        Section("What the certificate covers", certificates.blocks(asking("tightness") or grids)),
    ]
    return (part for part in parts if part.blocks)


def _outcomes(rows: pd.DataFrame) -> list[Block]:
    counts = pd.crosstab(rows.contender, rows.status).reindex(rows.contender.unique())
    counts = counts[[str(status) for status in Status if status in counts]].reset_index(names="solver")
    flagged = rows[rows.disagrees]
    answered = rows[rows.cost.notna() | (rows.status == "infeasible")]
    shared = int((answered.groupby(PROBLEM).size() > 1).sum())
    disputed = flagged.groupby(PROBLEM).ngroups or "none"
    blocks: list[Block] = [
        f"Every answer below passed the independent check; one that fails it is an error. Of {shared:,} "
        f"problems answered more than once, solvers disagree on {disputed}. They disagree if one proves "
        f"infeasibility, or a bound above another's checked cost by more than {2 * OPTIMALITY_GAP:g} "
        "(relative, for costs above 1).",
        Table("outcomes", "Rows by solver and status, over all grids.", counts, summary=True),
    ]
    if len(flagged):
        listed = flagged.sort_values(PROBLEM)[["instance", "point", *METHOD, "status", "cost", "bound"]]
        caption = f"Disagreements, up to {_MOST_LISTED} rows. results.csv marks all in its column disagrees."
        formats = dict.fromkeys(["cost", "bound"], ".6f")
        blocks.append(Table("disagreements", caption, listed.head(_MOST_LISTED), formats, summary=True))
    return blocks
