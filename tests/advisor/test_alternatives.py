import numpy as np
import pytest
from matplotlib.figure import Figure
from small_tables import FEW, grid_table, loans, obeys, pipeline

from kdrra_opt import RobustRecourse

X, y = loans()
MODEL = pipeline().fit(X, y)
PERSON = X.iloc[[np.abs(MODEL.decision_function(X) + 1.5).argmin()]]
FROZEN = {name: {"frozen": True} for name in X}


def fit(rules=None, **options):
    return RobustRecourse(MODEL, "yes", rules=rules, shifts=FEW, **options).fit(X, y)


def test_options_differ_in_what_they_ask():
    advisor = fit(formulation="cvar")
    options = advisor.options(PERSON, 3)
    assert options.summary.index.tolist() == [1, 2, 3]
    assert options.summary.cost.is_monotonic_increasing
    assert options.summary.cost[1] == advisor.recourse(PERSON).summary.cost.item()
    assert (MODEL.predict(options.actions) == "yes").all()
    asked = [set(options.changes.loc[[k], "column"]) for k in (1, 2, 3)]
    assert not any(asked[early] <= asked[late] for late in range(3) for early in range(late))


def test_options_keep_a_change_that_cannot_be_avoided():
    rules = {"features": {"income": {"min": PERSON.income.item() + 1, "weight": 100}}}
    options = fit(rules).options(PERSON, 2)
    assert (options.actions.income > PERSON.income.item()).tolist() == [True, True]
    assert len(fit({"features": FROZEN}).options(PERSON)) == 1


def test_cost_falls_as_risk_rises(tmp_path):
    curve = fit(formulation="miqcp").tradeoff(PERSON, [0.5, 0.01, 0.15])
    assert curve.table.index.tolist() == [0.01, 0.15, 0.5]
    assert curve.table.cost.is_monotonic_decreasing
    assert curve.table.cost[0.5] < curve.table.cost[0.01]
    assert (curve.table.worst_case <= curve.table.index).all()
    assert curve.plot(Figure().subplots()).lines[0].get_ydata().tolist() == curve.table.cost.tolist()
    curve.write_report(tmp_path / "curve.html")
    assert curve.table.advice.iloc[0] in (tmp_path / "curve.html").read_text()


def test_least_risk_equals_brute_force():
    every = grid_table()
    labels = every.a + every.b + np.random.default_rng(0).logistic(size=len(every)) * 3 > 4
    rules = {
        "features": {"a": {"max": 3}, "b": {"max": 1}, "grade": {"frozen": True}},
        "links": [],
        "max_changes": 3,
    }
    model = pipeline(columns=(list("abc"), ["grade", "job"]))
    advisor = RobustRecourse(model, rules=rules, shifts=FEW, delta=0.01).fit(every, labels)
    # A bar that the best allowed rows only just clear.
    best = advisor.model_.predict_proba(every.query("a == 3 and b == 1"))[:, 1]
    advisor.set_params(threshold=np.median(best)).fit(every, labels)
    risks = []
    for row in (0, 3, 6):
        person = every.iloc[[row]]
        audit = advisor.audit(person, every[obeys(rules, every, every.iloc[row], every)])
        diagnosis = advisor.explain(person)
        risks.append(audit.worst_case[audit.accepted].min())
        assert diagnosis.least_risk == pytest.approx(risks[-1], abs=1e-3, nan_ok=True)
        assert not diagnosis.risk_bound > risks[-1]
    assert any(0.05 < risk < 1 for risk in risks)


def test_each_rule_that_alone_stands_in_the_way_is_named():
    features = FROZEN | {"income": {"max_move": 10}, "debt": {"frozen": True}}
    diagnosis = fit({"features": features}, formulation="cvar").explain(PERSON)
    assert diagnosis.risk_bound == 1
    assert "features.income.max_move" in diagnosis.relaxations.rule.tolist()
    for rule, cost in zip(diagnosis.relaxations.rule, diagnosis.relaxations.cost, strict=True):
        relaxed = {"features": features | {rule.split(".")[1]: {}}}
        assert fit(relaxed, formulation="cvar").recourse(PERSON).summary.cost.item() == cost
    assert "Without features.income.max_move" in repr(diagnosis)


def test_rules_that_stand_in_the_way_together():
    [rule] = fit({"features": FROZEN, "max_changes": 0}).explain(PERSON).relaxations.rule
    assert "max_changes" in rule
    assert 1 <= rule.count("frozen") < len(FROZEN)
    assert fit().explain(PERSON).relaxations.empty
