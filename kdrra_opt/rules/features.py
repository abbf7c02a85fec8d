"""One column's rules, with its defaults filled in from the data."""

import math
from collections.abc import Collection
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from kdrra_opt.classifiers.encoding import Column, find_level
from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Floats, as_number
from kdrra_opt.rules.builder import ONE, TOLERANCE, RegionBuilder, Terms
from kdrra_opt.rules.percentiles import add_piecewise_cost, percentile_knots
from kdrra_opt.rules.schema import KINDS, as_choice, as_list, as_table

_NOISE = 1e-7  # a move below this share of the range is a solver's rounding


class Seen:
    """What the data say about a column of numbers, or of the positions of levels."""

    def __init__(self, values: Floats) -> None:
        present = values[~np.isnan(values)]
        self.distinct, self.counts = np.unique(present if present.size else [0.0], return_counts=True)
        self.low, self.high = float(self.distinct[0]), float(self.distinct[-1])
        self.whole = bool(np.abs(self.distinct - self.distinct.round()).max() <= self.noise)
        # The deviation is not 0 for a mostly-zero column, as quantile ranges are. A flag's change counts 1.
        spread = present.std() if len(self.distinct) > 2 else self.high - self.low
        self.spread = float(spread or abs(self.low) or 1.0)

    @property
    def noise(self) -> float:
        """How far encoding and decoding can move a value."""
        return 1e-15 * max(abs(self.low), abs(self.high))

    @cached_property
    def knots(self) -> tuple[Floats, Floats]:
        return percentile_knots(self.distinct, self.counts)


class Feature:
    """The rules that numbers and levels share. They speak of *positions*: numbers as they are, or ranks."""

    kind: str

    def __init__(self, column: Column, seen: Seen, entries: dict[str, Any], percentile: bool) -> None:
        self.column, self.seen, self.entries, self.percentile = column, seen, entries, percentile
        self.where = where = f"features.{column.name}"
        self.frozen = entries.get("frozen", False)
        if not isinstance(self.frozen, bool | np.bool_):
            raise InputError(f"{where}.frozen must be true or false, not {self.frozen!r}")
        self.min = self.position(entries["min"], f"{where}.min") if "min" in entries else -math.inf
        self.max = self.position(entries["max"], f"{where}.max") if "max" in entries else math.inf
        if self.min > self.max:
            raise InputError(f"{where}: min {entries['min']!r} is above max {entries['max']!r}")
        self.direction = as_choice(
            entries.get("direction", "any"), f"{where}.direction", ("up", "down", "any")
        )
        self.max_move = self._number("max_move", math.inf, least=0)
        self.step = self._number("step", 0.0, above=0)
        weight = self._number("weight", self.default_weight, above=0)
        self.up, self.down = (self._number(key, weight, above=0) for key in ("weight_up", "weight_down"))

    @property
    def default_weight(self) -> float:
        return 1.0 if self.percentile or self.kind == "categorical" else 1 / self.seen.spread

    def position(self, value: Any, where: str) -> float:
        """The position that a rule means by ``value``."""
        return as_number(value, where)

    def positions(self, values: Floats) -> Floats:
        """The positions of the encoding's values."""
        return values

    def cost(self, before: Floats, after: Floats) -> Floats:
        start, end = self.positions(before), self.positions(after)
        if self.kind == "categorical":
            move = np.sign(end - start)
        elif self.percentile:
            move = np.interp(end, *self.seen.knots) - np.interp(start, *self.seen.knots)
        else:
            move = end - start
        return np.maximum(move * self.up, -move * self.down)

    def breaches(self, before: Floats, after: Floats) -> dict[str, Any]:
        """For each key of the rules, which of the moves break it."""
        start, end = self.positions(before), self.positions(after)
        move, slack = end - start, self.slack
        if self.frozen:
            return {"frozen": np.abs(move) > 0}
        return {
            "min": end < self.min,
            "max": end > self.max,
            "direction": move * {"up": -1, "down": 1, "any": 0}[self.direction] > 0,
            "max_move": np.abs(move) > self.max_move + slack,
            "step": self.off_step(start, end),
        }

    def off_step(self, before: Floats, after: Floats) -> Any:
        return np.abs(_on_grid(after, self.step, before) - after) > self.slack

    @property
    def single(self) -> bool:
        """Whether the table holds this column in single precision."""
        return str(self.column.dtype).lower() == "float32"

    @cached_property
    def slack(self) -> float:
        """Positions this close count as equal."""
        slack = TOLERANCE * self.column.scale + self.seen.noise * (2e8 if self.single else 1)
        return slack if self.kind == "real" else min(slack, 1e-3)

    def missing(self, builder: RegionBuilder) -> bool:
        return self.column.optional and builder.origin[self.column.start + self.column.width - 1] > 0.5

    def release(self, builder: RegionBuilder) -> None:
        """Give this column's variables their bounds, steps and costs."""
        raise NotImplementedError

    def terms(self, builder: RegionBuilder, relative: bool) -> Terms:
        """The new position, or its change, as an expression."""
        raise NotImplementedError

    def _number(self, key: str, default: float, **limits: float) -> float:
        return (
            as_number(self.entries[key], f"{self.where}.{key}", **limits) if key in self.entries else default
        )


