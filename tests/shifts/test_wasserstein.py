from itertools import permutations

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from kdrra_opt.core.errors import InputError
from kdrra_opt.shifts.wasserstein import MixtureSampler, parameter_shift_bound, perturbation, transport_radius

NUMERIC = np.array([True, False, True])


def test_radius_is_the_cheapest_matching():
    left, right = np.random.default_rng(0).normal(size=(2, 6, 3))
    best = min(((left - right[list(order)]) ** 2).sum(axis=1).mean() for order in permutations(range(6)))
    assert transport_radius(left, right) == pytest.approx(best)
    assert transport_radius(left, left[::-1] + np.array([3, 0, 4])) == pytest.approx(25)


def test_radius_from_a_split_compares_a_tenth_with_the_rest():
    assert transport_radius(np.eye(20)) == pytest.approx(2)


@pytest.mark.parametrize("drift", [0, 0.5, 1])
def test_every_draw_spends_the_radius_on_numeric_columns(drift):
    moves = np.array([perturbation(400, NUMERIC, 0.3, seed, drift) for seed in range(5)])
    assert (moves**2).sum(axis=2).mean(axis=1) == pytest.approx(0.3)
    assert not moves[..., 1].any()
    assert (moves.mean(axis=1) ** 2).sum(axis=1) == pytest.approx(0.3 * drift, abs=0.02)
    assert len(np.unique(moves[:, 0, 0])) == 5


@pytest.mark.parametrize(
    ("numeric", "radius", "drift", "cause"),
    [(NUMERIC, -1, 0, "at least 0"), (NUMERIC, 1, 2, "at most 1"), (NUMERIC & False, 1, 0, "numeric")],
)
def test_bad_samplers_are_refused(numeric, radius, drift, cause):
    with pytest.raises(InputError, match=cause):
        perturbation(5, numeric, radius, 0, drift)


def source_and_recent():
    """The middle column numbers the rows, and the recent ones are all 2 further along the first."""
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=200), np.arange(200), 0.01 * rng.normal(size=200)])
    return rows, np.arange(200) % 2, (rows + np.array([2, 200, 0]), 1 - np.arange(200) % 2)


@pytest.mark.parametrize(("radius", "most_recent"), [(None, 0.5), (1.0, 0.25), (0.0, 0.0)])
def test_a_mixture_holds_real_rows_and_stays_within_its_radius(radius, most_recent):
    rows, labels, recent = source_and_recent()
    sampler, rng = MixtureSampler(rows, labels, NUMERIC, recent, radius), np.random.default_rng(0)
    assert sampler.radius == pytest.approx(4 if radius is None else radius)
    shares = []
    for points, classes in (sampler(100, rng) for _ in range(60)):
        numbers = points[:, 1].astype(int)
        assert len(set(numbers)) == 100
        assert np.array_equal(points, np.vstack([rows, recent[0]])[numbers])
        assert np.array_equal(classes, np.append(labels, recent[1])[numbers])
        assert transport_radius(rows[:, NUMERIC], points[:, NUMERIC]) < sampler.radius + 0.1  # sampling
        shares.append((numbers >= 200).mean())
    assert 0.8 * most_recent <= max(shares) <= most_recent
    assert min(shares) < 0.05


def test_the_radius_beyond_the_recent_rows_is_noise_that_spares_narrow_columns():
    rows, labels, recent = source_and_recent()
    points, _ = MixtureSampler(rows, labels, NUMERIC, recent, 4.25)(1000, np.random.default_rng(0))
    move = points - np.vstack([rows, recent[0]])[points[:, 1].astype(int)]
    assert (move**2).sum(axis=1).mean() == pytest.approx(0.25)
    assert (move.std(axis=0) / rows.std(axis=0))[NUMERIC] == pytest.approx(0.5, rel=0.25)
    with pytest.raises(InputError, match="radius above 4"):
        MixtureSampler(rows, labels, NUMERIC, recent, drift=0.5)


@pytest.mark.parametrize("decay", [0.01, 3.0])
def test_theorem_1_bounds_logistic_refits(decay):
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(80, 3))
    labels = rows[:, 0] + rng.normal(size=80) > -1.5

    def fit(points):
        classifier = LogisticRegression(C=1 / (80 * decay), fit_intercept=False, tol=1e-10)
        return classifier.fit(np.column_stack([points, np.ones(80)]), labels).coef_[0]

    model, used = fit(rows), []
    for move in (perturbation(80, NUMERIC, 0.2, seed, drift=0.9) for seed in range(5)):
        bound = parameter_shift_bound(model, rows, rows + move, decay)
        used.append(np.linalg.norm(fit(rows + move) - model) / bound)
    assert 0.002 < max(used) <= 1
    assert parameter_shift_bound([3, 4], [[1]], [[-1]], 0.5) == pytest.approx(4 * (1 + 5 * 2**0.5 / 4))
