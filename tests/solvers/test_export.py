"""Exported files, read back by the solvers' own readers and solved again."""

import highspy
import pyscipopt
import pytest
from conformance.support import on_the_boundary, require, small
from solvers.mosek_tasks import solve_file

from kdrra_opt import Surrogate, build_model, write_instance
from kdrra_opt.cli.main import main
from kdrra_opt.formulations import FORMULATIONS
from kdrra_opt.solvers.export import write_model
from kdrra_opt.solvers.run import optimize


def by_scip(path):
    model = pyscipopt.Model()
    model.hideOutput()
    model.readProblem(str(path))
    model.setParams({"limits/gap": 1e-5, "limits/time": 10})
    model.optimize()
    return model.getObjVal()


def by_gurobi(path):
    require("gurobi")
    import gurobipy

    with (
        gurobipy.Env(params={"OutputFlag": 0}) as environment,
        gurobipy.read(str(path), environment) as model,
    ):
        model.optimize()
        return model.ObjVal


def by_highs(path):
    solver = highspy.Highs()
    solver.silent()
    assert solver.readModel(str(path)) == highspy.HighsStatus.kOk
    solver.run()
    return solver.getObjectiveValue()


def by_mosek(path):
    return abs(solve_file(path).bound)  # a maximised objective is written negated


@pytest.mark.parametrize(
    ("suffix", "reader"),
    [
        *((suffix, by_scip) for suffix in ("mps", "lp", "nl")),
        *((suffix, reader) for suffix in ("mps", "lp") for reader in (by_gurobi, by_highs)),
        ("cbf", by_mosek),
    ],
)
@pytest.mark.parametrize(
    "name", ["miqcp", "cvar", "hinge", "envelope", "worst-case", "primal-socp", "dual-socp"]
)
def test_the_file_has_the_models_optimum(tmp_path, name, suffix, reader, capfd):
    if reader is by_mosek:
        pytest.importorskip("mosek", reason="mosek is not installed")
    instance = small(1, integers=1, **({"radius": 0} if reader is by_highs else {"cost": "l2"}))
    if FORMULATIONS[name].evaluates:
        instance = on_the_boundary(instance)
    squared = name == "envelope" and reader is not by_highs
    model = build_model(instance, name, indicators=True, surrogate=Surrogate(squared=squared))
    write_model(model, tmp_path / f"model.{suffix}")
    assert capfd.readouterr() == ("", "")
    assert reader(tmp_path / f"model.{suffix}") == pytest.approx(optimize(model).objective, abs=1e-4)
    assert [path.name for path in tmp_path.iterdir()] == [f"model.{suffix}"]


@pytest.fixture
def command(tmp_path):
    write_instance(small(points=2), tmp_path / "instance.json")
    return ["export", "--instance", str(tmp_path / "instance.json"), "--out", str(tmp_path / "model.MPS")]


def test_the_command_writes_the_chosen_point(tmp_path, command):
    assert main([*command, "--formulation", "miqcp", "--point", "1", "--delta", "0.2"]) == 0
    expected = optimize(build_model(small(points=2, delta=0.2), "miqcp", 1)).objective
    assert by_scip(tmp_path / "model.MPS") == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--point", "2"], "point 2 does not exist"),
        (["--formulation", "hing"], "Did you mean 'hinge'"),
        (["--out", "model.txt"], "must end in one of .mps"),
        (["--surrogate", "pieces:0.5,1"], "does not dominate"),
    ],
)
def test_bad_input_leaves_the_old_file(tmp_path, command, words, message, capsys):
    (tmp_path / "model.MPS").write_text("old")
    assert main([*command, *words]) == 2
    assert message in capsys.readouterr().err
    assert (tmp_path / "model.MPS").read_text() == "old"
