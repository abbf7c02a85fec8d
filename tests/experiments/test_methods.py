import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w
from scipy import stats
from sklearn.linear_model import LogisticRegression

from kdrra_opt.cli.main import main
from kdrra_opt.core.errors import InputError
from kdrra_opt.core.result import Result, Status
from kdrra_opt.core.settings import SolverOptions
from kdrra_opt.datasets import load_dataset
from kdrra_opt.experiments import methods
from kdrra_opt.experiments.methods.claims import Claim
from kdrra_opt.experiments.methods.frontier import cost_at, half_width
from kdrra_opt.experiments.methods.measure import judged
from kdrra_opt.experiments.methods.method import Method
from kdrra_opt.experiments.methods.problem import LinearProblem, Scenario
from kdrra_opt.experiments.study import Study, read_study
from kdrra_opt.reports.document import Report, Table
from kdrra_opt.reports.writing import write_report

STUDIES = Path(__file__).parents[2] / "experiments"
SMALL = {"samples": 10, "synthetic": 10}


def study_of(**fields):
    return Study("methods", "Test", parameters={"datasets": ["loans"], "applicants": 3} | fields)


def rows_of(study):
    return pd.DataFrame([task.key | row for task in methods.tasks(study) for row in methods.run(task)])


def tables_of(study, rows, folder):
    report = Report("Test", list(methods.sections(study, rows)))
    write_report(report, folder / "report.html")
    return {block.name: block.frame for block in report.blocks() if isinstance(block, Table)}


@pytest.fixture(scope="module")
def loans():
    return load_dataset("loans")


def test_metrics_agree_with_scikit_learn(loans):
    problem = LinearProblem(Scenario("loans", "free", 0, 10_000, None), loans)
    model = LogisticRegression(tol=1e-10, max_iter=1000).fit(loans.X, loans.y)
    assert len(problem.points) == (model.predict(loans.X) == 0).sum()
    problem.shifted = problem.current
    for x in loans.X[:20]:
        row = judged(problem, x - 0.25, Result(Status.FEASIBLE, x))
        assert row["m1"] == row["m2"] == model.predict([x])[0]
        assert (row["l1"], row["l2"]) == pytest.approx((len(x) / 4, np.sqrt(len(x)) / 4))
    assert judged(problem, x, Result(Status.INFEASIBLE)) == {"m1": 0, "m2": 0, "l1": None, "l2": None}


@pytest.mark.parametrize("name", ["kdrra", "dirrac"])
def test_shifted_rows_never_reach_a_method(loans, name):
    method, scenario = Method.read(name, {}, SolverOptions()), Scenario("loans", "free", 0, 2, None)
    other = replace(loans, X_shifted=1 - loans.X_shifted, y_shifted=1 - loans.y_shifted)
    one, two = (
        [result.x for result in LinearProblem(scenario, data).solver(method)] for data in (loans, other)
    )
    assert np.isfinite(one).all()
    assert np.array_equal(one, two)


def test_realistic_rules_hold_in_natural_units_at_unit_cost(loans):
    recipe = replace(loans.recipe, frozen=("credit_score",), falling=("savings",))
    problem = LinearProblem(Scenario("loans", "rules", 0, 8, None), replace(loans, recipe=recipe))
    results = list(problem.solver(Method.read("margin", {"margin": 3}, SolverOptions())))
    actions = np.array([result.x for result in results])
    natural, moves = actions * loans.scale + loans.offset, actions - problem.points
    assert natural == pytest.approx(natural.round(), abs=1e-6)
    assert actions[:, loans.blocks["housing"]].sum(axis=1) == pytest.approx(1)
    assert not moves[:, loans.columns(recipe.frozen)].any()
    assert moves[:, loans.columns(recipe.falling)].max() <= 0
    assert [result.cost for result in results] == pytest.approx(np.abs(moves).sum(axis=1))


def test_the_cost_of_a_validity_is_interpolated_on_the_cheapest_crossing():
    validity, cost = np.array([0.5, 0.8, 1.0, 0.6, 0.0]), np.array([1.0, 2.0, 4.0, 9.0, np.nan])
    assert [cost_at(validity, cost, target) for target in (0.4, 0.9)] == pytest.approx([1, 3])
    assert cost_at(validity[::-1], cost[::-1], 0.9) == pytest.approx(3)
    assert np.isnan(cost_at(validity[:2], cost[:2], 0.9))
    values = pd.Series([1.0, 2.0, 4.0])
    assert values.mean() + half_width(values) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval().high
    )


def test_a_claim_compares_costs_on_the_applicants_whom_both_methods_advise():
    rows = pd.DataFrame({"method": list("aabb"), "point": [0, 1, 0, 1], "l1": [2, np.nan, 1, 9]})
    claim = Claim.read({"measure": "l1", "of": "a", "is": "lower", "than": "b"})
    assert claim.means(rows.assign(seed=0, setting="", value="")) == (2, 1)
    assert [claim.holds(2, right) for right in (1, 2.001, 3)] == [False, False, True]


