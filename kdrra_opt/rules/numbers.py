"""The rules of a real or integer column."""

import math
from numbers import Real
from typing import Any

import numpy as np

from kdrra_opt.classifiers.encoding import Column
from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Floats
from kdrra_opt.rules.builder import ONE, RegionBuilder, Terms
from kdrra_opt.rules.features import Feature, Seen, on_grid
from kdrra_opt.rules.percentiles import add_piecewise_cost
from kdrra_opt.rules.schema import KINDS, as_choice

_NOISE = 1e-7  # a move below this share of the range is a solver's rounding
_FINEST = 1e-6  # of the range: a small change in a sum of money needs no thousandths of a cent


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
        return np.abs(on_grid(after, step, anchor) - after) > self.slack

    def limits(self, own: Any) -> tuple[Any, Any]:
        """The least and greatest value open to applicants who have ``own``."""
        low = self.min if self.min > -math.inf else np.minimum(min(self.seen.low, self.max), own)
        high = self.max if self.max < math.inf else np.maximum(max(self.seen.high, self.min), own)
        least, most = np.round([own - self.max_move, own + self.max_move], self._decimals)
        return (
            np.maximum(low, own if self.direction == "up" else np.minimum(least, own)),
            np.minimum(high, own if self.direction == "down" else np.maximum(most, own)),
        )

    @property
    def _decimals(self) -> int:
        """Enough to tell values apart, and few enough to give 0.3 for 0.30000000000000004."""
        size = max(abs(self.seen.low), abs(self.seen.high), self.column.scale)
        return max(13 - math.ceil(math.log10(size)), 0)

    def tidy(self, before: Floats, after: Floats, digits: int | None) -> Floats:
        step, anchor = self.grid(before)
        values = on_grid(after, step, anchor)
        if digits is not None:
            move = after - before
            unit = 10.0 ** (np.floor(np.log10(np.abs(move))) + 1 - digits)
            unit = np.maximum(unit, 10.0 ** math.ceil(math.log10(_FINEST * self.column.scale)))
            further = np.sign(move) * np.ceil(np.sign(move) * after / unit - 1e-4) * unit
            further = np.where(np.abs(move) < _NOISE * self.column.scale, before, further)
            values = np.where(step > 0, values, further)
        values = np.where(values == before, before, values.round(self._decimals))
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
