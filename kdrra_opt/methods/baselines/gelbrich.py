"""The worst chance of rejection over a Gelbrich ball of moments (Nguyen, Bui and Nguyen, 2023)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from kdrra_opt.core.validation import Floats

_LEAST_SPREAD = 1e-12  # identical models have none, and then any positive score is infinitely safe


class Tail(NamedTuple):
    """How a safety level z bounds the chance of rejection: the bound, its derivative and its inverse."""

    risk: Callable[[float], float]
    slope: Callable[[float], float]
    level: Callable[[float], float]


CANTELLI = Tail(
    lambda z: 1 / (1 + z * z), lambda z: -2 * z / (1 + z * z) ** 2, lambda p: math.sqrt(1 / p - 1)
)
GAUSSIAN = Tail(
    lambda z: ndtr(-z), lambda z: -math.exp(-z * z / 2) / math.sqrt(2 * math.pi), lambda p: -ndtri(p)
)


class Component(NamedTuple):
    """A share ``weight`` of future models, with moments within ``radius`` of ``mean`` and ``root' root``.

    With a = mean'x, B = ||root x|| and C = radius ||x||, where x ends in a 1, the safety level is the z
    that solves ``a = z B + sqrt(1 + z^2) C``. So "level at least z" is a second-order cone constraint.
    """

    weight: float
    mean: Floats
    root: Floats
    radius: float

    def level(self, x: Floats) -> float:
        """The safety level at a point where a > C."""
        a, b, c = self._terms(np.append(x, 1.0))
        return (a * a - c * c) / (a * b + c * math.sqrt(a * a + b * b - c * c))

    def level_gradient(self, x: Floats) -> Floats:
        """By implicit differentiation of the equation that defines the level."""
        z, point = self.level(x), np.append(x, 1.0)
        _, b, c = self._terms(point)
        stretch = math.hypot(1, z)
        pull = z * self.root.T @ (self.root @ point) / b + stretch * c * point / (point @ point)
        return (self.mean - pull)[:-1] / (b + c * z / stretch)

    def _terms(self, point: Floats) -> tuple[float, float, float]:
        spread = max(float(np.linalg.norm(self.root @ point)), _LEAST_SPREAD)
        return float(self.mean @ point), spread, self.radius * float(np.linalg.norm(point))


def fit_components(samples: Floats, count: int, radius: float, seed: int) -> list[Component]:
    """The moments of ``samples``, which are (models, rivals, width), or of each part of a Gaussian mixture.

    Every rival gets a component of its own, so the weighted risk is a union bound over the rivals.
    """
    memberships = np.ones((len(samples), 1))
    if count > 1:
        from sklearn.mixture import GaussianMixture
        from sklearn.preprocessing import StandardScaler

        standard = StandardScaler().fit_transform(samples.reshape(len(samples), -1))
        memberships = GaussianMixture(count, random_state=seed % 2**32).fit(standard).predict_proba(standard)
    components = []
    for shares in memberships.T[memberships.sum(axis=0) > 0]:
        for models in samples.swapaxes(0, 1):
            mean = np.average(models, axis=0, weights=shares)
            # Factoring the samples, not their covariance, needs no cut-off for nearly singular directions.
            deviations = (models - mean) * np.sqrt(shares / max(shares.sum() - 1, 1))[:, None]
            components.append(Component(shares.mean(), mean, np.linalg.qr(deviations).R, radius))
    return components
