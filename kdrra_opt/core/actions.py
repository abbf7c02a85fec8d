"""Action sets: what gives each applicant a region."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.core.region import Region
from kdrra_opt.core.validation import MAX_FEATURES, Floats, as_count, as_vector, check_limit

COSTS = ("l1", "l2")


class ActionSet(Protocol):
    """Anything picklable that can say what an applicant may do."""

    @property
    def dimension(self) -> int:
        """The number of features."""

    def region(self, point: Floats, index: int) -> Region:
        """The region of the applicant who stands at ``point`` and is row ``index`` of the batch."""


class Box:
    """The same bounds for everyone, a weighted norm as cost, and whole numbers in the ``integer`` columns."""

    def __init__(
        self, lower: Any, upper: Any, cost: str = "l1", weights: Any = None, integer: Sequence[int] = ()
    ) -> None:
        self.lower = as_vector(lower, "lower")
        self.dimension = size = len(self.lower)
        check_limit("features", size, MAX_FEATURES)
        self.upper = as_vector(upper, "upper", size)
        if (self.lower > self.upper).any():
            j = (self.lower > self.upper).argmax()
            raise InputError(f"lower[{j}] = {self.lower[j]:g} is above upper[{j}] = {self.upper[j]:g}")
        if cost not in COSTS:
            raise unknown_name("cost", cost, COSTS)
        self.cost = cost
        self.weights = np.ones(size) if weights is None else as_vector(weights, "weights", size)
        if (self.weights <= 0).any():
            raise InputError(f"weights[{(self.weights <= 0).argmax()}] must be above 0")
        self.integer = sorted({as_count(j, "each entry of integer", least=0) for j in integer})
        if self.integer and self.integer[-1] >= size:
            raise InputError(f"integer names column {self.integer[-1]}, but the last is {size - 1}")
        step = np.zeros(size)
        step[self.integer] = 1.0
        no_rows = np.empty((0, size)), np.empty(0), np.empty(0)
        self._shared = (self.lower, self.upper, step, np.zeros(size), *no_rows, self.weights, self.weights)

    def region(self, point: Floats, index: int) -> Region:
        return Region(self.dimension, point, *self._shared, self.cost == "l2")
