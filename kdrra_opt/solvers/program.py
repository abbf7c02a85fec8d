"""A model as arrays: what every back end reads."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kdrra_opt.core.validation import Bools, Floats, Ints
from kdrra_opt.solvers.backend import Capability

_EIGENVALUE_NOISE = 1e-12
_PLAIN_UNITS = 100


class Cone(NamedTuple):
    """With ``u = scales * v[columns]``: ``norm(u[1:]) <= u[0]``."""

    columns: Ints
    scales: Floats


@dataclass(frozen=True, eq=False)
class Quadratic:
    """With ``u = v[columns]``: ``u' matrix u + linear' u <= upper``. The matrix is symmetric."""

    columns: Ints
    matrix: Floats
    linear: Floats
    upper: float

    @cached_property
    def factor(self) -> Floats | None:
        """F with F'F = matrix, or None if the row is not convex."""
        eigenvalues, vectors = np.linalg.eigh(self.matrix)
        noise = _EIGENVALUE_NOISE * np.abs(eigenvalues).max()
        kept = eigenvalues > noise / 1000
        return None if eigenvalues[0] < -noise else (vectors[:, kept] * np.sqrt(eigenvalues[kept])).T

    def as_cone(self) -> tuple[Floats, Floats]:
        """``(A, b)`` such that a convex row holds exactly when ``A u + b`` is in the cone, axis first."""
        F = self.factor
        assert F is not None
        shift = F @ self.linear / (2 * np.vecdot(F, F))
        completes = np.abs(2 * shift @ F - self.linear).max() <= _EIGENVALUE_NOISE * np.abs(self.linear).max()
        if completes and (squared_radius := self.upper + shift @ shift) >= 0:
            # An ellipsoid. This form stays accurate when it is small.
            return np.vstack([np.zeros_like(self.linear), F]), np.r_[np.sqrt(squared_radius), shift]
        # |Fu|^2 <= r exactly when |(r - 1, 2Fu)| <= r + 1, where r = upper - linear'u.
        constant = np.r_[self.upper + 1, self.upper - 1, np.zeros(len(F))]
        return np.vstack([-self.linear, -self.linear, 2 * F]), constant


@dataclass(frozen=True, eq=False)
class Program:
    """Minimise ``objective @ v + offset`` within the bounds, linear rows, cones and quadratic rows.

    ``indicators`` maps a big-M row to the binary column that lifts it: the row without that column must
    hold when the binary is 0. ``start`` holds the model's current values, and NaN where it has none.
    """

    objective: Floats
    offset: float
    lower: Floats
    upper: Floats
    integer: Bools
    start: Floats
    rows: sparse.csr_array
    row_lower: Floats
    row_upper: Floats
    cones: list[Cone] = field(default_factory=list)
    quadratics: list[Quadratic] = field(default_factory=list)
    indicators: dict[int, int] = field(default_factory=dict)

    @property
    def needs(self) -> Capability:
        needs = Capability.LINEAR
        for capability, present in (
            (Capability.INTEGER, self.integer.any()),
            (Capability.CONE, self.cones or self.quadratics),
            (Capability.INDICATOR, self.indicators),
            (Capability.NONCONVEX, any(row.factor is None for row in self.quadratics)),
        ):
            if present:
                needs |= capability
        return needs

    @property
    def sizes(self) -> dict[str, int]:
        return {
            "variables": len(self.lower),
            "integers": int(self.integer.sum()),
            "rows": len(self.row_lower),
            "cones": len(self.cones) + len(self.quadratics),
            "nonzeros": int(self.rows.nnz + sum(np.count_nonzero(row.matrix) for row in self.quadratics)),
        }

    def relaxed(self) -> "Program":
        """The continuous relaxation, with indicators as their big-M rows."""
        return replace(self, integer=np.zeros_like(self.integer), indicators={})

    def with_integers_fixed(self) -> "Program":
        """The continuous program that is left when each integer keeps its ``start`` value."""
        lower, upper = (np.where(self.integer, self.start.round(), side) for side in (self.lower, self.upper))
        return replace(self.relaxed(), lower=lower, upper=upper)

    def column_units(self) -> Floats:
        """A natural unit for each variable: 1, unless its range and its coefficients agree on another.

        Solvers' tolerances are absolute, so a variable in the millions with coefficients in the millionths
        can end at a false optimum.
        """
        units, span, columns = np.ones(len(self.lower)), self.upper - self.lower, abs(self.rows).tocsc()
        plain = self.integer | ~np.isfinite(span) | (span <= 0) | (np.diff(columns.indptr) == 0)
        for curved in [cone.columns for cone in self.cones] + [row.columns for row in self.quadratics]:
            plain[curved] = True
        for j in np.flatnonzero(~plain & ((span > _PLAIN_UNITS) | (span < 1 / _PLAIN_UNITS))):
            typical = np.median(columns.data[columns.indptr[j] : columns.indptr[j + 1]])
            units[j] = np.clip(1 / typical, min(span[j], 1), max(span[j], 1))
        return np.exp2(np.log2(units).round())  # powers of two change no digits

    def in_units(self, units: Floats) -> "Program":
        """The same program in the variables ``v / units``."""
        return replace(
            self,
            objective=self.objective * units,
            rows=self.rows @ sparse.diags_array(units),
            **{name: getattr(self, name) / units for name in ("lower", "upper", "start")},
        )

    def row(self, index: int) -> tuple[list[int], list[float]]:
        """The columns and coefficients of a linear row, without the binary if it is an indicator."""
        span = slice(*self.rows.indptr[index : index + 2])
        columns, coefficients = self.rows.indices[span], self.rows.data[span]
        kept = columns != self.indicators.get(index, -1)
        return columns[kept].tolist(), coefficients[kept].tolist()

    def affine_cones(self) -> Iterator[tuple[sparse.csr_array, Floats]]:
        """Each cone and convex quadratic row as ``(A, b)``: ``A v + b`` is in the cone, axis first."""
        for cone in self.cones:
            yield self._spread(sparse.diags_array(cone.scales), cone.columns), np.zeros(len(cone.columns))
        for row in self.quadratics:
            matrix, constant = row.as_cone()
            yield self._spread(matrix, row.columns), constant

    def violation(self, values: Floats) -> float:
        """The largest excess of any constraint over the size of its terms, taking cones by the true norm."""
        level = self.rows @ values
        size = 1 + abs(self.rows) @ np.abs(values)
        excess = [
            *(np.maximum(self.row_lower - level, level - self.row_upper) / size),
            *(np.maximum(self.lower - values, values - self.upper) / (1 + np.abs(values))),
        ]
        for cone in self.cones:
            u = cone.scales * values[cone.columns]
            excess.append((np.linalg.norm(u[1:]) - u[0]) / (1 + abs(u[0])))
        for row in self.quadratics:
            u = values[row.columns]
            square, linear = u @ row.matrix @ u, row.linear @ u
            excess.append((square + linear - row.upper) / (1 + abs(square) + abs(linear)))
        return float(np.max(excess, initial=0.0))

    def _spread(self, matrix: Floats, columns: Ints) -> sparse.csr_array:
        entries = sparse.coo_array(matrix)
        shape = (entries.shape[0], len(self.lower))
        return sparse.csr_array((entries.data, (entries.row, columns[entries.col])), shape=shape)