def test_one_command_writes_rows_beside_published_figures(tmp_path):
    study = {"kind": "methods", "datasets": ["loans"], "applicants": 3, "published": "published.csv"}
    study["methods"] = {
        "kdrra": SMALL,
        "margin": {"margin": 0},
        "hopeless": {"method": "margin", "margin": 1e3},
    }
    study["claims"] = [{"text": "Cheaper", "measure": "l1", "of": "kdrra", "is": "lower", "than": "margin"}]
    (tmp_path / "study.toml").write_text(tomli_w.dumps(study))
    (tmp_path / "published.csv").write_text(
        "dataset,method,source,l1\nloans,kdrra,T1,7.25\nloans,margin,T1,8\n"
    )
    assert not main(["experiments", "run", str(tmp_path), "--out", str(tmp_path / "out")])
    rows = pd.read_csv(tmp_path / "out" / "results.csv").set_index("method")
    assert {"dataset", "point", "m1", "m2", "l1", "l2", "seconds"} <= set(rows)
    assert rows["m1"].groupby("method").mean().to_dict() == {"hopeless": 0, "kdrra": 1, "margin": 1}
    assert rows.loc["hopeless", "l1"].isna().all()
    [claim] = pd.read_csv(tmp_path / "out" / "tables" / "claims.csv").to_dict("records")
    assert (claim["loans"].split(":")[0], claim["In the published figures"]) == ("FAILED", "1 of 1")
    table = pd.read_csv(tmp_path / "out" / "tables" / "results-1.csv").set_index("Method")
    costs = rows.loc["kdrra", "l1"].to_numpy()
    assert table.at["kdrra", "ℓ1"] == f"{costs.mean():.2f} ± {costs.std():.2f}"
    assert table.at["kdrra", "ℓ1, paper"] == 7.25


def test_a_frontier_names_the_cheapest_method_that_reaches_each_target(tmp_path):
    sweeps = {"margin": {"sweep": {"margin": [0, 2, 4]}}, "wachter": {}}
    study = study_of(
        report="frontier", methods=sweeps, seeds=[0, 1], targets=[0.9], datasets_with_rules=["loans"]
    )
    rows = rows_of(study)
    tables = tables_of(study, rows, tmp_path)
    curve = rows[(rows.method == "margin") & (rows.actions == "free")].groupby("value")["l1"].mean()
    costs = tables["costs-free"].set_index("Method")["M2 = 0.90"]
    assert curve[0] < float(costs["margin"].split()[0]) < curve[4]
    assert pd.isna(costs["wachter"])
    assert tables["winners-rules"]["M2 = 0.90"].tolist() == ["margin"]


def test_sweeps_vary_one_setting_at_a_time(tmp_path):
    sweep = {"radius": [0, 0.2], "atoms": ["none", "perturb"]}
    study = study_of(report="sensitivity", methods={"kdrra": SMALL | {"sweep": sweep}})
    rows = rows_of(study)
    costs = rows.groupby("value", sort=False)["l1"].mean()
    assert costs.index.tolist() == [0, 0.2, "none", "perturb"]
    assert costs[0] < costs[0.2]
    assert tables_of(study, rows, tmp_path)["sweep-2"]["Value"].tolist() == ["none", "perturb"]


def test_on_a_network_validity_is_judged_by_the_network():
    entries = {"plain": {"method": "margin", "margin": 0}, "wachter": {}, "kdrra": SMALL}
    entries["kdrra-network"] = SMALL | {"method": "kdrra", "route": "network"}
    rows = rows_of(study_of(methods=entries, applicants=10, network={"hidden": [32, 32], "rows": 200}))
    advised = rows[rows["l1"].notna()].groupby("method")["m1"].mean()
    assert advised["wachter"] == advised["kdrra-network"] == 1
    assert advised["plain"] < advised["kdrra"]


@pytest.mark.parametrize("report", ["tables", "sensitivity", "frontier"])
def test_a_report_survives_a_run_in_which_everything_was_lost(tmp_path, report):
    study = study_of(report=report, methods={"margin": {}})
    rows = pd.DataFrame([task.key | row for task in methods.tasks(study) for row in task.lost])
    assert tables_of(study, rows, tmp_path)["methods"]["Method"].tolist() == ["margin"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"methods": {}}, "has no methods"),
        ({"methods": {"kdra": {}}}, "Did you mean 'kdrra'"),
        ({"methods": {"kdrra": {"sweep": {"delta": [0.1, 2]}}}}, "delta must lie strictly between"),
        ({"methods": {"roar": {"delta": 0.1}}}, "unknown parameter of roar"),
        ({"methods": {"kdrra": {"formulation": "worst-case"}}}, "finds no actions"),
        ({"methods": {"kdrra": {"route": "network"}}}, "has no \\[network\\]"),
        ({"claims": [{"measure": "l1", "of": "roar", "is": "lower", "than": 1}]}, "does not run"),
    ],
)
def test_a_wrong_study_is_refused_before_it_runs(fields, message):
    with pytest.raises(InputError, match=message):
        list(methods.tasks(study_of(**{"methods": {"margin": {}}} | fields)))


@pytest.mark.parametrize("name", ["kdrra-linear", "kdrra-sensitivity", "kdrra-nonlinear", "frontier"])
def test_the_quick_form_of_each_study_keeps_every_method(name):
    study = read_study(STUDIES / name, quick=True)
    study.parameters |= {"datasets": ["loans"], "datasets_with_rules": []}
    written = tomllib.loads((STUDIES / name / "study.toml").read_text(encoding="utf-8"))
    assert {task.key["method"] for task in methods.tasks(study)} == set(written["methods"])
