"""Rules that tie columns together."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Bools, Floats, as_number
from kdrra_opt.rules.builder import ONE, TOLERANCE, RegionBuilder, Terms, combined
from kdrra_opt.rules.features import Feature
from kdrra_opt.rules.levels import Levels
from kdrra_opt.rules.numbers import Number
from kdrra_opt.rules.schema import as_choice, as_table

Finder = Callable[[str], tuple[int, Feature]]

_STRICT_GAP = 1e-5  # how far a real must stay from a threshold to be beyond it, as a share of its range
_INSIDE = 1e-11  # how far within an inequality a corrected answer lies, so that rounding cannot undo it
_UNMOVED = {"up": (-math.inf, 0.0), "down": (0.0, math.inf), "any": (0.0, 0.0), "none": (0.0, 0.0)}


@dataclass(frozen=True)
class Test:
    """Whether a column's new position, or its change, is in ``[low, high]`` and among ``levels``."""

    place: int
    feature: Feature
    low: float = -math.inf
    high: float = math.inf
    relative: bool = False
    negated: bool = False
    levels: tuple[int, ...] | None = None

    def passes(self, before: Floats, after: Floats) -> Bools:
        """A missing value has a change of 0, and is in no range."""
        amount = self.feature.positions(after)
        if self.relative:
            amount = np.nan_to_num(amount - self.feature.positions(before))
        inside = (self.low - self.feature.slack <= amount) & (amount <= self.high + self.feature.slack)
        if self.levels is not None:
            inside &= np.isin(after, self.levels)
        return inside != self.negated

    def opposite(self) -> "Test":
        return replace(self, negated=not self.negated)

    def indicator(self, builder: RegionBuilder) -> Terms:
        """An expression, 0 or 1, that can be 1 exactly when the test passes."""
        feature, j = self.feature, self.feature.column.start
        if feature.missing(builder):
            return {ONE: float(self.passes(np.full(1, np.nan), np.full(1, np.nan))[0])}
        if isinstance(feature, Levels):
            every = np.arange(len(feature.ladder), dtype=float)
            passing = self.passes(np.full_like(every, feature.own(builder)), every)
            if (np.array(builder.upper[j : j + len(every)])[~passing] == 0).all():
                return {ONE: 1.0}
            return dict.fromkeys((j + np.flatnonzero(passing)).tolist(), 1.0)
        return combined((1.0, builder.within(j, *interval)) for interval in self._intervals(builder))

    def require(self, builder: RegionBuilder, unless: Terms) -> None:
        """Make the test pass when the whole-valued expression ``unless`` is 0."""
        plain = not isinstance(self.feature, Levels) and not self.feature.missing(builder)
        if plain and len(intervals := self._intervals(builder)) == 1:
            builder.confine(self.feature.column.start, *intervals[0], unless)
        else:
            builder.row(combined([(1.0, self.indicator(builder)), (1.0, unless)]), low=1.0)

    def _intervals(self, builder: RegionBuilder) -> list[tuple[float, float]]:
        column = self.feature.column
        own, step = builder.origin[column.start], builder.step[column.start]
        low, high = (
            own + end / column.scale if self.relative else column.place(end) for end in (self.low, self.high)
        )
        if not self.negated:
            return [(low, high)]
        gap = 1e-3 * step if step else _STRICT_GAP
        # Standing still stays allowed, however near the threshold the applicant is.
        below = max(low - gap, own) if own < low - TOLERANCE else low - gap
        above = min(high + gap, own) if own > high + TOLERANCE else high + gap
        return [(-math.inf, below)] * (low > -math.inf) + [(above, math.inf)] * (high < math.inf)


class IfThen:
    def __init__(self, entries: dict[str, Any], where: str, find: Finder) -> None:
        as_table(entries, where, ("name", "if", "then"))
        self.premises = _read_tests(entries.get("if", {}), f"{where}.if", find)
        self.conclusions = _read_tests(entries.get("then", {}), f"{where}.then", find)
        if not self.conclusions:
            raise InputError(f"{where} needs either terms, or if and then")

    def add_to(self, builder: RegionBuilder) -> None:
        escape = combined((1.0, test.opposite().indicator(builder)) for test in self.premises)
        if builder.span(escape)[0] < 0.5:
            for test in self.conclusions:
                test.require(builder, escape)

    def broken(self, before: Floats, after: Floats, tolerance: float) -> Bools:
        def all_pass(tests: list[Test]) -> Any:
            return np.all(
                [test.passes(before[:, test.place], after[:, test.place]) for test in tests], axis=0
            )

        return all_pass(self.premises) & ~all_pass(self.conclusions)


