import pickle
import tomllib

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from small_tables import (
    FEW,
    GRADES,
    JOBS,
    LEVELS,
    NUMBERS,
    costs,
    grid_table,
    loans,
    obeys,
    pipeline,
    random_rules,
)

from kdrra_opt import InputError, RobustRecourse
from kdrra_opt.methods.baselines import BASELINES

X, y = loans()
MODEL = pipeline().fit(X, y)
REJECTED = X[MODEL.predict(X) == "no"]
PEOPLE = REJECTED[:8]


def fit(model=MODEL, table=X, labels=y, **options):
    return RobustRecourse(model, "yes", **{"shifts": FEW} | options).fit(table, labels)


@pytest.fixture(scope="module")
def advisor():
    return fit()


def assert_accepted(model, advice, desired="yes"):
    assert set(advice.summary.status) <= {"optimal", "feasible", "accepted"}, advice.summary.message.tolist()
    assert (model.predict(advice.actions) == desired).all()


def test_default_advice_is_accepted_and_certified():
    advice = RobustRecourse(MODEL, desired_class="yes").fit(X, y).recourse(PEOPLE)
    assert_accepted(MODEL, advice)
    assert (advice.summary.status == "optimal").all()
    assert (advice.summary.worst_case <= 0.05).all()


@pytest.mark.parametrize("seed", range(40))
def test_random_rules_are_never_broken(seed):
    rules = random_rules(np.random.default_rng(seed), X)
    formulation = ("hinge", "cvar", "miqcp", "envelope")[seed % 4]
    advice = fit(rules=rules, formulation=formulation, delta=0.15).recourse(PEOPLE)
    assert set(advice.summary.status) <= {"optimal", "infeasible"}, (rules, advice.summary.message.tolist())
    pd.testing.assert_frame_equal(advice.actions[~advice.found], PEOPLE[~advice.found], check_exact=True)
    for label in PEOPLE.index[advice.found]:
        action = advice.actions.loc[[label]]
        assert obeys(rules, X, PEOPLE.loc[label], action).all(), rules
        if rules["cost"] != "percentile":
            assert advice.summary.cost[label] == pytest.approx(costs(rules, X, PEOPLE.loc[label], action)[0])
    assert (MODEL.predict(advice.actions) == "yes").tolist() == advice.found.tolist()


@pytest.mark.parametrize("seed", range(6))
def test_integer_and_categorical_advice_equals_brute_force(seed):
    rng, every = np.random.default_rng(seed), grid_table()
    truth = every.a + every.b - every.c + every.grade.map(GRADES.index) + (every.job == "driver") - 3
    labels = (truth + rng.logistic(size=len(every)) > 0).astype(int)
    template = pipeline(columns=(list("abc"), LEVELS))
    models = [
        clone(template).fit(part := every.sample(150, random_state=k), labels[part.index]) for k in range(4)
    ]
    rules, people = random_rules(rng, every), every.sample(10, random_state=seed)
    advisor = RobustRecourse(models[0], rules=rules, formulation="miqcp", delta=0.01, shifts={"synthetic": 0})
    advice = advisor.fit(every, models=models[1:]).recourse(people)
    safe = np.all([model.predict(every) == 1 for model in models], axis=0)
    for (_, person), cost in zip(people.iterrows(), advice.summary.cost, strict=True):
        open_costs = costs(rules, every, person, every)[safe & obeys(rules, every, person, every)]
        assert cost == pytest.approx(min(open_costs, default=np.nan), nan_ok=True)


