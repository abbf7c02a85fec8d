import itertools

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import norm

from kdrra_opt.core.actions import Box
from kdrra_opt.core.result import Status
from kdrra_opt.methods.baselines import base
from kdrra_opt.methods.baselines.gelbrich import CANTELLI, GAUSSIAN, Component, fit_components
from kdrra_opt.solvers.run import Solution, optimize

GRID = np.mgrid[0:1:401j, 0:1:401j].reshape(2, -1).T
NOMINAL, POINT = np.array([3.0, 2.0, -2.0]), np.array([0.1, 0.2])


def cloud(seed, shift=0.0, spread=(0.6, 0.2, 0.2)):
    return NOMINAL + shift + spread * np.random.default_rng(seed).normal(size=(40, 3))


def published_risk(samples, points, radius):
    """The closed form of the DiRRAc paper, from the sample covariance."""
    lifted = np.column_stack([points, np.ones(len(points))])
    a, c = lifted @ samples.mean(axis=0), radius * np.linalg.norm(lifted, axis=1)
    b = np.sqrt(np.vecdot(lifted @ np.cov(samples.T), lifted))
    return np.where(a > c, ((a * c + b * np.sqrt(np.abs(a**2 + b**2 - c**2))) / (a**2 + b**2)) ** 2, 1.0)


def affordable(budget):
    return GRID[(np.abs(GRID - POINT).sum(axis=1) <= budget) & (GRID @ NOMINAL[:-1] + NOMINAL[-1] > 0)]


def test_the_risk_is_the_worst_over_the_disc_of_moments():
    level = Component(1.0, np.array([0.0, 2.0]), np.array([[0.0, 1.0]]), 0.5).level(np.zeros(1))
    angles = np.linspace(0, 2 * np.pi, 20001)
    mean, spread = 2 + 0.5 * np.cos(angles), 1 + 0.5 * np.sin(angles)
    assert (level, CANTELLI.risk(level), GAUSSIAN.risk(level)) == pytest.approx(
        (1.2137, 0.404356, 0.112431), abs=1e-6
    )
    assert CANTELLI.risk(level) == pytest.approx((spread**2 / (mean**2 + spread**2)).max())
    assert GAUSSIAN.risk(level) == pytest.approx(norm.sf(mean / spread).max())


@pytest.mark.parametrize("tail", [CANTELLI, GAUSSIAN])
def test_the_gradient_and_the_inverse(tail):
    [part], x = fit_components(cloud(0)[:, None], 1, 0.2, 0), np.array([0.6, 0.5])
    numeric = approx_fprime(x, lambda at: tail.risk(part.level(at)))
    assert tail.slope(part.level(x)) * part.level_gradient(x) == pytest.approx(numeric, rel=1e-4)
    assert tail.risk(tail.level(0.01)) == pytest.approx(0.01)


@pytest.mark.parametrize("radius", [0.0, 0.15])
def test_one_component_is_the_global_optimum_within_each_budget(advise, linear, radius):
    samples, risks = cloud(1), []
    instance = linear(NOMINAL, Box([0, 0], [1, 1]), POINT, samples)
    least = np.abs(GRID - POINT).sum(axis=1)[published_risk(samples, GRID, radius) < 1].min()
    for budget in (0.05, 0.3, 0.8, 3.0):
        [result] = advise(instance, "dirrac", budget=budget, radius=radius)
        risks += published_risk(samples, result.x[None], radius).tolist()
        assert result.details["budget"] == pytest.approx(least + budget, abs=0.02)
        assert result.cost <= result.details["budget"] + 1e-6
        assert result.details["risk"] == pytest.approx(risks[-1])
        assert risks[-1] <= published_risk(samples, affordable(result.details["budget"]), radius).min() + 1e-4
    assert risks == sorted(risks, reverse=True)


def test_the_gaussian_form_buys_no_more_than_its_risk_needs(advise, linear):
    samples = cloud(1)
    [result] = advise(linear(NOMINAL, Box([0, 0], [1, 1]), POINT, samples), "gaussian-dirrac")
    safe = norm.sf(np.sqrt(1 / published_risk(samples, GRID, 0) - 1)) <= 1e-3
    assert result.details["risk"] == pytest.approx(1e-3, rel=1e-3)
    assert result.cost == pytest.approx(np.abs(GRID[safe] - POINT).sum(axis=1).min(), abs=3e-3)


def test_a_mixture_comes_within_a_percent_of_a_fine_grid(advise, linear):
    common = np.vstack([cloud(seed, np.array([2.0, -1.5, 0.0]), 0.2) for seed in range(4)])
    rare = cloud(9, np.array([-1.5, 2.0, 0.0]), 0.2)
    instance = linear(NOMINAL, Box([0, 0], [1, 1]), POINT, np.vstack([common, rare]))
    [result] = advise(instance, "dirrac", components=2, budget=0.4)
    points = np.vstack([result.x, affordable(result.details["budget"])])
    risks = 0.8 * published_risk(common, points, 0) + 0.2 * published_risk(rare, points, 0)
    assert result.details["risk"] == pytest.approx(risks[0], rel=1e-4)
    assert risks[0] <= 1.01 * risks[1:].min()


def test_fine_steps_are_rounded_within_the_budget(advise, linear):
    samples, units = cloud(1), np.array([1e5, 1e5, 1.0])
    smooth = linear(NOMINAL, Box([0, 0], [1, 1]), POINT, samples)
    dollars = Box([0, 0], units[:2], weights=1 / units[:2], integer=[0, 1])
    [whole] = advise(linear(NOMINAL / units, dollars, POINT * 1e5, samples / units), "dirrac", budget=0.3)
    assert whole.x.tolist() == whole.x.round().tolist()
    assert whole.cost <= whole.details["budget"] + 1e-9
    assert whole.x / 1e5 == pytest.approx(advise(smooth, "dirrac", budget=0.3)[0].x, abs=1e-3)


@pytest.mark.parametrize(("working", "status"), [(1, "error"), (3, "feasible")])
def test_a_failing_solver_never_passes_the_cheapest_point_off_as_the_safest(
    advise, linear, monkeypatch, working, status
):
    turns, failure = (
        itertools.count(),
        Solution(Status.ERROR, "clarabel", None, None, "numerical trouble", {}),
    )
    monkeypatch.setattr(
        base, "optimize", lambda *given: optimize(*given) if next(turns) < working else failure
    )
    [result] = advise(linear(NOMINAL, Box([0, 0], [1, 1]), POINT, cloud(1)), "dirrac", budget=0.8)
    assert result.status == status
    assert "numerical trouble" in result.message
