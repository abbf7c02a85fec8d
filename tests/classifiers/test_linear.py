import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC, LinearSVC
from small_tables import FEW, GRADES, JOBS, LEVELS, NUMBERS, loans, pipeline

from kdrra_opt import RobustRecourse
from kdrra_opt.advisor.layout import bind_rules
from kdrra_opt.classifiers.decision import Decision, NotLinearError
from kdrra_opt.classifiers.linear import Probe, extended
from kdrra_opt.classifiers.retraining import ArrayRefit, retrain
from kdrra_opt.rules import load_rules

X, y = loans()
OTHERS = loans(60, seed=1)[0]
TINY = {**FEW, "samples": 3, "synthetic": 0}


def exact(**options):
    return LogisticRegression(solver="newton-cholesky", tol=1e-10, **options)


ON_ARRAYS = {
    "standard": pipeline(exact(C=0.05)),
    "balanced": pipeline(exact(C=0.1, class_weight="balanced"), MinMaxScaler(), OneHotEncoder(drop="first")),
    "raw": pipeline(exact(), "passthrough", OneHotEncoder(max_categories=2)),
    "robust": pipeline(RidgeClassifier(30), RobustScaler(), OrdinalEncoder(categories=[GRADES, JOBS])),
    "svm": pipeline(LinearSVC(tol=1e-10), MaxAbsScaler()),
    "lda": pipeline(LinearDiscriminantAnalysis(), levels=OneHotEncoder(drop="first")),
    "two scalers": make_pipeline(
        make_column_transformer(
            (OneHotEncoder(), make_column_selector(dtype_exclude="number")), remainder=RobustScaler()
        ),
        StandardScaler(with_mean=False),
        exact(C=0.1),
    ),
}
ON_FRAMES = {
    "pca": pipeline(exact(), make_pipeline(StandardScaler(), PCA(2))),
    "selection": make_pipeline(pipeline()[0], SelectKBest(k=4), exact()),
    "function": pipeline(exact(), FunctionTransformer(lambda table: table / 1000)),
    "frames": pipeline(
        exact(), make_pipeline(StandardScaler(), PCA()), OneHotEncoder(sparse_output=False)
    ).set_output(transform="pandas"),
}
SHAPES = ON_ARRAYS | ON_FRAMES


def route_scores(advisor, model, table):
    points = advisor.task_.encoding.encode(table)
    return extended(points) @ model.reshape(-1, points.shape[1] + 1).T


@pytest.mark.parametrize("name", SHAPES)
def test_scores_and_refits_equal_scikit_learns(name):
    advisor = RobustRecourse(SHAPES[name], "no", shifts=TINY).fit(X, y)
    assert ArrayRefit.suits(advisor.task_.decision) == (name in ON_ARRAYS)
    nominal = route_scores(advisor, advisor.route_.nominal, OTHERS)[:, 0]
    assert nominal == pytest.approx(-advisor.model_.decision_function(OTHERS), abs=1e-9)
    # A draw whose scalers differ much from the whole table's.
    rows = np.flatnonzero(X.income < 45_000).repeat(2)
    copy = clone(SHAPES[name]).fit(X.iloc[rows], y.iloc[rows])
    if name == "raw":  # the rare levels of a draw may be others, and the encoder keeps its own
        copy = make_pipeline(
            advisor.model_[0], exact().fit(advisor.model_[0].transform(X.iloc[rows]), y.iloc[rows])
        )
    refit = route_scores(advisor, advisor.route_.refit([rows])[0], OTHERS)[:, 0]
    assert refit == pytest.approx(-copy.decision_function(OTHERS), abs=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        FixedThresholdClassifier(pipeline(), threshold=0.8),
        FixedThresholdClassifier(pipeline(), threshold=0.8, pos_label="no"),
        pipeline(FixedThresholdClassifier(LinearSVC(), threshold=0.7)),
        TunedThresholdClassifierCV(pipeline(), cv=2, thresholds=[0.2, 0.21]),
        GridSearchCV(pipeline(), {"logisticregression__C": [0.1, 1]}, cv=2),
        pipeline(SGDClassifier()),
        pipeline(SVC(kernel="linear")),
    ],
)
@pytest.mark.parametrize("desired", ["yes", "no"])
def test_wrapped_models_accept_where_the_score_is_positive(model, desired):
    advisor = RobustRecourse(model, desired, shifts=TINY).fit(X, y)
    positive = route_scores(advisor, advisor.route_.nominal, X)[:, 0] > 0
    assert (positive == (advisor.model_.predict(X) == desired)).all()
    refit = route_scores(advisor, advisor.route_.refit([np.arange(len(X))])[0], X)[:, 0]
    assert ((refit > 0) == positive).mean() > 0.9