def test_index_columns_and_dtypes_come_back():
    dtypes = {"income": "float32", "debt": "Float64", "years": "int8", "grade": "category", "job": object}
    table = X.astype(dtypes).assign(note=[f"row {i}" for i in X.index], seen=pd.Timestamp("2024-01-01"))
    model = pipeline().fit(table, y)
    people = table.loc[PEOPLE.index, ::-1].set_axis(pd.Index(list("aabbccdd"), name="who"))
    untouched = people.copy()
    rules = {"features": {"debt": {"frozen": True}, "income": {"max": 70_000.1}, "grade": {"weight": 0.1}}}
    advice = fit(model, table, rules=rules, formulation="cvar").recourse(people)
    pd.testing.assert_frame_equal(people, untouched)
    assert advice.actions.dtypes.equals(people.dtypes)
    assert advice.summary.index.equals(people.index)
    kept = ["debt", "note", "seen"]
    pd.testing.assert_frame_equal(advice.actions[kept], people[kept], check_exact=True)
    assert_accepted(model, advice)
    assert (advice.actions.income.astype(float) <= 70_000.1).all()
    assert advice.summary.changes.sum() == (advice.actions != people).sum().sum() == len(advice.changes)


def test_a_dtype_widens_only_when_a_rule_asks_for_what_it_cannot_hold():
    person = {"income": 20_000, "debt": 20, "years": 3, "grade": "low", "job": "clerk"}
    assert fit().recourse(person).actions.dtypes["income"] == np.int64
    rules = {"features": {"years": {"kind": "real", "weight": 1e-3, "max": 500}}}
    assert fit(rules=rules).recourse(person).actions.years.iloc[0] % 1 > 0


def test_units_do_not_matter():
    options = {"shifts": {"samples": 20, "synthetic": 20}}
    exact = pipeline(LogisticRegression(solver="newton-cholesky", tol=1e-10))
    other = X.assign(income=X.income / 1e6 + 5, debt=X.debt * 1e5)
    first = fit(exact, **options).recourse(PEOPLE)
    second = fit(exact, other, **options).recourse(other.loc[PEOPLE.index])
    assert second.summary.cost.tolist() == pytest.approx(first.summary.cost.tolist(), rel=1e-4)
    assert second.actions.debt.tolist() == pytest.approx((first.actions.debt * 1e5).tolist(), rel=1e-3)


def test_scikit_learn_conventions(advisor):
    with pytest.raises(NotFittedError):
        clone(advisor).recourse(PEOPLE)
    assert clone(advisor).set_params(model__logisticregression__C=2).get_params()["model"][-1].C == 2
    before = advisor.recourse(PEOPLE).actions
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(advisor)).recourse(PEOPLE).actions, before)
    saved, blank = pickle.dumps(MODEL[-1].coef_), pipeline()
    assert fit().model_ is MODEL
    assert pickle.dumps(MODEL[-1].coef_) == saved
    pd.testing.assert_frame_equal(fit(blank).recourse(PEOPLE).actions, before)
    assert not hasattr(blank[-1], "coef_")


def test_arrays_and_the_other_class():
    numbers, labels = X[NUMBERS].to_numpy(), (y == "yes").to_numpy()
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(numbers, labels)
    rules = {"features": {2: {"frozen": True}}}
    advisor = RobustRecourse(model, False, rules=rules, shifts=FEW).fit(numbers, labels)
    actions = advisor.recourse(numbers[labels][:5]).actions.to_numpy()
    assert not model.predict(actions).any()
    assert (actions[:, 2] == numbers[labels][:5, 2]).all()
    assert len(advisor.recourse(numbers[0])) == 1


def test_threshold_is_the_bar_that_plain_recourse_just_clears():
    advice = fit(threshold=0.8, method="margin", parameters={"margin": 0}).recourse(PEOPLE)
    chances = MODEL.predict_proba(advice.actions)[:, 1]
    assert (chances >= 0.8).all()
    assert chances.min() < 0.8001


def test_one_desired_class_of_three():
    labels = np.where(X.income + 3000 * X.years > 110_000, "premium", y)
    advisor = fit(pipeline(), labels=labels, formulation="cvar", delta=0.2)
    people = X[advisor.model_.predict(X) != "yes"][:12]
    assert set(advisor.model_.predict(people)) == {"no", "premium"}
    assert_accepted(advisor.model_, advisor.recourse(people))


