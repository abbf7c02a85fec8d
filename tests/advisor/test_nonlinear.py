import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer, StandardScaler
from sklearn.svm import SVC

from kdrra_opt import RobustRecourse
from kdrra_opt.advisor import export, nonlinear_wasserstein
from kdrra_opt.core.errors import InputError, UnsupportedModelError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

NETWORK = MLPClassifier(8, learning_rate_init=0.03, max_iter=60, random_state=0)
FOREST = RandomForestClassifier(8, min_samples_leaf=3, random_state=0)
FEW = {"samples": 5, "synthetic": 7}
LOOSE = {"method": "wasserstein", "delta": 0.1, "shifts": None, "parameters": {"confidence": 0.9}}
RULES = {"max_changes": 2, "features": {"age": {"frozen": True}, "income": {"direction": "up"}}}


def people(seed=0, count=300):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": rng.integers(1000, 9000, count),
            "debt": rng.uniform(0, 1, count),
            "age": rng.integers(20, 70, count),
            "home": rng.choice(["own", "rent", "other"], count),
        }
    )
    merit = table.income / 2000 - 3 * table.debt**2 + (table.home == "own") + 0.3 * rng.normal(size=count)
    return table, np.array(["refused", "maybe", "approved"])[np.digitize(merit, [1.2, 2.2])]


X, GRADES = people()
Y = np.where(GRADES == "approved", "approved", "refused")


def pipeline(classifier, scaler=StandardScaler, labels=Y):
    columns = make_column_transformer((scaler(), ["income", "debt", "age"]), (OneHotEncoder(), ["home"]))
    return make_pipeline(columns, clone(classifier)).fit(X, labels)


def advised(model, labels=Y, evidence=None, **options):
    """The advisor and its actions, once they are seen to obey the rules and to be accepted today."""
    advisor = RobustRecourse(model, "approved", **{"rules": RULES, "shifts": FEW, **options})
    applicants = X[model.predict(X) != "approved"][:4]
    advice = advisor.fit(X, labels, **(evidence or {})).recourse(applicants)
    actions = advice.actions
    assert list(advice.summary.status) == ["feasible"] * 4
    assert (model.predict(actions) == "approved").all()
    assert actions.dtypes.equals(applicants.dtypes)
    assert actions.age.equals(applicants.age)
    assert (actions.income >= applicants.income).all()
    assert ((actions != applicants).sum(axis=1) <= 2).all()
    assert (
        options.get("method") in ("roar", "wachter")
        or advice.summary.worst_case.max() <= advisor.route_.delta
    )
    return advisor, actions


@pytest.mark.parametrize(
    ("classifier", "scaler", "options"),
    [
        (NETWORK, StandardScaler, {}),
        (NETWORK, StandardScaler, {"method": "bkdrra", "formulation": "envelope"}),
        (NETWORK, StandardScaler, {"solver": "highs", "formulation": "miqcp"}),
        (NETWORK, StandardScaler, LOOSE),
        (NETWORK, PowerTransformer, {}),
        (LogisticRegression(), PowerTransformer, {}),
        (LogisticRegression(), StandardScaler, LOOSE),
        (FOREST, StandardScaler, {}),
        (GradientBoostingClassifier(n_estimators=20), StandardScaler, {"method": "bkdrra"}),
        (SVC(), StandardScaler, {}),
        (GaussianNB(), StandardScaler, {}),
    ],
)
def test_advice_holds_today_and_after_retraining(classifier, scaler, options):
    model = pipeline(classifier, scaler)
    before = pickle.dumps(model)
    _, actions = advised(model, **options)
    assert pickle.dumps(model) == before
    later, grades = people(1)
    labels = np.concatenate([Y, np.where(grades == "approved", "approved", "refused")])
    assert (clone(model).fit(pd.concat([X, later]), labels).predict(actions) == "approved").mean() >= 0.75


@pytest.mark.parametrize(("classifier", "options"), [(NETWORK, {}), (FOREST, {}), (NETWORK, LOOSE)])
def test_three_classes_and_thresholds(classifier, options):
    advised(pipeline(classifier, labels=GRADES), GRADES, **options)
    model = pipeline(classifier)
    _, actions = advised(model, threshold=0.7, **options)
    assert (model.predict_proba(actions)[:, 0] >= 0.7).all()


