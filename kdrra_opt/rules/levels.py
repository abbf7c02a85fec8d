"""The rules of an ordinal or categorical column."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from kdrra_opt.classifiers.encoding import Column, find_level
from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Floats, as_number
from kdrra_opt.rules.builder import RegionBuilder, Terms
from kdrra_opt.rules.features import Feature, Seen
from kdrra_opt.rules.schema import KINDS, as_choice, as_list, as_table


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


def level_positions(column: Column) -> Floats:
    return np.array(column.levels if _rising_numbers(column) else range(len(column.levels)), dtype=float)


def _rising_numbers(column: Column) -> bool:
    levels = list(column.levels)
    return all(isinstance(level, Real) for level in levels) and levels == sorted(levels)