def test_numeric_codes_stay_codes():
    table = X.assign(job=X.job.map({"clerk": 10, "driver": 20, "nurse": 70}), grade=X.grade == "high")
    rules = {
        "features": {"job": {"weight": 0.01, "allowed": {"10": [70], "20": [70]}}, "grade": {"weight": 0.01}}
    }
    advisor = fit(pipeline(), table, rules=rules)
    advice = advisor.recourse(table.loc[PEOPLE.index])
    assert_accepted(advisor.model_, advice)
    assert advice.actions.dtypes.equals(table.dtypes)
    assert set(advice.actions.job) == {70}
    assert advice.actions.grade.all()


def test_an_ordinal_encoders_order_is_used():
    model = pipeline(levels=OrdinalEncoder(categories=[GRADES, JOBS]))
    rules = {"features": {"grade": {"direction": "up", "max_move": 1, "weight": 0.01}}}
    actions = fit(model, rules=rules).recourse(REJECTED[REJECTED.grade == "low"][:3]).actions
    assert set(actions.grade) == {"mid"}


def test_missing_values_stay_missing(advisor):
    model = pipeline(
        None, make_pipeline(SimpleImputer(), StandardScaler()), OneHotEncoder(handle_unknown="ignore")
    )
    people = PEOPLE.assign(debt=np.nan, job=np.nan)
    advice = fit(model).recourse(people)
    assert advice.found.all()
    assert advice.actions[["debt", "job"]].isna().all(axis=None)
    with pytest.raises(InputError, match=f"'debt' is missing in row {PEOPLE.index[0]}"):
        advisor.recourse(people)


def test_rules_of_ones_own():
    first, second, third = PEOPLE.index[:3]
    rules = {"applicants": {str(first): {"features": {"income": {"frozen": True}}}}}
    advisor = fit(rules=rules)
    advice = advisor.recourse(PEOPLE[:3], overrides={second: {"max_changes": 0}})
    assert advice.actions.income[first] == X.income[first]
    assert advice.summary.status[second] == "infeasible"
    assert advice.summary.cost[third] == fit().recourse(X.loc[third]).summary.cost[third]
    with pytest.raises(InputError, match="unknown applicant"):
        advisor.recourse(PEOPLE, overrides={"nobody": {}})


def test_a_link_may_use_a_column_that_the_model_ignores():
    table = X.assign(age=20 + X.years)
    link = {"terms": {"age": 1, "years": -1}, "of": "changes", "equals": 0}
    rules = {"links": [link], "features": {"years": {"weight": 0.01}, "age": {"weight": 0.01}}}
    actions = fit(table=table, rules=rules).recourse(table.loc[PEOPLE.index]).actions
    assert (actions.years > PEOPLE.years).any()
    assert (actions.age == 20 + actions.years).all()


@pytest.mark.parametrize("method", ["bkdrra", *BASELINES])
def test_every_method_obeys_the_rules(method):
    features = {"debt": {"frozen": True}, "years": {"direction": "up"}, "job": {"allowed": ["nurse"]}}
    rules = {"features": features, "max_changes": 3, "links": []}
    advice = fit(rules=rules, method=method).recourse(PEOPLE[:2])
    assert_accepted(MODEL, advice)
    for label, person in PEOPLE[:2].iterrows():
        assert obeys(rules, X, person, advice.actions.loc[[label]]).all()


