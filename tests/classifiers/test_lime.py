import numpy as np
import pytest
from sklearn.linear_model import Ridge

from kdrra_opt.classifiers.lime import Lime

SPREAD, POINT = np.array([0.1, 300.0, 2.0]), np.array([0.3, -500.0, 1.0])
MODELS = np.array([[5.0, 0.01, -1.0, 0.5], [1.0, -0.02, 2.0, -3.0]])


def linear(rows):
    return MODELS[:, :-1] @ rows.T + MODELS[:, -1:]


@pytest.mark.parametrize(("penalty", "tolerance"), [(1.0, 0.01), (0.0, 1e-9)])
def test_linear_logits_are_recovered(penalty, tolerance):
    fits = Lime(SPREAD, penalty=penalty)(linear, POINT)
    assert fits.shape == (2, 10, 4)
    for model, copies in zip(MODELS, fits, strict=True):
        assert copies[:, :-1] == pytest.approx(np.tile(model[:-1], (10, 1)), rel=tolerance)
        assert copies @ np.append(POINT, 1) == pytest.approx(model @ np.append(POINT, 1), rel=tolerance)


def test_a_fit_is_scikit_learns_weighted_ridge():
    seen = []

    def curved(rows):
        seen.append(rows[:-1])
        return np.sin(linear(rows)[0]) - 3

    [fit] = Lime(SPREAD, samples=50, fits=1)(curved, POINT)
    noise = (seen[0] - POINT) / SPREAD
    closeness = np.exp(-(noise**2).sum(axis=1) / (2 * 0.75**2 * 3))
    ridge = Ridge(1.0).fit(noise, curved(seen[0]), closeness)
    assert fit[:-1] * SPREAD == pytest.approx(ridge.coef_)
    assert fit @ np.append(POINT, 1) == pytest.approx(ridge.intercept_)


def test_a_rejected_point_stays_rejected_and_a_constant_feature_has_no_weight():
    fits = Lime(np.array([1.0, 0.0]))(lambda rows: rows[:, 0] ** 2 - 0.1, np.array([0.0, 7.0]))
    assert fits @ [0, 7, 1] == pytest.approx(np.full(10, -0.1))
    assert not fits[:, 1].any()