class Number(Feature):
    def __init__(self, column: Column, seen: Seen, entries: dict[str, Any], percentile: bool) -> None:
        fractional_step = isinstance(entries.get("step"), Real) and entries["step"] % 1
        inferred = "integer" if seen.whole and not fractional_step else "real"
        self.kind = as_choice(entries.get("kind", inferred), f"features.{column.name}.kind", KINDS[:2])
        super().__init__(column, seen, entries, percentile)
        if self.kind == "integer" and fractional_step:
            raise InputError(f"{self.where}.step must be whole for an integer column, not {self.step:g}")
        if stray := entries.keys() & {"allowed", "levels"}:
            raise InputError(f'{self.where}.{min(stray)} needs kind = "categorical" or "ordinal"')

    def grid(self, own: Any) -> tuple[Any, Any]:
        """The step (0 for none) and a value on it, for applicants who have ``own``.

        A fraction in a column that only the data suggest is whole stays free to be one.
        """
        if self.kind == "real":
            return self.step, own
        nearest = (own + 0.5) // 1
        whole = (abs(own - nearest) <= self.slack) | ("kind" in self.entries)
        return self.step or 1.0 * whole, nearest * whole + own * (1 - whole)

    def off_step(self, before: Floats, after: Floats) -> Any:
        step, anchor = self.grid(before)
        return np.abs(_on_grid(after, step, anchor) - after) > self.slack

    def limits(self, own: Any) -> tuple[Any, Any]:
        """The least and greatest value open to applicants who have ``own``."""
        low = self.min if self.min > -math.inf else np.minimum(min(self.seen.low, self.max), own)
        high = self.max if self.max < math.inf else np.maximum(max(self.seen.high, self.min), own)
        return (
            np.maximum(low, own if self.direction == "up" else own - self.max_move),
            np.minimum(high, own if self.direction == "down" else own + self.max_move),
        )

    def tidy(self, before: Floats, after: Floats, digits: int | None) -> Floats:
        step, anchor = self.grid(before)
        values = _on_grid(after, step, anchor)
        if digits is not None:
            move = after - before
            unit = 10.0 ** (np.floor(np.log10(np.abs(move))) + 1 - digits)
            further = np.sign(move) * np.ceil(np.sign(move) * after / unit - 1e-4) * unit
            further = np.where(np.abs(move) < _NOISE * self.column.scale, before, further)
            values = np.where(step > 0, values, further)
        size = max(abs(self.seen.low), abs(self.seen.high), self.column.scale)
        decimals = max(13 - math.ceil(math.log10(size)), 0)
        values = np.where(values == before, before, values.round(decimals))  # 0.3, not 0.30000000000000004
        low, high = self.limits(before)
        values = values.clip(low, high)
        if self.single:
            near = values.astype(np.float32)
            inward = np.nextafter(near, np.where(near < low, np.inf, -np.inf).astype(np.float32))
            values = np.where((near < low) | (near > high), inward, near)
        return values

    def release(self, builder: RegionBuilder) -> None:
        column, j = self.column, self.column.start
        builder.up[j], builder.down[j] = self.up * column.scale, self.down * column.scale
        if self.frozen or self.missing(builder):
            return
        own = builder.origin[j]
        least, most = column.place(self.min), column.place(self.max)
        low = least if least > -math.inf else min(column.place(self.seen.low), own, most)
        high = most if most < math.inf else max(column.place(self.seen.high), own, least)
        reach = self.max_move / column.scale
        low = max(low, own if self.direction == "up" else own - reach)
        high = min(high, own if self.direction == "down" else own + reach)
        value = own * column.scale + column.offset
        step, anchor = self.grid(value)
        builder.free(
            j,
            low,
            high,
            step / column.scale,
            own if abs(anchor - value) <= self.slack else column.place(anchor),
        )
        if self.percentile:
            knots, shares = self.seen.knots
            add_piecewise_cost(builder, j, column.place(knots), shares, self.up, self.down)

    def terms(self, builder: RegionBuilder, relative: bool) -> Terms:
        j, scale = self.column.start, self.column.scale
        return {j: scale, ONE: -scale * builder.origin[j] if relative else self.column.offset}


