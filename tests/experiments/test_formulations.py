import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kdrra_opt import Settings, find_recourse, write_instance
from kdrra_opt.certificates.check import worst_case
from kdrra_opt.cli.main import main
from kdrra_opt.core.errors import InputError
from kdrra_opt.experiments.formulations import tasks
from kdrra_opt.experiments.formulations.measure import claimed_risk
from kdrra_opt.experiments.formulations.sources import build
from kdrra_opt.experiments.study import read_study
from kdrra_opt.instances.generated import random_instance

SHIPPED = Path(__file__).parents[2] / "experiments" / "formulations"
SOLVE = ["instance", "point", "formulation", "solver", "algorithm"]
GATED_SOLVER = """
import time
from pathlib import Path

from kdrra_opt.solvers import SOLVERS
from kdrra_opt.solvers.clarabel import Clarabel


class Gated(Clarabel):
    def run(self):
        Path("reached").touch()
        while not Path("open").exists():
            time.sleep(0.01)
        return super().run()


SOLVERS.add("gated", Gated)
"""


@pytest.fixture(autouse=True)
def without_data(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KDRRA_DATA", str(tmp_path))


def study(text):
    Path("study.toml").write_text(text, "utf-8")
    return read_study(".")


def table(name):
    return pd.read_csv(f"out/tables/{name}.csv")


def test_a_killed_run_resumes_with_nothing_lost_or_repeated():
    Path("gated.py").write_text(GATED_SOLVER)
    study(
        'plugins = ["gated.py"]\nformulations = "hinge"\nsolvers = ["builtin", "gated"]\n'
        "atoms = 10\nseed = [0, 1]\npoints = 3\ntime_limit = 600\nreports = []"
    )
    command = [sys.executable, "-m", "kdrra_opt.experiments", "run", ".", "--out", "out"]
    with subprocess.Popen(command) as first:
        while not Path("reached").exists():
            assert first.poll() is None
            time.sleep(0.02)
        first.kill()
    saved = Path("out/rows.jsonl").read_text()
    assert saved.count('"task"') == 3
    Path("open").touch()
    subprocess.run(command, check=True)
    journal, rows = Path("out/rows.jsonl").read_text(), pd.read_csv("out/results.csv")
    assert journal.startswith(saved)
    assert journal.count('"task"') == len(rows) == len(rows.drop_duplicates(SOLVE)) == 12
    costs = rows.pivot(index=["instance", "point"], columns="solver", values="cost")
    np.testing.assert_allclose(costs.gated, costs.builtin, rtol=1e-4)


def test_a_study_of_a_users_file_reports_what_the_solvers_found():
    instance = random_instance(3, features=4, atoms=16, points=2)
    write_instance(instance, "=R&D_1.json")
    study("""
        instances = ["*.json"]
        formulations = ["miqcp", "hinge", "steep"]
        solvers = ["builtin", "clarabel"]
        points = 5
        variants.steep = { formulation = "hinge", surrogate = "hinge:3" }
        grids.sweep = { delta = [0.2, 0.3], reports = "tightness", solvers = "builtin" }
        grids.race = { delta = 0.3, batch = true }
        [grids.size]
        instances = "generated"
        atoms = [6, 12]
        points = 1
        formulations = "hinge"
        reports = "growth"
    """)
    assert main(["experiments", "run", ".", "--out", "out"]) == 0
    rows = pd.read_csv("out/results.csv")
    assert not rows.duplicated(SOLVE).any()
    assert not rows.disagrees.any()
    assert set(rows.source) == {"'=R&D_1.json", "generated"}
    assert set(rows.status[(rows.formulation == "miqcp") & (rows.solver == "clarabel")]) == {"unsupported"}
    rooted = rows.dropna(subset="root_bound")
    assert len(rooted) == 4
    assert (rooted.root_bound <= rooted.cost + 1e-6).all()

    def costs(name):
        return [
            r.cost
            for delta in (0.2, 0.3)
            for r in find_recourse(instance.varied(delta=delta), Settings(name))
        ]

    ratios = np.divide(costs("hinge"), costs("miqcp"))
    tightness = table("tightness").set_index("formulation")
    assert tightness["cost ratio"]["hinge"] == pytest.approx(ratios.prod() ** 0.25, rel=1e-4)
    assert tightness["claimed risk"]["hinge:3"] == pytest.approx(0.25, abs=1e-4)
    assert table("runtime-race").query("formulation == 'miqcp'").solver.tolist() == ["builtin (cuts)"]
    assert set(table("batch-race").applicants) == {2}
    assert table("growth-size-atoms").columns.tolist()[2:] == ["atoms = 6", "atoms = 12"]
    assert "=R&amp;D_1.json" in Path("out/report.html").read_text("utf-8")


def test_quick_runs_on_generated_instances_and_says_what_it_lacks(tmp_path):
    quick = read_study(SHIPPED, quick=True)
    planned = list(tasks(quick))
    assert {task.key["source"] for task in planned} == {"generated"}
    assert {"builtin", "highs", "clarabel", "scip"} <= {task.key["solver"] for task in planned}
    assert "KDRRA_DATA/german/german.data is missing" in quick.notes[0]
    assert str(tmp_path) not in " ".join(quick.notes)
    with pytest.raises(InputError, match=r"(?s)german is lacking.*sba.*student.*adult"):
        list(tasks(read_study(SHIPPED)))


def test_parameters_reach_the_instance_and_its_name():
    text = (
        'instances = "loans"\nsolvers = "auto"\nformulations = "hinge"\npoints = 1\natoms = 9\nnorm = "l2"\n'
    )
    plain, scaled = tasks(study(text + "gamma_scale = [1, 4]\nradius = 0.3\ndelta = 0.25\nseed = 2"))
    assert scaled.key["instance"] == "loans seed=2 norm=l2 atoms=9 gamma_scale=4 radius=0.3 delta=0.25"
    instance = build(scaled.spec.case)
    (ball,) = instance.balls
    assert (len(ball.atoms), ball.radius, instance.delta, instance.actions.cost) == (9, 0.3, 0.25, "l2")
    assert ball.kernel.gamma == 4 * build(plain.spec.case).balls[0].kernel.gamma
    assert scaled.spec.settings.options.seed == 2


@pytest.mark.parametrize("seed", range(5))
def test_each_convex_optimum_claims_all_of_delta(seed):
    instance = random_instance(seed, points=1, delta=0.3)
    (ball,) = instance.balls
    for name in ("hinge", "envelope", "cvar"):
        scores = instance.scores(ball.atoms, find_recourse(instance, Settings(name))[0].x)
        assert claimed_risk(ball, scores, Settings(name)) == pytest.approx(0.3, abs=1e-3)
    slopes = np.geomspace(0.1, 1000, 200)
    searched = min(worst_case(ball, (1 - slope * (scores + 0.02)).clip(0))[0] for slope in slopes)
    assert searched - 5e-3 <= claimed_risk(ball, scores + 0.02, Settings("cvar")) <= searched + 1e-4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('solvers = ["skip"]', "Did you mean 'scip'"),
        ('formulations = ["hing"]', "Did you mean 'hinge'"),
        ('instances = ["germen"]', "Did you mean 'german'"),
        ('instances = ["absent.json"]', "cannot read absent.json"),
        ("instances = [3]", "list of one or more names"),
        ("delta = [0.1, 2]", "strictly between 0 and 1"),
        ("delta = [[0.1]]", "delta must be"),
        ('radius = "wide"', "radius must be a number"),
        ("atoms = 2.5", "whole number"),
        ("atoms = 20000", "above the limit"),
        ("points = 400000", "above the limit"),
        ("time_limit = 0", "above 0"),
        ('center = "bayes"', "applies to none"),
        ('solvers = "scip"\nalgorithms = "cuts"', "nothing to run"),
        ('[grids."../up"]', "names files"),
        ("[grids.a]\ntime_limit = 1", "unknown field of grids.a"),
        ("[[grids]]\npoints = 1", "must be a table"),
        ('variants.hinge = {formulation = "hinge"}', "name of its own"),
        ('formulations = "v"\nvariants.v = {formulation = "cvar", surrogate = "hinge:2"}', "takes none"),
    ],
)
def test_a_bad_study_is_refused_before_anything_runs(text, message):
    with pytest.raises(InputError, match=message):
        list(tasks(study(text)))