def test_evidence_gives_one_worst_case_for_each_shift():
    table = X.assign(year=np.arange(len(X)) // 200)
    advisor = RobustRecourse(MODEL, "yes", shifts=FEW).fit(table, y, periods="year", recent=loans(80, seed=3))
    [result] = advisor.recourse(PEOPLE[:1]).results
    assert len(result.worst_case) == 3


def test_sampled_coefficients_are_the_future_models():
    row = np.append(MODEL[-1].coef_, MODEL[-1].intercept_)
    stricter = row - np.eye(len(row))[-1] * 2
    options = {"formulation": "miqcp", "delta": 0.01, "shifts": {"synthetic": 0}}
    advice = RobustRecourse(MODEL, "yes", **options).fit(X, models=np.array([row, stricter])).recourse(PEOPLE)
    assert MODEL.decision_function(advice.actions).min() == pytest.approx(2, abs=1e-3)


def test_accepted_evaluated_and_absent_applicants(advisor):
    best = X.iloc[[MODEL.decision_function(X).argmax()]]
    advice = advisor.recourse(best)
    assert (advice.summary.status.item(), advice.sentences.item()) == ("accepted", "No change is needed.")
    pd.testing.assert_frame_equal(advice.actions, best, check_exact=True)
    assert advisor.recourse(X[:0]).actions.dtypes.equals(X.dtypes)
    evaluated = fit(formulation="worst-case").recourse(PEOPLE)
    assert (evaluated.summary.status == "optimal").all()
    assert evaluated.summary.worst_case.tolist() == pytest.approx(
        advisor.audit(PEOPLE, PEOPLE).worst_case.tolist()
    )


def test_values_that_the_model_rejects_are_never_handed_over():
    advisor = fit(pipeline())
    advisor.model_[-1].intercept_ -= 100
    advice = advisor.recourse(PEOPLE)
    assert (advice.summary.status == "error").all()
    pd.testing.assert_frame_equal(advice.actions, PEOPLE)


def test_sentences_and_display():
    table = X.assign(job=X.job.replace("nurse", "<b>nurse"))
    person = pd.DataFrame(
        {"income": 20_000.5, "debt": 3.0, "years": 2, "grade": "high", "job": "clerk"}, ["<i>"]
    )
    features = {
        "income": {"min": 89_000.5, "step": 500},
        "debt": {"max": 0.3},
        "job": {"allowed": ["<b>nurse"]},
    }
    rules = {"features": features, "links": [{"then": {"job": "<b>nurse"}}]}
    advice = fit(pipeline(), table, rules=rules).recourse(person)
    assert advice.sentences.item() == (
        "Raise income from 20,000.5 to 89,000.5, lower debt from 3 to 0.3 and "
        "change job from clerk to <b>nurse."
    )
    assert advice.changes[["column", "after"]].to_numpy().tolist() == [
        ["income", 89_000.5],
        ["debt", 0.3],
        ["job", "<b>nurse"],
    ]
    assert "&lt;b&gt;nurse" in advice._repr_html_()
    assert "<i>" not in advice._repr_html_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.recourse(PEOPLE.rename(columns={"income": "incom"})), "Did you mean 'incom'"),
        (lambda a: a.recourse(PEOPLE.assign(job="nurce")), "Did you mean 'nurse'"),
        (lambda a: a.recourse(PEOPLE.assign(debt="lots")), "finite numbers, but row"),
        (lambda a: a.recourse(PEOPLE.assign(debt=np.inf)), "finite numbers"),
        (lambda a: a.options(PEOPLE), "one row, not 8"),
        (lambda a: RobustRecourse(MODEL, "yess").fit(X, y), "Did you mean 'yes'"),
        (lambda a: RobustRecourse(MODEL).fit(X, y), "which label is desired"),
        (lambda a: RobustRecourse(MODEL, "yes").fit(X), "needs y"),
        (lambda a: fit(labels=y[:9]), "each of the 400 rows"),
        (lambda a: fit(labels=y.str.upper()), "unknown label in y"),
        (lambda a: fit(table=X.drop(columns="job")), "unknown column 'job'"),
        (lambda a: fit(table=X.assign(job="pilot")), "cannot score the table"),
        (lambda a: fit(method="kdra"), "Did you mean 'kdrra'"),
        (lambda a: fit(shifts={"sample": 3}), "Did you mean 'samples'"),
        (lambda a: fit(threshold=1.5), "between 0 and 1"),
        (lambda a: fit(model="model.pkl"), "scikit-learn classifier"),
        (lambda a: fit(rules={"features": {"grade": {"kind": "ordinal"}}}), "must list the levels"),
        (
            lambda a: fit(rules={"features": {"grade": {"levels": ["low", "mid", "hihg"]}}}),
            "'high'. Did you mean 'hihg'",
        ),
    ],
)
def test_bad_input_is_named(advisor, call, message):
    with pytest.raises(InputError, match=message):
        call(advisor)