class Levels(Feature):
    def __init__(self, column: Column, seen: Seen, entries: dict[str, Any], percentile: bool) -> None:
        where = f"features.{column.name}"
        kind = as_choice(
            entries.get("kind", "ordinal" if column.ordered else "categorical"), f"{where}.kind", KINDS
        )
        self.numeric = _rising_numbers(column)
        self.kind = "categorical" if kind == "categorical" else "ordinal"
        self.ranked = self.numeric or column.ordered or kind == "ordinal"
        self.ladder = level_positions(column)
        if kind in KINDS[:2] and not self.numeric:
            raise InputError(f"{where}.kind is {kind!r}, but the column holds {column.levels[0]!r}")
        self.column = column
        for key in entries.keys() & {
            "min",
            "max",
            "direction",
            "max_move",
            "step",
            "weight_up",
            "weight_down",
        }:
            if entries[key] != "any":
                self.require_order(f"{where}.{key}")
        super().__init__(column, seen, entries, percentile)
        self._allowed = self._read_allowed(entries.get("allowed", column.levels))
        self._moves: dict[int, list[tuple[int, float]]] = {}

    def require_order(self, where: str) -> None:
        if not self.ranked:
            raise InputError(
                f'{where} needs an order: give {self.column.name!r} kind = "ordinal" and its levels'
            )

    def index(self, level: Any) -> int:
        return find_level(f"level of {self.column.name!r}:", self.column.levels, level)

    def position(self, value: Any, where: str) -> float:
        return as_number(value, where) if self.numeric else self.index(value)

    def positions(self, values: Floats) -> Floats:
        return np.append(self.ladder, np.nan)[np.nan_to_num(values, nan=-1).astype(int)]

    def own(self, builder: RegionBuilder) -> int:
        block = builder.origin[self.column.start : self.column.start + len(self.ladder)]
        return block.index(max(block))

    def breaches(self, before: Floats, after: Floats) -> dict[str, Any]:
        barred = np.zeros(len(before), dtype=bool)
        for row in np.flatnonzero(np.abs(after - before) > 0):
            barred[row] = after[row] not in self._allowed.get(int(before[row]), ())
        return super().breaches(before, after) | {"allowed": barred}

    def release(self, builder: RegionBuilder) -> None:
        if self.frozen or self.missing(builder):
            return
        start, own = self.column.start, self.own(builder)
        moves = self._moves_from(own)
        builder.upper[start + own] = builder.lower[start + own] = builder.down[start + own] = 0.0
        for level, cost in moves:
            j = start + level
            builder.lower[j], builder.upper[j] = float(len(moves) == 1), 1.0
            builder.step[j], builder.up[j] = float(len(moves) > 1), cost
        builder.row({start + level: 1.0 for level, _ in moves}, 1.0, 1.0)
        others = {start + level: cost for level, cost in moves if level != own}
        if builder.euclidean and len(others) > 1:
            _charge_once(builder, start + own, others)

    def terms(self, builder: RegionBuilder, relative: bool) -> Terms:
        ladder = self.ladder - self.ladder[self.own(builder)] * relative
        return dict(enumerate(ladder.tolist(), self.column.start))

    def _moves_from(self, own: int) -> list[tuple[int, float]]:
        if own not in self._moves:
            after = np.arange(len(self.ladder), dtype=float)
            before = np.full_like(after, own)
            barred = np.any(list(self.breaches(before, after).values()), axis=0)
            costs = self.cost(before, after).tolist()
            self._moves[own] = [(level, costs[level]) for level in np.flatnonzero(~barred).tolist()]
        return self._moves[own]

    def _read_allowed(self, allowed: Any) -> dict[int, Collection[int]]:
        where = f"{self.where}.allowed"
        if isinstance(allowed, dict):
            return {
                self.index(source): {self.index(level) for level in as_list(targets, f"{where}.{source}")}
                for source, targets in as_table(allowed, where).items()
            }
        return dict.fromkeys(range(len(self.ladder)), frozenset(map(self.index, as_list(allowed, where))))


def _charge_once(builder: RegionBuilder, own: int, costs: dict[int, float]) -> None:
    """Put a block's cost on one variable: under l2, a relaxation spread over levels would be nearly free."""
    for level in costs:
        builder.up[level] = 0.0
    dearest = max(costs.values())
    if dearest == min(costs.values()):
        builder.down[own] = dearest
    else:
        builder.row(costs | {builder.helper(1.0, cost=dearest): -dearest}, high=0.0)


def _on_grid(values: Floats, step: Any, anchor: Floats) -> Floats:
    """The nearest values on the grid; a step of 0 allows any."""
    return np.where(
        step > 0, anchor + np.round((values - anchor) / np.where(step > 0, step, 1.0)) * step, values
    )


def level_positions(column: Column) -> Floats:
    return np.array(column.levels if _rising_numbers(column) else range(len(column.levels)), dtype=float)


def _rising_numbers(column: Column) -> bool:
    levels = list(column.levels)
    return all(isinstance(level, Real) for level in levels) and levels == sorted(levels)