@pytest.mark.parametrize("last", [exact(), OneVsRestClassifier(exact())])
def test_multiclass_scores_are_leads_over_each_rival(last):
    labels = np.where(X.debt > 22, "refer", y)
    advisor = RobustRecourse(pipeline(last), "refer", shifts=TINY).fit(X, labels)
    raw = advisor.model_.decision_function(OTHERS)
    for model in (advisor.route_.nominal, advisor.route_.refit([np.arange(len(X))])[0]):
        assert route_scores(advisor, model, OTHERS) == pytest.approx(raw[:, [1]] - raw[:, [0, 2]], abs=1e-6)


def test_missing_values_score_as_the_imputers_make_them():
    gappy = X.assign(income=X.income.mask(X.index % 7 == 0), job=X.job.mask(X.index % 5 == 0))
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    levels = make_pipeline(
        SimpleImputer(strategy="constant", fill_value="none"), OneHotEncoder(handle_unknown="ignore")
    )
    advisor = RobustRecourse(pipeline(None, numbers, levels), "yes", shifts=TINY).fit(gappy, y)
    assert advisor.task_.encoding.columns[4].levels == tuple(JOBS)
    # No training row lacks these two.
    others = gappy.assign(debt=X.debt.mask(X.index % 3 == 0), grade=X.grade.mask(X.index % 4 == 0))
    scores = route_scores(advisor, advisor.route_.nominal, others)[:, 0]
    assert scores == pytest.approx(advisor.model_.decision_function(others))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        pipeline(numbers=FunctionTransformer(np.log1p)),
        pipeline(numbers=make_pipeline(StandardScaler(), PolynomialFeatures(interaction_only=True))),
        pipeline(numbers=MinMaxScaler(clip=True)),
        pipeline(numbers=KBinsDiscretizer(3)),
        make_pipeline(pipeline(numbers="drop")[0], PolynomialFeatures(), LogisticRegression()),
        pipeline(SVC()),
        pipeline(RandomForestClassifier(3)),
        pipeline(CalibratedClassifierCV(LinearSVC(), cv=2, method="isotonic")),
    ],
)
def test_no_other_model_passes_for_linear(model):
    decision = Decision(clone(model).fit(X, y), "yes", None, X)
    encoding = bind_rules(load_rules(None), decision, X).encoding
    with pytest.raises(NotLinearError):
        Probe(encoding, encoding.encode(X)).model(decision)


def test_a_threshold_needs_a_logistic_probability():
    decision = Decision(pipeline(SGDClassifier("modified_huber", random_state=0)).fit(X, y), "yes", 0.7, X)
    with pytest.raises(NotLinearError):
        decision.confirm_link(X)


def test_a_copy_trained_without_a_level_still_scores_it():
    decision = Decision(pipeline(levels=OrdinalEncoder()).fit(X, y), "yes", None, X)
    rows = np.flatnonzero(X.job != "clerk")
    copy = retrain(decision, X[NUMBERS + LEVELS], y.to_numpy(), rows)
    assert (copy.accepts(X) == decision.accepts(X)).mean() > 0.9
    assert not np.allclose(copy.scores(X), decision.scores(X))
