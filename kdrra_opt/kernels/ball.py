"""The kernel data that every formulation shares: one MMD ball for each shift."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import MAX_ATOMS, Floats, as_matrix, as_number, check_limit
from kdrra_opt.kernels.kernel import Kernel

LEAST_RADIUS = 1e-6  # a smaller positive radius is raised to this: its square would drown in rounding


class Shift(NamedTuple):
    """Future models as rows: the ``samples`` form the centre, and ``synthetic`` ones only receive mass."""

    samples: Any
    synthetic: Any = ()
    radius: float = 0.1


@dataclass(frozen=True, eq=False)
class MMDBall:
    """The distributions on ``atoms`` within MMD ``radius`` of equal weights on the first ``n_samples``.

    ``gram`` is kept as data, so ``replace(ball, atoms=...)`` can swap in other descriptions of the same
    models, such as their linearisations, without moving the ball.
    """

    atoms: Floats
    n_samples: int
    radius: float
    kernel: Kernel
    gram: Floats

    @property
    def samples(self) -> Floats:
        return self.atoms[: self.n_samples]

    @property
    def synthetic(self) -> Floats:
        return self.atoms[self.n_samples :]

    @cached_property
    def center(self) -> Floats:
        return (np.arange(len(self.atoms)) < self.n_samples) / self.n_samples

    @cached_property
    def gram_factor(self) -> Floats:
        """R with R'R = gram and one row for each unit of rank; triangular up to the order of its columns."""
        from scipy.linalg.lapack import dpstrf

        factor, pivots, rank, _ = dpstrf(self.gram)
        return np.ascontiguousarray(np.triu(factor[:rank])[:, np.argsort(pivots)])

    def distance(self, weights: Floats) -> float:
        """The MMD from the centre to the distribution with these weights on the atoms."""
        away = weights - self.center
        return float(np.sqrt(max(float(away @ self.gram @ away), 0.0)))

    def with_radius(self, radius: float) -> "MMDBall":
        return replace(self, radius=_as_radius(radius, "radius"))


def _as_radius(value: Any, field: str) -> float:
    radius = as_number(value, field, least=0)
    return max(radius, LEAST_RADIUS) if radius else 0.0


def build_balls(shifts: Sequence[Shift], kernel: Kernel, width: int | None = None) -> tuple[MMDBall, ...]:
    """Validate the shifts and give each its ball. One bandwidth serves them all."""
    if not shifts:
        raise InputError("shifts is empty, but needs at least one shift")
    parts = []
    for index, shift in enumerate(shifts):
        samples = as_matrix(shift.samples, f"shifts[{index}].samples", width)
        width = samples.shape[1]
        synthetic = as_matrix(shift.synthetic, f"shifts[{index}].synthetic", width, allow_empty=True)
        radius = _as_radius(shift.radius, f"shifts[{index}].radius")
        parts.append((np.vstack([samples, synthetic]), len(samples), radius))
    check_limit(
        "atoms (samples and synthetic, over all shifts)", sum(len(part[0]) for part in parts), MAX_ATOMS
    )
    if kernel.transform is not None:
        as_matrix(kernel.transform, "kernel.transform", width)
    kernel = kernel.fitted(np.vstack([part[0] for part in parts]))
    return tuple(
        MMDBall(atoms, count, radius, kernel, kernel(atoms, atoms)) for atoms, count, radius in parts
    )