def test_a_forests_scores_have_the_sign_of_its_own_predictions():
    advisor, _ = advised(pipeline(FOREST))
    ensemble, points = advisor.route_.ensemble, advisor.task_.source.points
    predictions = [forest.predict(ensemble.encode(points)) for forest in ensemble.members.fitted]
    scores = ensemble.members.scores(ensemble.encode(points))
    assert ((scores > 0) == (np.array(predictions) == "approved"))[scores != 0].all()


def test_a_model_that_reads_categories_itself():
    table = X.astype({"home": "category"})
    model = HistGradientBoostingClassifier(max_iter=15).fit(table, Y)
    advisor = RobustRecourse(model, "approved", shifts={"samples": 3, "synthetic": 3}).fit(table, Y)
    assert (model.predict(advisor.recourse(table[Y == "refused"][:2]).actions) == "approved").all()


def test_evidence_gives_one_ball_for_each_shift():
    later, grades = people(1, 60)
    evidence = {"recent": (later, np.where(grades == "approved", grades, "refused")), "groups": X.age > 45}
    advisor, _ = advised(pipeline(NETWORK), evidence=evidence)
    assert len(advisor.route_.ensemble.balls) == 3


def test_the_users_own_models_all_accept():
    models = [pipeline(FOREST), pipeline(LogisticRegression()), pipeline(GaussianNB())]
    _, actions = advised(pipeline(NETWORK), evidence={"models": models}, shifts={"atoms": "none"})
    assert all((model.predict(actions) == "approved").all() for model in models)


@pytest.mark.parametrize("method", ["roar", "wachter"])
def test_baselines_reach_a_network(method):
    advised(pipeline(NETWORK), method=method)


@pytest.mark.parametrize(
    "parameters",
    [{"generator": "milp", "steps": "2", "sampler": "gaussian"}, {"start": "current", "drift": 0.2}],
)
def test_wasserstein_variants(parameters):
    advisor, _ = advised(pipeline(NETWORK), **LOOSE | {"parameters": parameters, "radius": 0.01})
    assert advisor.route_.certificate.radius == 0.01


def test_wasserstein_advice_survives_the_stricter_labels_of_recent_rows():
    later, grades = people(1)
    labels = np.where((grades == "approved") & (later.income > 7500), "approved", "refused")
    _, actions = advised(pipeline(NETWORK), evidence={"recent": (later, labels)}, **LOOSE)
    both = pd.concat([X, later]), np.append(Y, labels)
    retrained = pipeline(NETWORK).fit(*both)
    assert (retrained.predict(actions) == "approved").all()
    _, unaware = advised(pipeline(NETWORK), **LOOSE)
    assert (retrained.predict(unaware) != "approved").any()


def test_the_wilks_count_pays_for_every_rounding_of_an_action():
    assert len(export._DIGITS) <= nonlinear_wasserstein.ROUNDINGS


@pytest.mark.parametrize("options", [{}, LOOSE])
def test_a_saved_advisor_repeats_and_audits_its_advice(options):
    advisor, actions = advised(pipeline(NETWORK), **options)
    again, applicants = pickle.loads(pickle.dumps(advisor)), X.loc[actions.index]
    assert again.recourse(applicants).actions.equals(actions)
    assert again.audit(applicants, actions).certified.all()
    assert not again.audit(applicants, applicants).certified.any()


@pytest.mark.parametrize(
    ("classifier", "options", "error", "cause"),
    [
        (FOREST, LOOSE, UnsupportedModelError, "use kdrra"),
        (NETWORK, {"formulation": "worst-case"}, UnsupportedModelError, "needs a linear model"),
        (NETWORK, {"parameters": {"drift": 1}}, InputError, "no parameter 'drift'"),
        (NETWORK, LOOSE | {"gamma": 1.0}, InputError, "gamma describes a kernel ball"),
        (NETWORK, LOOSE | {"radius": "calibrated"}, InputError, "radius must be a finite number"),
        (NETWORK, LOOSE | {"parameters": {"drfit": 1}}, InputError, "Did you mean 'drift'"),
        (NETWORK, LOOSE | {"delta": 1e-9}, InputError, "above the limit"),
        (
            LogisticRegression(),
            LOOSE | {"parameters": {"steps": 1}},
            InputError,
            "fine-tune an MLPClassifier",
        ),
    ],
)
def test_what_a_route_cannot_do_is_named(classifier, options, error, cause):
    with pytest.raises(error, match=cause):
        RobustRecourse(pipeline(classifier), "approved", **options).fit(X, Y)
