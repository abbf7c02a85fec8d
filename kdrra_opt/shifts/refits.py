"""Retrain on draws of rows. A refit takes a list of draws and returns one flat model for each."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Floats, Ints, as_matrix, as_number, as_vector

Refit = Callable[[Sequence[Ints]], Floats]

_MOST_STEPS = 200
_TOLERANCE = 1e-10  # on the Newton decrement, which is about twice the excess of the summed loss


def refit_each(fit: Callable[[Ints], Floats], jobs: int = 1) -> Refit:
    """The refit that calls ``fit(rows)`` for each draw, on ``jobs`` processes."""
    from joblib import Parallel, delayed

    return lambda draws: np.array(Parallel(n_jobs=jobs)(delayed(fit)(rows) for rows in draws))


class LogisticRefit:
    """The minimiser of scikit-learn's ``LogisticRegression(C=C)`` objective, for labels 0 and 1.

    Newton's method, started from the fit to all rows. A Hessian is kept while it still converges fast, so a
    large subsample never needs one of its own.
    """

    def __init__(self, X: Floats, y: Ints, C: float = 1.0) -> None:
        X = as_matrix(X, "X")
        self._labels = as_vector(y, "y", len(X))
        if set(np.unique(self._labels)) != {0, 1}:
            raise InputError("y must hold both of the labels 0 and 1, and no other")
        # The intercept is free, so centring moves no optimum; it keeps the Hessian well conditioned.
        self._mean = X.mean(axis=0)
        self._design = np.column_stack([X - self._mean, np.ones(len(X))])
        self._ridge = np.append(np.full(X.shape[1], 1 / as_number(C, "C", above=0)), 0.0)

    @property
    def nominal(self) -> Floats:
        """The fit to all rows."""
        return self._uncentered(self._whole[0])

    def __call__(self, draws: Sequence[Ints]) -> Floats:
        counts = (np.bincount(rows, minlength=len(self._labels)).astype(float) for rows in draws)
        return np.array([self.weighted(weights) for weights in counts])

    def weighted(self, weights: Floats, penalty: Floats | float = 1.0) -> Floats:
        """One fit with a weight for each row, and the ridge of each column multiplied by ``penalty``."""
        start, curvature = self._whole
        share = weights.sum() / len(weights)
        ridge = np.append(self._ridge[:-1] * penalty, 0.0)
        return self._uncentered(
            self._newton(weights, ridge, start, share * curvature if share > 0.5 else None)
        )

    @cached_property
    def _whole(self) -> tuple[Floats, Floats]:
        counts = np.ones(len(self._labels))
        model = self._newton(counts, self._ridge, np.zeros(len(self._ridge)), None)
        return model, _curvature(self._design, counts, _sigmoid(self._design @ model))

    def _uncentered(self, model: Floats) -> Floats:
        return np.append(model[:-1], model[-1] - model[:-1] @ self._mean)

    def _newton(self, counts: Floats, ridge: Floats, model: Floats, curvature: Floats | None) -> Floats:
        design, labels = self._design, self._labels
        if 2 * np.count_nonzero(counts) < len(counts):
            used = np.flatnonzero(counts)
            design, labels, counts = design[used], labels[used], counts[used]

        def objective(scores: Floats, model: Floats) -> float:
            loss = np.maximum(scores, 0) - labels * scores + np.log1p(np.exp(-np.abs(scores)))
            return float(counts @ loss + ridge @ model**2 / 2)

        scores, previous = design @ model, np.inf
        inverse = None if curvature is None else _inverse(curvature + np.diag(ridge))
        for _ in range(_MOST_STEPS):
            chance = _sigmoid(scores)
            gradient = (counts * (chance - labels)) @ design + ridge * model
            if inverse is None or gradient @ inverse @ gradient > previous / 10:
                inverse = _inverse(_curvature(design, counts, chance) + np.diag(ridge))
            step = inverse @ gradient
            previous = float(gradient @ step)
            if previous < _TOLERANCE:
                break
            change, length = design @ step, 1.0
            # Within one unit of score the curvature cannot change enough for a full step to overshoot.
            if (reach := np.abs(change).max()) > 1:
                now = objective(scores, model)
                while length * reach > 1 and objective(scores - length * change, model - length * step) > now:
                    length /= 2
            model, scores = model - length * step, scores - length * change
        return model


def _sigmoid(scores: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(scores / 2)


def _curvature(design: Floats, counts: Floats, chance: Floats) -> Floats:
    weighted = design * np.sqrt(counts * np.maximum(chance * (1 - chance), 1e-12))[:, None]
    return weighted.T @ weighted


def _inverse(hessian: Floats) -> Floats:
    """Equilibrated and slightly damped, since collinear columns in large units make a Hessian singular."""
    scale = np.outer(*[np.diag(hessian) ** -0.5] * 2)
    return np.linalg.inv(hessian * scale + 1e-12 * np.eye(len(scale))) * scale