class Linear:
    def __init__(self, entries: dict[str, Any], where: str, find: Finder) -> None:
        as_table(entries, where, ("name", "terms", "of", "min", "max", "equals"))
        self.relative = (
            as_choice(entries.get("of", "values"), f"{where}.of", ("values", "changes")) == "changes"
        )
        self.terms = [
            (*find(name), as_number(factor, f"{where}.terms.{name}"))
            for name, factor in as_table(entries["terms"], f"{where}.terms").items()
        ]
        for _, feature, _ in self.terms:
            if isinstance(feature, Levels):
                feature.require_order(f"{where}.terms")
        ends = {
            key: as_number(entries[key], f"{where}.{key}")
            for key in ("min", "max", "equals")
            if key in entries
        }
        self.low = ends.get("min", ends.get("equals", -math.inf))
        self.high = ends.get("max", ends.get("equals", math.inf))
        if not self.terms or not ends or ("equals" in ends and len(ends) > 1) or self.low > self.high:
            raise InputError(f"{where} needs terms, and either equals, or a min or max with min <= max")

    def add_to(self, builder: RegionBuilder) -> None:
        present = [(factor, feature) for _, feature, factor in self.terms if not feature.missing(builder)]
        if self.relative or len(present) == len(self.terms):
            total = combined((factor, feature.terms(builder, self.relative)) for factor, feature in present)
            builder.row(total, self.low, self.high)

    def broken(self, before: Floats, after: Floats, tolerance: float) -> Bools:
        slack = sum(
            abs(factor) * (feature.seen.noise + tolerance * feature.column.scale)
            for _, feature, factor in self.terms
        )
        total = self._total(before, after)
        return (total < self.low - slack) | (total > self.high + slack)

    def correct(self, before: Floats, after: Floats) -> None:
        """Remove a solver's tolerance from this link, by the least shift of the reals that move anyway."""
        shares = np.zeros_like(after)
        for place, feature, factor in self.terms:
            if feature.kind == "real" and isinstance(feature, Number) and not feature.step:
                (low, high), value = feature.limits(before[:, place]), after[:, place]
                loose = (
                    (low + feature.slack < value)
                    & (value < high - feature.slack)
                    & (value != before[:, place])
                )
                shares[:, place] = loose * factor * feature.column.scale**2
        reach = sum(factor * shares[:, place] for place, _, factor in self.terms)
        inside = np.minimum(_INSIDE * np.sqrt(reach), (self.high - self.low) / 2)
        total = self._total(before, after)
        gap = np.nan_to_num(total.clip(self.low + inside, self.high - inside) - total)
        after += shares * (gap / np.where(reach, reach, 1.0))[:, None]

    def _total(self, before: Floats, after: Floats) -> Floats:
        total = np.zeros(len(before))
        for place, feature, factor in self.terms:
            amount = feature.positions(after[:, place])
            if self.relative:
                amount = np.nan_to_num(amount - feature.positions(before[:, place]))
            total += factor * amount
        return total


def read_link(entries: dict[str, Any], where: str, find: Finder) -> Linear | IfThen:
    return (Linear if "terms" in entries else IfThen)(entries, where, find)


def linked_columns(entries: dict[str, Any]) -> set[str]:
    return {
        name for key in ("terms", "if", "then") for name in as_table(entries.get(key, {}), f"a link's {key}")
    }


def _read_tests(conditions: Any, where: str, find: Finder) -> list[Test]:
    tests = []
    for name, condition in as_table(conditions, where).items():
        keys = ("is", "min", "max", "min_change", "max_change", "moves")
        given = as_table(
            condition if isinstance(condition, Mapping) else {"is": condition}, f"{where}.{name}", keys
        )
        tests += [
            _read_test(Test(*find(name)), key, value, f"{where}.{name}.{key}") for key, value in given.items()
        ]
    return tests


def _read_test(test: Test, key: str, value: Any, where: str) -> Test:
    feature = test.feature
    if isinstance(feature, Levels):
        if key == "is":
            levels = value if isinstance(value, list | tuple | set) else [value]
            return replace(test, levels=tuple(map(feature.index, levels)))
        if key != "moves" or value in ("up", "down"):
            feature.require_order(where)
    if key == "moves":
        low, high = _UNMOVED[as_choice(value, where, tuple(_UNMOVED))]
        return replace(test, low=low, high=high, relative=True, negated=value != "none")
    relative = key.endswith("_change")
    end = as_number(value, where) if relative else feature.position(value, where)
    low, high = -math.inf if key.startswith("max") else end, math.inf if key.startswith("min") else end
    return replace(test, low=low, high=high, relative=relative)
