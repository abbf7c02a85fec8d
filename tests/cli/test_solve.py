import copy
import csv
import json
import subprocess
import sys

import numpy as np
import pytest

from kdrra_opt.cli.main import main
from kdrra_opt.methods import batch

INSTANCE = {
    "format": 1,
    "nominal": [1.0, 0.0, -0.5],
    "shifts": [
        {"samples": [[1.0, 0.1, -0.6], [1.0, -0.1, -0.4]], "synthetic": [[1.0, 0, -0.7]], "radius": 0.1}
    ],
    "kernel": {"name": "rbf", "gamma": 1.0},
    "delta": 0.05,
    "cost": "l1",
    "lower": [0, 0],
    "upper": [1, 1],
    "points": [[0.2, 0.6], [0.9, 0.5], [-1.0, 0.5]],
}


@pytest.fixture
def solve(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words, **fields):
        (tmp_path / "in.json").write_text(json.dumps(copy.deepcopy(INSTANCE) | fields))
        return main(["solve", "--instance", "in.json", *words]), capsys.readouterr()

    return run


def test_json_results(solve, tmp_path):
    assert solve("--formulation", "miqcp", "--out", "out.json")[0] == 0
    results = json.loads((tmp_path / "out.json").read_text())["results"]
    assert [result["status"] for result in results] == ["optimal", "accepted", "optimal"]
    np.testing.assert_allclose([result["cost"] for result in results], [0.5, 0, 1.7], atol=1e-5)
    assert results[1]["x"] == [0.9, 0.5]
    assert (results[0]["worst_case"], results[0]["algorithm"]) == ([0], "cuts")


def test_an_infeasible_applicant_is_a_csv_row(solve, tmp_path):
    status, printed = solve("--out", "out.csv", "--limit", "2", names=["=1+1", "größe"])
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8").splitlines()))
    assert (status, [(row["status"], row["cost"]) for row in rows]) == (0, [("infeasible", "")] * 2)
    assert list(rows[0])[-2:] == ["x_=1+1", "x_größe"]
    assert "2 infeasible" in printed.out


def test_evaluation_gives_the_distribution(solve, tmp_path):
    solve("--formulation", "worst-case", "--radius", "0", "--out", "out.json", points=[[0.5, 0.5]])
    (result,) = json.loads((tmp_path / "out.json").read_text())["results"]
    assert (result["worst_case"], result["distribution"]) == ([0.5], [[0.5, 0.5, 0]])


def shift(**fields):
    return {"shifts": [INSTANCE["shifts"][0] | fields]}


@pytest.mark.parametrize(
    ("words", "fields", "named"),
    [
        ([], {"nominal": [1, float("nan"), 0]}, "nominal[1]"),
        ([], {"points": [[0, None]]}, "points"),
        ([], {"points": [[0, "1"]]}, "points"),
        ([], {"points": [[0, 0, 0]]}, "points"),
        ([], shift(samples=[[1, 2, 3], [1, 2]]), "shifts[0].samples is ragged"),
        ([], shift(samples=[]), "shifts[0].samples is empty"),
        ([], shift(synthetic=[[1, 2]]), "shifts[0].synthetic"),
        ([], shift(radius=-1), "shifts[0].radius"),
        ([], shift(synthetic=[[1, 2, 3]] * 10_000), "limit of 10,000"),
        ([], {"shifts": []}, "shifts"),
        ([], {"delta": 1}, "delta"),
        ([], {"lower": [2, 0]}, "lower[0]"),
        ([], {"upper": [1]}, "upper"),
        ([], {"cost": "l3"}, "cost"),
        ([], {"kernel": {"name": "rfb"}}, "kernel.name"),
        ([], {"kernel": {"gamma": 0}}, "kernel.gamma"),
        ([], {"format": 2}, "format"),
        ([], {"weigths": [1, 1]}, "Did you mean 'weights'"),
        (["--delta", "nan"], {}, "delta"),
        (["--radius", "-1"], {}, "radius"),
        (["--limit", "0"], {}, "limit"),
        (["--jobs", "0"], {}, "jobs"),
        (["--time-limit", "0"], {}, "time limit"),
        (["--formulation", "hinj"], {}, "Did you mean 'hinge'"),
        (["--formulation", "hinj", "--algorithm", "cuts"], {}, "Did you mean 'hinge'"),
        (["--solver", "builtin", "--formulation", "dual-socp"], {}, "--algorithm direct"),
        (["--solver", "clarabel", "--algorithm", "cuts"], {}, "--algorithm direct"),
        (["--solver", "cplex"], {}, "solver"),
        (["--solver", "clarabel", "--formulation", "miqcp"], {}, "scip"),
        (["--surrogate", "pieces:0.5,1"], {}, "dominate"),
        (["--parameter", "margin=1"], {}, "margin"),
        (["--target", "y"], {}, "--target needs --data"),
        (["--center", "bayes"], {}, "center"),
        (["--save-instance", "in.json"], {}, "overwrite"),
    ],
)
def test_bad_input_names_its_field_and_keeps_the_output(solve, tmp_path, words, fields, named):
    (tmp_path / "out.json").write_text("kept")
    status, printed = solve("--out", "out.json", *words, **fields)
    assert status == 2
    assert named in printed.err
    assert (tmp_path / "out.json").read_text() == "kept"


def test_an_interrupted_batch_keeps_what_it_finished(solve, tmp_path, monkeypatch):
    whole = batch.iterate_recourse

    def interrupted(*arguments, **options):
        yield next(whole(*arguments, **options))
        raise KeyboardInterrupt

    monkeypatch.setattr(batch, "iterate_recourse", interrupted)
    (tmp_path / "out.json").write_text("kept")
    assert solve("--out", "out.json")[0] == 130
    assert (tmp_path / "out.json").read_text() == "kept"
    assert len(json.loads((tmp_path / "out.partial.json").read_text())["results"]) == 1


def imported(*words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "kdrra_opt.solve", *words],
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_the_front_door_prints_advice_without_loading_what_it_does_not_need():
    printed, modules = imported("--formulation", "miqcp")
    assert "generated" in printed
    assert "5 optimal" in printed
    assert not modules & {"pyomo", "sklearn", "matplotlib"}


def test_help_imports_no_numerical_library():
    printed, modules = imported("--help")
    assert "--formulation" in printed
    assert "numpy" not in modules


@pytest.mark.parametrize("formulation", ["hinge", "miqcp"])
@pytest.mark.parametrize("name", ["german", "sba", "student", "adult"])
def test_data_sets(data_folder, capsys, name, formulation):
    assert main(["solve", "--dataset", name, "--formulation", formulation, "--limit", "10"]) == 0
    assert "10 optimal" in capsys.readouterr().out