@pytest.mark.parametrize("options", [{}, {"drop_first": True, "dtype": int}])
def test_dummy_columns_stay_one_category(options):
    table = pd.get_dummies(X, **options)
    rules = {"features": {name: {"weight": 0.01} for name in table.columns[3:]}}
    advisor = fit(make_pipeline(StandardScaler(), LogisticRegression()), table, rules=rules)
    actions = advisor.recourse(table.loc[PEOPLE.index]).actions
    assert actions.grade_mid.ne(table.grade_mid[PEOPLE.index]).any()
    for prefix in LEVELS:
        assert actions.filter(like=prefix).sum(axis=1).isin([0, 1] if options else [1]).all()
    again = clone(advisor).set_params(rules=tomllib.loads(advisor.rules_text())).fit(table, y)
    assert again.rules_text() == advisor.rules_text()


def test_an_ordered_dtype_gives_the_order():
    table = X.astype({"grade": pd.CategoricalDtype(GRADES, ordered=True)})
    advisor = fit(pipeline(), table, rules={"features": {"grade": {"min": "mid", "weight": 100}}})
    people = table.loc[REJECTED.index[REJECTED.grade == "low"][:3]]
    assert set(advisor.recourse(people).actions.grade) == {"mid"}


def test_steps_survive_applicants_in_single_precision():
    people = PEOPLE.astype({"debt": "float32"})
    advice = fit(rules={"features": {"debt": {"step": 0.1, "weight": 0.01}}}).recourse(people)
    assert_accepted(MODEL, advice)
    assert advice.actions.dtypes.equals(people.dtypes)


@pytest.mark.parametrize(
    ("name", "rules", "moves"),
    [
        ("age", None, False),
        ("ApplicantAge", {"features": {"ApplicantAge": {"kind": "integer"}}}, False),
        ("mortgage", None, True),
        ("age", {"features": {"age": {"frozen": False}}}, True),
        ("age", {"features": {"age": {"direction": "up"}}}, True),
        ("age", {"links": [{"terms": {"age": 1}, "of": "changes", "min": 1}]}, True),
    ],
)
def test_traits_are_frozen_until_a_rule_says_otherwise(name, rules, moves):
    table = X[NUMBERS].rename(columns={"income": name})
    advisor = fit(make_pipeline(StandardScaler(), LogisticRegression()), table, rules=rules)
    advice = advisor.recourse(table.loc[REJECTED.index])
    assert advice.found.any()
    assert (name in set(advice.changes["column"])) == moves


def test_advice_reads_as_a_person_would_write_it():
    entries = {"income": {"max_move": 20_000, "weight": 1e-6}}
    changes = fit(rules={"features": entries}).recourse(REJECTED).changes
    assert all(value == round(value, 2) for value in changes.query("column == 'income'")["after"])
    whole = X.assign(income=X.income.round().astype(int))
    changes = fit(table=whole, rules={"features": {"debt": {"weight": 0.5}}}).recourse(whole).changes
    assert (changes.cost / changes.groupby("row").cost.transform("sum")).min() >= 1e-4


@pytest.mark.parametrize("gap", [pd.NA, None])
def test_one_applicant_as_a_series_with_a_gap(gap):
    table = X.astype({"years": "Int64"})
    table.loc[PEOPLE.index[0], "years"] = pd.NA
    advisor = fit(pipeline(numbers=make_pipeline(SimpleImputer(), StandardScaler())), table)
    row = table.loc[PEOPLE.index[:1]]
    person = row.iloc[0].copy()
    person["years"] = gap
    assert advisor.recourse(person).sentences.tolist() == advisor.recourse(row).sentences.tolist()
