"""One applicant's allowed actions and their cost, in the form that every method reads."""

import math
from typing import NamedTuple

import numpy as np

from kdrra_opt.core.validation import Floats

ROW_TOLERANCE = 1e-7


class Region(NamedTuple):
    """Variables ``v``: the action's ``dimension`` features, then any helpers that rules need.

    Allowed are the ``v`` with ``lower <= v <= upper``, ``row_lower <= rows @ v <= row_upper`` and,
    where ``step > 0``, ``v = anchor + step * (an integer)``. Bounds are finite; row bounds need not be.
    ``origin`` is ``v`` when nothing changes, and may itself be disallowed. The cost is the l1 or l2 norm
    of the moves from ``origin``, weighted by ``up`` for a rise and ``down`` for a fall.

    Arrays are C-contiguous float64, so that compiled code takes the tuple as it is.
    """

    dimension: int
    origin: Floats
    lower: Floats
    upper: Floats
    step: Floats
    anchor: Floats
    rows: Floats
    row_lower: Floats
    row_upper: Floats
    up: Floats
    down: Floats
    euclidean: bool

    @property
    def discrete(self) -> bool:
        return bool(np.count_nonzero(self.step))

    def cost(self, values: Floats) -> float:
        move = values - self.origin
        weighted = np.maximum(move * self.up, -move * self.down)
        return math.sqrt(weighted @ weighted) if self.euclidean else float(weighted.sum())

    def snap(self, values: Floats, tolerance: float = 0.0) -> Floats:
        """Remove a solver's noise: undo moves below ``tolerance``, clip to the bounds, round to the steps."""
        if tolerance:
            values = np.where(np.abs(values - self.origin) <= tolerance, self.origin, values)
        if self.discrete:
            values = self._nearest_steps(values)
        return np.minimum(np.maximum(values, self.lower), self.upper)

    def violation(self, values: Floats) -> str | None:
        """Why ``values`` is not allowed, or None. Bounds must hold exactly; rows and steps to rounding."""
        inside = (self.lower <= values) & (values <= self.upper)
        if np.count_nonzero(inside) < len(values):
            return f"variable {inside.argmin()} is outside its bounds"
        if self.discrete:
            off = np.abs(values - self._nearest_steps(values)) > 1e-9 * self.step + 1e-14 * np.abs(values)
            if off.any():
                return f"variable {off.argmax()} is not on a whole step"
        if len(self.rows):
            level = self.rows @ values
            slack = ROW_TOLERANCE * (1 + np.abs(self.rows) @ np.abs(values))
            broken = (level < self.row_lower - slack) | (level > self.row_upper + slack)
            if broken.any():
                return f"linear rule {broken.argmax()} is broken"
        return None

    def score_range(self, models: Floats) -> tuple[Floats, Floats]:
        """Least and greatest score within the bounds, for linear models along the last axis."""
        weights, intercept = models[..., :-1], models[..., -1]
        at_lower, at_upper = weights * self.lower[: self.dimension], weights * self.upper[: self.dimension]
        least, greatest = np.minimum(at_lower, at_upper), np.maximum(at_lower, at_upper)
        return least.sum(axis=-1) + intercept, greatest.sum(axis=-1) + intercept

    def _nearest_steps(self, values: Floats) -> Floats:
        stepped = self.step > 0
        count = np.round((values - self.anchor) / np.where(stepped, self.step, 1.0))
        return np.where(stepped, self.anchor + count * self.step, values)
