"""Rules, bound to a table's encoding, as an action set."""

from collections.abc import Collection, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from kdrra_opt.classifiers.encoding import Encoding
from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.core.region import ROW_TOLERANCE, Region
from kdrra_opt.core.validation import Bools, Floats, Ints
from kdrra_opt.rules.builder import RegionBuilder, combined
from kdrra_opt.rules.features import Feature, Seen
from kdrra_opt.rules.levels import Levels, level_positions
from kdrra_opt.rules.links import Linear, Test, read_link
from kdrra_opt.rules.numbers import Number
from kdrra_opt.rules.schema import Rules, load_rules

_CORRECTIONS = 5  # sweeps over the linear links, since correcting one can disturb another


class RuleSet:
    """Gives each applicant the region that ``rules`` allow, and checks finished advice against them.

    ``rules`` is a dictionary or a TOML file. ``values`` are the rows that set the defaults, as
    ``encoding.read(table)`` or ``encoding.values(points)`` gives them.
    """

    def __init__(self, rules: Any, encoding: Encoding, values: Floats) -> None:
        self.encoding, self.dimension = encoding, encoding.dimension
        self._places = {str(column.name): place for place, column in enumerate(encoding.columns)}
        self._seen = [
            Seen(level_positions(column)[cells[~np.isnan(cells)].astype(int)] if column.levels else cells)
            for column, cells in zip(encoding.columns, values.T, strict=True)
        ]
        self.features: list[Feature] = []
        self._bind(load_rules(rules))

    def replaced(self, rules: Rules, personal: Mapping[int, Rules] | None = None) -> "RuleSet":
        """The same table under other loaded rules; those in ``personal`` hold for one row of the batch."""
        other = copy(self)
        other._bind(rules)
        other._personal = {row: other.replaced(own) for row, own in (personal or {}).items()}
        return other

    def in_single_precision(self, names: Collection[Any]) -> "RuleSet":
        """The same rules, for applicants who hold these numbers as float32."""
        other, columns = copy(self), self.encoding.columns
        columns = [
            replace(one, dtype=np.dtype("float32")) if one.name in names and not one.levels else one
            for one in columns
        ]
        other.encoding, other.features = Encoding(columns, self.encoding.ignored), []
        return other.replaced(self.rules)

    def for_row(self, index: int) -> "RuleSet":
        return self._personal.get(index, self)

    def region(self, point: Floats, index: int) -> Region:
        rules, builder = self.for_row(index), RegionBuilder(point, self.rules["cost"] == "l2")
        for feature in rules.features:
            feature.release(builder)
        for link in rules.links.values():
            link.add_to(builder)
        rules._limit_changes(builder)
        return builder.region()

    def costs(self, before: Floats, after: Floats, rows: Ints | None = None) -> Floats:
        """What each column's move costs, for values that are the ``rows`` of the batch."""
        costs = np.empty_like(before)
        for rules, chosen in self._groups(len(before), rows):
            for place, feature in enumerate(rules.features):
                costs[chosen, place] = feature.cost(before[chosen, place], after[chosen, place])
        return np.nan_to_num(costs)

    def cost(self, before: Floats, after: Floats, rows: Ints | None = None) -> Floats:
        return np.linalg.norm(self.costs(before, after, rows), 2 if self.rules["cost"] == "l2" else 1, axis=1)

    def broken(
        self, before: Floats, after: Floats, rows: Ints | None = None, tolerance: float = ROW_TOLERANCE
    ) -> list[list[str]]:
        """The names of the rules that each move breaks, judged in the user's units and without a region.

        A linear link may be off by ``tolerance`` times the ranges of its terms.
        """
        names: list[list[str]] = [[] for _ in before]
        for rules, chosen in self._groups(len(before), rows):
            for name, broken in rules._breaches(before[chosen], after[chosen], tolerance):
                for row in chosen[broken]:
                    names[row].append(name)
        return names

    def tidy(self, before: Floats, after: Floats, digits: int | None, rows: Ints) -> Floats:
        """A solver's values as a person would write them, with real moves rounded up to ``digits``."""
        tidied = after.copy()
        for rules, chosen in self._groups(len(before), rows):
            start = before[chosen]
            tidied[chosen] = values = rules._tidy(start, after[chosen], digits)
            linear = [link for link in rules.links.values() if isinstance(link, Linear)]
            if digits is None and linear:
                for link in linear * _CORRECTIONS:
                    link.correct(start, values)
                values = rules._tidy(start, values, None)
                good = np.array(
                    [not names for names in rules.broken(start, values, rows[chosen])], dtype=bool
                )
                tidied[chosen[good]] = values[good]
        return tidied

    def _tidy(self, before: Floats, after: Floats, digits: int | None) -> Floats:
        for place, feature in enumerate(self.features):
            moved = np.abs(after[:, place] - before[:, place]) > 0
            if isinstance(feature, Number) and moved.any():
                after[moved, place] = feature.tidy(before[moved, place], after[moved, place], digits)
        return after

    def _bind(self, rules: Rules) -> None:
        self.rules = rules
        self._personal: dict[int, RuleSet] = {}
        known = [*self._places, *map(str, self.encoding.ignored)]
        for name in rules["features"].keys() - known:
            raise unknown_name("column in the rules:", name, known)
        percentile, earlier = rules["cost"] == "percentile", self.features
        self.features = []
        for place, (column, seen) in enumerate(zip(self.encoding.columns, self._seen, strict=True)):
            entries = rules["features"].get(str(column.name), {})
            same = earlier and (earlier[place].entries, earlier[place].percentile) == (entries, percentile)
            kind = Levels if column.levels else Number
            self.features.append(earlier[place] if same else kind(column, seen, entries, percentile))
        self.links = {
            (name := link_name(entries, number)): read_link(entries, name, self._find)
            for number, entries in enumerate(rules["links"])
        }

    def _find(self, name: str) -> tuple[int, Feature]:
        if name in map(str, self.encoding.ignored):
            raise InputError(
                f"a link names {name!r}, which the model ignores: put that link in the fitted rules"
            )
        if name not in self._places:
            raise unknown_name("column in a link:", name, self._places)
        return self._places[name], self.features[self._places[name]]

    def _limit_changes(self, builder: RegionBuilder) -> None:
        limit = self.rules.get("max_changes", len(self.features))
        if limit >= len(self.features):
            return
        movable = [
            Test(place, feature, 0.0, 0.0, relative=True)
            for place, feature in enumerate(self.features)
            for span in [slice(feature.column.start, feature.column.start + feature.column.width)]
            if not builder.lower[span] == builder.upper[span] == builder.origin[span]
        ]
        if len(movable) > limit:
            builder.row(
                combined((1.0, test.indicator(builder)) for test in movable), low=len(movable) - limit
            )

    def _breaches(self, before: Floats, after: Floats, tolerance: float) -> Iterator[tuple[str, Bools]]:
        filled = np.isnan(before) != np.isnan(after)
        for place, feature in enumerate(self.features):
            yield f"{feature.where}.missing", filled[:, place]
            for key, broken in feature.breaches(before[:, place], after[:, place]).items():
                yield f"{feature.where}.{key}", broken
        for name, link in self.links.items():
            yield name, link.broken(before, after, tolerance)
        changes = ((np.abs(after - before) > 0) | filled).sum(axis=1)
        yield "max_changes", changes > self.rules.get("max_changes", len(self.features))

    def _groups(self, count: int, rows: Ints | None) -> Iterator[tuple["RuleSet", Ints]]:
        rows = np.arange(count) if rows is None else rows
        special = np.isin(rows, list(self._personal))
        yield self, np.flatnonzero(~special)
        for place in np.flatnonzero(special):
            yield self._personal[int(rows[place])], np.array([place])


def link_name(entries: Mapping[str, Any], number: int) -> str:
    return f"links[{number}]" + (f" ({entries['name']})" if "name" in entries else "")
