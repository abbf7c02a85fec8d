"""Kernels on model parameters. Each is 1 on the diagonal and lies between 0 and 1."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.core.validation import Floats, as_matrix, as_number

_MEDIAN_RULE_ATOMS = 1000


def _matern(scaled: Floats) -> Floats:
    reach = np.sqrt(3 * scaled)
    return (1 + reach) * np.exp(-reach)


def _matern52(scaled: Floats) -> Floats:
    reach = np.sqrt(5 * scaled)
    return (1 + reach + reach**2 / 3) * np.exp(-reach)


# Each takes gamma times the distance: l1 for the Laplacian, squared l2 for the others.
PROFILES: dict[str, Callable[[Floats], Floats]] = {
    "rbf": lambda scaled: np.exp(-scaled),
    "laplacian": lambda scaled: np.exp(-scaled),
    "matern": _matern,
    "matern52": _matern52,
    "imq": lambda scaled: 1 / np.sqrt(1 + scaled),
}


@dataclass(frozen=True, eq=False)
class Kernel:
    """A kernel by name. Without ``gamma``, :meth:`fitted` sets it by the median rule.

    With a ``transform`` T the kernel compares ``T @ model`` instead of the models themselves: their scores
    on reference rows, say, which do not depend on the features' units.
    """

    name: str = "rbf"
    gamma: float | None = None
    transform: Floats | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.name not in PROFILES:
            raise unknown_name("kernel.name", self.name, PROFILES)
        if self.gamma is not None:
            as_number(self.gamma, "kernel.gamma", above=0)
        if self.transform is not None:
            object.__setattr__(self, "transform", as_matrix(self.transform, "kernel.transform"))

    def __call__(self, left: Floats, right: Floats) -> Floats:
        if self.gamma is None:
            raise InputError("kernel.gamma is not set: give it, or call fitted(atoms) for the median rule")
        return PROFILES[self.name](self.gamma * self._distances(left, right))

    def fitted(self, atoms: Floats) -> "Kernel":
        """This kernel, with a missing gamma set to one over the median distance between distinct atoms."""
        if self.gamma is not None:
            return self
        distinct = np.unique(atoms, axis=0)
        distinct = distinct[:: 1 + (len(distinct) - 1) // _MEDIAN_RULE_ATOMS]
        distances = self._distances(distinct, distinct)
        apart = distances[distances > 0]
        return replace(self, gamma=1 / float(np.median(apart)) if apart.size else 1.0)

    def mmd(self, left: Floats, right: Floats) -> float:
        """The maximum mean discrepancy between two sets of models, each with equal weights."""
        squared = self(left, left).mean() - 2 * self(left, right).mean() + self(right, right).mean()
        return float(np.sqrt(max(squared, 0.0)))

    def _distances(self, left: Floats, right: Floats) -> Floats:
        if self.transform is not None:
            left, right = left @ self.transform.T, right @ self.transform.T
        distances = np.empty((len(left), len(right)))
        # Differences, not inner products: cancellation on near-duplicates makes a Gram matrix indefinite.
        for row, model in zip(distances, left, strict=True):
            apart = right - model
            row[:] = np.abs(apart).sum(axis=1) if self.name == "laplacian" else np.vecdot(apart, apart)
        return distances
