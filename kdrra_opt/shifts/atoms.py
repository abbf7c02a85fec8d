"""Synthetic atoms that are made from other models instead of by retraining."""

import numpy as np

from kdrra_opt.core.validation import Floats

_SPREAD = 3.0
_CANDIDATES = 20
_REVERSED_SHARE = 0.15
_LOST_SHARE = 0.6
_RIDGE = 0.1
_NO_SCORE = 1e-6


def perturbed(samples: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Gaussian around the samples' mean, with their correlations and three times their spread."""
    mean = samples.mean(axis=0)
    return mean + _SPREAD / np.sqrt(len(samples)) * rng.normal(size=(count, len(samples))) @ (samples - mean)


def convex(samples: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Random convex combinations of three samples each."""
    corners = samples[rng.integers(len(samples), size=(count, 3))]
    return np.einsum("kc,kcj->kj", rng.dirichlet(np.ones(3), count), corners)


def near_boundary(samples: Floats, X: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Perturbations and convex combinations whose boundary passes close to a plain recourse.

    Atoms serve all applicants, so the rows nearest to the samples' mean boundary stand in for those points.
    """
    gaps = np.abs(_scores(samples.mean(axis=0, keepdims=True), X)[0])
    atoms = np.empty((count, samples.shape[1]))
    for atom, row in zip(atoms, np.resize(np.argsort(gaps)[:count], count), strict=True):
        candidates = np.vstack([recipe(samples, _CANDIDATES // 2, rng) for recipe in (perturbed, convex)])
        atom[:] = candidates[np.abs(_scores(candidates, X[[row]])).argmin()]
    return atoms


def weakened(model: Floats, X: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Copies of a model in which features let the applicant down, so that advice rests on no single one.

    Each copy takes one feature in turn, strongest first. A numeric one loses much of its effect to the
    features that predict it, as when it is measured less well. A two-valued one reverses its effect, as does
    a random share of the other two-valued ones.
    """
    low, high = X.min(axis=0), X.max(axis=0)
    two_valued = ((low == X) | (high == X)).all(axis=0)
    weights = _split(model, X)[:, :-1]
    strongest = np.argsort(-np.abs(weights).max(axis=0) * (high - low), kind="stable")
    hit = two_valued & (rng.random((count, 1, X.shape[1])) < _REVERSED_SHARE)
    hit[np.arange(count), 0, np.resize(strongest, count)] = True
    spread, correlation = correlations(X)
    precision = np.linalg.inv(correlation + _RIDGE * np.eye(len(spread)))
    # Row j is feature j less its ridge regression on the others.
    residuals = precision * (spread / np.diag(precision))[:, None] / np.where(spread > 0, spread, np.inf)
    change = -2 * (hit & two_valued) * weights - (_LOST_SHARE * (hit & ~two_valued) * weights) @ residuals
    return model + _about_the_mean(change, X)


def correlations(X: Floats) -> tuple[Floats, Floats]:
    """The columns' standard deviations and their correlation matrix. A constant column has zeros in both."""
    spread = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 0.0)
    standard = (X - X.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
    return spread, standard.T @ standard / len(X)


def stretched(models: Floats, around: Floats, factor: float) -> Floats:
    """The models at ``factor`` times their distance from the mean of those ``around``."""
    mean = around.mean(axis=0)
    return models if factor == 1 else mean + factor * (models - mean)


def flattened(models: Floats, X: Floats, factor: float) -> Floats:
    """The models with their weights multiplied by ``factor``, and the same mean score on the rows."""
    return models + _about_the_mean((factor - 1) * _split(models, X)[..., :-1], X)


def lift_needed(models: Floats, nominal: Floats, X: Floats, room: float) -> Floats:
    """What to add to the models so that some point within the rows' range scores ``room`` on them all.

    It is the least rise of the intercepts that does so. Stress that nobody could meet helps nobody.
    """
    today = _best_score(nominal, X)
    # The hinge asks for a score near 1. A model that cannot give one is left half its range to be stressed.
    wanted = min(room, today) if today > 1 else today / 2
    lift = np.zeros_like(_split(nominal, X))
    lift[:, -1] = max(wanted - _best_score(models, X), 0.0)
    return lift.ravel()


def scale_needed(models: Floats, X: Floats, room: float) -> float:
    """The least factor, from 1, at which some point within the rows' range scores ``room`` on all the models.

    It changes no decision of theirs, and is 1 if they accept no point together.
    """
    best = _best_score(models, X)
    return max(room / best, 1.0) if best > _NO_SCORE else 1.0


def _best_score(models: Floats, X: Floats) -> float:
    from highspy import Highs

    rows = models.reshape(-1, X.shape[1] + 1)
    low = X.min(axis=0)
    slopes = np.column_stack([rows[:, :-1] * (X.max(axis=0) - low), -np.ones(len(rows))])
    count, size = slopes.shape
    program = Highs()
    program.silent()
    program.addVars(size, np.append(np.zeros(size - 1), -np.inf), np.append(np.ones(size - 1), np.inf))
    program.changeColCost(size - 1, -1.0)
    starts, columns = np.arange(count) * size, np.tile(np.arange(size), count)
    floors = -rows[:, -1] - rows[:, :-1] @ low
    program.addRows(count, floors, np.full(count, np.inf), slopes.size, starts, columns, slopes.ravel())
    program.run()
    return -program.getObjectiveValue()


def _about_the_mean(change: Floats, X: Floats) -> Floats:
    """Flat models that add ``change`` to the weights and nothing to the mean score."""
    parts = np.concatenate([change, -change @ X.mean(axis=0)[:, None]], axis=-1)
    return parts.reshape(len(parts), parts.shape[1] * parts.shape[2])


def _split(models: Floats, X: Floats) -> Floats:
    """The last axis as one row of weights and intercept for each rival class."""
    width = X.shape[1] + 1
    return models.reshape(*models.shape[:-1], models.shape[-1] // width, width)


def _scores(models: Floats, X: Floats) -> Floats:
    parts = _split(models, X)
    return (parts[..., :-1] @ X.T + parts[..., -1:]).min(axis=1)
