import numpy as np
import pytest

from kdrra_opt import Kernel
from kdrra_opt.shifts.bayes import posterior_predictive
from kdrra_opt.shifts.mixtures import Mixtures, discrepancy, fit_mixtures, initial_mixtures

KNOWN = Mixtures(
    np.array([[0.3, 0.7]]), np.array([[[-2.0, 0.5], [1.5, -1.0]]]), np.array([[[0.2, 0.6], [0.5, 0.1]]])
)
UNIT = Kernel("rbf", 0.5)


def test_the_closed_form_matches_monte_carlo():
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(15, 2)), rng.dirichlet(np.ones(15), 1)
    first, second = KNOWN.sample(200_000, rng), KNOWN.sample(200_000, rng)
    estimate = np.exp(-((first - second) ** 2).sum(axis=1) / 2).mean() - 2 * weights @ UNIT(
        points, first
    ).mean(axis=1)
    assert discrepancy(KNOWN, points, weights)[0] == pytest.approx(estimate, abs=3e-3)


@pytest.mark.parametrize("field", Mixtures._fields)
def test_gradients_match_finite_differences(field):
    rng = np.random.default_rng(1)
    points, weights = rng.normal(size=(12, 3)), rng.dirichlet(np.ones(12), 4)
    mixtures = initial_mixtures(points, weights, 3, rng)
    value = getattr(mixtures, field)
    step = 1e-6 * rng.normal(size=value.shape)
    ahead, behind = (
        discrepancy(mixtures._replace(**{field: value + s}), points, weights)[0] for s in (step, -step)
    )
    gradient = getattr(discrepancy(mixtures, points, weights)[1], field)
    np.testing.assert_allclose((ahead - behind) / 2, (gradient * step).reshape(4, -1).sum(axis=1), rtol=1e-5)


def test_the_fit_lowers_every_mmd_and_recovers_a_known_mixture():
    rng = np.random.default_rng(2)
    points = KNOWN.sample(3000, rng)
    weights = rng.dirichlet(np.ones(3000), 5)
    start = initial_mixtures(points, weights, 2, rng)
    fitted = fit_mixtures(start, points, weights, 100)
    assert (discrepancy(fitted, points, weights)[0] < discrepancy(start, points, weights)[0]).all()
    for draw, order in enumerate(fitted.shares.argsort(axis=1)):
        for found, truth in zip(fitted, KNOWN, strict=True):
            np.testing.assert_allclose(found[draw, order], truth[0], atol=0.13)


def test_an_outlier_does_not_stretch_the_fit_as_it_would_a_likelihood():
    rng = np.random.default_rng(3)
    samples = np.append(rng.normal(size=199), 40)[:, None]
    drawn = posterior_predictive(samples, Kernel(), 2000, rng, components=1)
    assert drawn.std() == pytest.approx(1, abs=0.2)


def test_the_predictive_keeps_correlations_and_the_span():
    rng = np.random.default_rng(4)
    mixing = np.array([[1.0, 0.9, 1.9], [0.0, 0.4, 0.4]])
    samples = rng.normal(size=(300, 2)) @ mixing + [5, 0, 5]
    drawn = posterior_predictive(samples, Kernel(), 3000, rng)
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(samples.T), rtol=0.2)
    np.testing.assert_allclose(drawn[:, 2], drawn[:, 0] + drawn[:, 1])


def test_equal_samples_are_their_own_predictive():
    drawn = posterior_predictive(np.full((7, 3), 0.1), Kernel(), 4, np.random.default_rng(0))
    assert drawn.tolist() == [[0.1] * 3] * 4
