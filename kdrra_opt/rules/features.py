"""One column's rules, with its defaults filled in from the data."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from kdrra_opt.classifiers.encoding import Column
from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Floats, as_number
from kdrra_opt.rules.builder import TOLERANCE, RegionBuilder, Terms
from kdrra_opt.rules.percentiles import percentile_knots
from kdrra_opt.rules.schema import as_choice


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
        return np.abs(on_grid(after, self.step, before) - after) > self.slack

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


def on_grid(values: Floats, step: Any, anchor: Floats) -> Floats:
    """The nearest values on the grid; a step of 0 allows any."""
    return np.where(
        step > 0, anchor + np.round((values - anchor) / np.where(step > 0, step, 1.0)) * step, values
    )
