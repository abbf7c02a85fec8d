"""The statistics, on rows small enough to work out by hand."""

import pandas as pd
import pytest

from kdrra_opt.experiments.formulations import annotate, sections
from kdrra_opt.experiments.formulations.analysis import contests, profile, shifted_mean
from kdrra_opt.experiments.study import Study
from kdrra_opt.reports.document import Report, Table
from kdrra_opt.reports.writing import write_report

GRID = {
    "name": "all",
    "varied": ["delta", "atoms"],
    "reports": ["tightness", "runtime", "growth"],
    "points": 2,
    "formulations": ["miqcp", "hinge"],
}
STUDY = Study("formulations", "", parameters={"_time_limit": 10, "_grids": [GRID]})
SHARED = {"instance": "i", "source": "s", "algorithm": "direct", "mode": "cold", "grids": "all"}


def frame(*rows):
    rows = pd.DataFrame(
        rows, columns=["point", "formulation", "solver", "status", "cost", "bound", "seconds"]
    )
    return annotate(STUDY, rows.assign(problem=rows.formulation, delta=0.1, atoms=5, **SHARED))


def tables(rows):
    blocks = Report("", list(sections(STUDY, rows))).blocks()
    return {block.name: block.frame for block in blocks if isinstance(block, Table)}


def test_timeouts_count_at_the_limit_and_refusals_not_at_all():
    rows = frame(
        (0, "miqcp", "a", "optimal", 1, 1, 0.009),
        (1, "miqcp", "a", "optimal", 2, 2, 0.999),
        (0, "miqcp", "b", "optimal", 1, 1, 0.036),
        (1, "miqcp", "b", "feasible", 3, 1, 10.4),
        (0, "miqcp", "c", "error", None, None, 0.0001),
        (1, "miqcp", "c", "unlicensed", None, None, 0.0001),
        (0, "miqcp", "d", "unsupported", None, None, 0.0001),
    )
    ranking = tables(rows)["runtime-all"].set_index("solver")
    assert ranking[["runs", "solved"]].T.to_dict("list") == {"a": [2, 2], "b": [2, 1], "c": [1, 0]}
    assert ranking["mean, ms"].tolist() == pytest.approx([99, (37 * 10001) ** 0.5 - 1, 10000])
    assert ranking.ratio[["a", "c"]].tolist() == pytest.approx([1, 10 / 0.009])
    ratios, shares = profile(contests(rows, 10).query("solver == 'b'"))
    assert (ratios.tolist(), shares.tolist()) == ([pytest.approx(4)], [0.5])
    assert shifted_mean([0.002]) == pytest.approx(0.002)


@pytest.mark.parametrize(
    ("other", "disagrees", "solved"),
    [
        (("optimal", 1.0001, 1.0001), False, True),
        (("optimal", 1.001, 1.001), True, True),
        (("feasible", 1.5, 0.5), False, False),
        (("feasible", 0.9, None), True, False),
        (("infeasible", None, None), True, False),
        (("no-solution", None, 1.2), True, False),
    ],
)
def test_a_proof_that_excludes_a_checked_answer_is_flagged(other, disagrees, solved):
    rows = frame(
        (0, "miqcp", "a", "optimal", 1, 1, 1),
        (0, "miqcp", "b", *other, 1),
        (0, "hinge", "a", "infeasible", None, None, 1),
    )
    assert rows.disagrees.tolist() == [disagrees, disagrees, False]
    assert rows.solved.tolist() == [True, solved, True]
    assert ("disagreements" in tables(rows)) == disagrees


def test_costs_are_compared_only_with_a_proved_optimum():
    rows = frame(
        (0, "miqcp", "a", "feasible", 2.5, 1, 10),
        (0, "miqcp", "b", "optimal", 2, 2, 1),
        (0, "hinge", "a", "optimal", 3, 3, 1),
        (1, "miqcp", "a", "feasible", 5, 1, 10),
        (1, "hinge", "a", "optimal", 4, 4, 1),
    ).assign(root_bound=[0.5, None, None, 0.5, None])
    tightness = tables(rows)["tightness"].set_index("formulation")
    assert tightness.loc["hinge", ["problems", "compared", "cost ratio"]].tolist() == [2, 1, 1.5]
    assert tightness["root gap"]["miqcp"] == 0.75


@pytest.mark.parametrize("status", ["error", "unsupported", "infeasible", "accepted"])
def test_a_run_without_any_optimum_still_has_a_report(status, tmp_path):
    rows = frame((0, "hinge", "a", status, None, None, 1))
    write_report(Report("", list(sections(STUDY, rows))), tmp_path / "report.html")
    assert tables(rows)["outcomes"][status].tolist() == [1]
    assert f">{status}</th>" in (tmp_path / "report.html").read_text("utf-8")
