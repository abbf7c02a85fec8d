import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from kdrra_opt import InputError
from kdrra_opt.datasets import load_dataset
from kdrra_opt.shifts.refits import LogisticRefit, refit_each
from kdrra_opt.shifts.validity import shifted_models, validity


@pytest.mark.parametrize(
    ("scaling", "C"), [("minmax", 1), ("minmax", 1000), ("standard", 0.05), ("standard", 1), ("none", 1)]
)
def test_refits_equal_scikit_learn(scaling, C):
    data = load_dataset("loans", scaling)
    X, y, rng = data.X, data.y, np.random.default_rng(0)
    # A large subsample, rows with repeats, and a handful of rows.
    draws = [
        rng.choice(len(y), 2000, replace=False),
        rng.choice(len(y), 300),
        np.arange(25),
        np.arange(len(y)),
    ]
    refit = LogisticRefit(X, y, C)
    models = refit(draws)
    np.testing.assert_allclose(models[-1], refit.nominal)
    for rows, model in zip(draws, models, strict=True):
        reference = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12).fit(X[rows], y[rows])
        np.testing.assert_allclose(X @ model[:-1] + model[-1], reference.decision_function(X), atol=5e-3)


def test_refits_survive_constant_and_repeated_columns():
    rng = np.random.default_rng(0)
    column = rng.normal(size=200)
    y = (column + rng.logistic(size=200) > 0).astype(int)
    X = np.column_stack([1e9 * column, 1e9 * column, np.full(200, 7.0)])
    model = LogisticRefit(X, y).nominal
    reference = LogisticRegression(C=1e12, tol=1e-10).fit(column[:, None], y)
    np.testing.assert_allclose(
        X @ model[:-1] + model[-1], reference.decision_function(column[:, None]), atol=1e-4
    )


def test_one_class_is_refused():
    with pytest.raises(InputError, match="both of the labels"):
        LogisticRefit(np.eye(3), np.ones(3))


def test_refit_each_keeps_the_order_of_the_draws():
    draws = [np.arange(size) for size in (3, 1, 2)]
    assert refit_each(lambda rows: np.array([len(rows), rows.sum()]))(draws).tolist() == [
        [3, 3],
        [1, 0],
        [2, 1],
    ]


def test_validity_counts_strict_acceptance_by_every_rival():
    actions = np.array([[1.0], [2.0], [np.nan]])
    assert validity(np.array([[1.0, -1.0], [1.0, 0.0]]), actions).tolist() == [0.5, 1, 0]
    assert validity(np.array([[1.0, 0.0, -1.0, 1.5]]), actions).tolist() == [1, 0, 0]


def test_shifted_models_survive_a_rare_class():
    X = np.random.default_rng(0).normal(size=(60, 2))
    models = shifted_models(X, (np.arange(60) == 0).astype(int), count=10)
    assert models.shape == (10, 3)
    assert np.abs(models).max() < 10
