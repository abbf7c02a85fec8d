"""Assemble a region, leaving out every row that its bounds already decide."""

import math
from collections.abc import Iterable

import numpy as np

from kdrra_opt.core.region import Region
from kdrra_opt.core.validation import Floats

# A linear expression: the coefficient of each variable, with the constant under ONE.
Terms = dict[int, float]
ONE = -1
TOLERANCE = 1e-9
_STEP_TOLERANCE = 1e-6


def combined(parts: Iterable[tuple[float, Terms]]) -> Terms:
    """The sum of the expressions, each times its factor."""
    total: Terms = {}
    for factor, terms in parts:
        for variable, coefficient in terms.items():
            total[variable] = total.get(variable, 0.0) + factor * coefficient
    return total


class RegionBuilder:
    """Starts with every feature fixed at ``point``."""

    def __init__(self, point: Floats, euclidean: bool) -> None:
        self.dimension, self.euclidean = len(point), euclidean
        self.origin: list[float] = point.tolist()
        self.lower, self.upper, self.anchor = self.origin.copy(), self.origin.copy(), self.origin.copy()
        self.step = [0.0] * self.dimension
        self.up, self.down = [1.0] * self.dimension, [1.0] * self.dimension
        self._rows: list[tuple[Terms, float, float]] = []
        self._indicators: dict[tuple[int, float, float], Terms] = {}

    def helper(self, upper: float, *, binary: bool = False, origin: float = 0.0, cost: float = 0.0) -> int:
        fields = (self.origin, self.lower, self.upper, self.step, self.anchor, self.up, self.down)
        for field, value in zip(fields, (origin, 0.0, upper, float(binary), 0.0, cost, 0.0), strict=True):
            field.append(value)
        return len(self.origin) - 1

    def free(self, variable: int, low: float, high: float, step: float, anchor: float) -> None:
        self.step[variable], self.anchor[variable] = step, anchor
        low, high = self._on_steps(variable, low, high)
        if low > high:
            self.forbid()
        else:
            self.lower[variable], self.upper[variable] = low, high
        if low >= high:
            self.step[variable] = 0.0

    def forbid(self) -> None:
        """Make the region empty, in a form that every solver reads."""
        self._rows.append(({self.helper(1.0): 1.0}, 2.0, math.inf))

    def row(self, terms: Terms, low: float = -math.inf, high: float = math.inf) -> None:
        moving, constant = self._moving(terms)
        size = max(map(abs, moving.values() or terms.values()), default=0.0) or 1.0
        least, most = self._span(moving, constant)
        slack = TOLERANCE * size
        if least > high + slack or most < low - slack:
            self.forbid()
        elif least < low - slack or most > high + slack:
            scaled = {variable: coefficient / size for variable, coefficient in moving.items()}
            self._rows.append((scaled, (low - constant) / size, (high - constant) / size))

    def span(self, terms: Terms) -> tuple[float, float]:
        """The least and greatest value of an expression within the bounds."""
        return self._span(*self._moving(terms))

    def confine(self, variable: int, low: float, high: float, unless: Terms) -> None:
        """Keep a variable in ``[low, high]`` when the whole-valued expression ``unless`` is 0."""
        low, high = self._reachable(variable, low, high)
        if low > high:
            self.row(unless, 1.0)
            return
        if low > self.lower[variable]:
            self.row(combined([(1.0, {variable: 1.0}), (low - self.lower[variable], unless)]), low=low)
        if high < self.upper[variable]:
            self.row(combined([(1.0, {variable: 1.0}), (high - self.upper[variable], unless)]), high=high)

    def within(self, variable: int, low: float, high: float) -> Terms:
        """An expression, 0 or 1, that can be 1 exactly when the variable lies in ``[low, high]``."""
        low, high = self._reachable(variable, low, high)
        lower, upper, step = self.lower[variable], self.upper[variable], self.step[variable]
        if low > high or (low <= lower and upper <= high):
            return {ONE: float(low <= high)}
        if upper - lower < 1.5 * step:  # two values: the variable is its own indicator
            other = upper if low <= lower else lower
            return {variable: 1 / (low - other), ONE: -other / (low - other)}
        if (key := (variable, low, high)) not in self._indicators:
            flag = self.helper(1.0, binary=True, origin=float(low <= self.origin[variable] <= high))
            self.confine(variable, low, high, {ONE: 1.0, flag: -1.0})
            self._indicators[key] = {flag: 1.0}
        return self._indicators[key]

    def region(self) -> Region:
        rows = np.zeros((len(self._rows), len(self.origin)))
        for row, (terms, _, _) in zip(rows, self._rows, strict=True):
            row[list(terms)] = list(terms.values())
        fields = (self.origin, self.lower, self.upper, self.step, self.anchor, self.up, self.down)
        origin, lower, upper, step, anchor, up, down = np.array(fields)
        low, high = (np.array([row[side] for row in self._rows], dtype=float) for side in (1, 2))
        return Region(
            self.dimension, origin, lower, upper, step, anchor, rows, low, high, up, down, self.euclidean
        )

    def _span(self, moving: Terms, constant: float) -> tuple[float, float]:
        least = most = constant
        for j, size in moving.items():
            least += size * (self.lower[j] if size > 0 else self.upper[j])
            most += size * (self.upper[j] if size > 0 else self.lower[j])
        return least, most

    def _moving(self, terms: Terms) -> tuple[Terms, float]:
        moving, constant = {}, 0.0
        for variable, coefficient in terms.items():
            if variable == ONE:
                constant += coefficient
            elif self.lower[variable] == self.upper[variable]:
                constant += coefficient * self.lower[variable]
            elif coefficient:
                moving[variable] = coefficient
        return moving, constant

    def _reachable(self, variable: int, low: float, high: float) -> tuple[float, float]:
        lower, upper = self.lower[variable], self.upper[variable]
        low, high = self._on_steps(variable, max(low, lower), min(high, upper))
        if high < low <= high + TOLERANCE and not self.step[variable]:
            low = high = min(low, upper)
        return low, high

    def _on_steps(self, variable: int, low: float, high: float) -> tuple[float, float]:
        step, anchor = self.step[variable], self.anchor[variable]
        if not step:
            return low, high
        first = math.ceil((low - anchor) / step - _STEP_TOLERANCE)
        last = math.floor((high - anchor) / step + _STEP_TOLERANCE)
        return anchor + first * step, anchor + last * step
