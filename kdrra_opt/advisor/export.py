"""From a route's points to the user's own values, checked again exactly as they will be handed over."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kdrra_opt.advisor.advice import Advice
from kdrra_opt.advisor.route import Route
from kdrra_opt.classifiers.decision import Decision
from kdrra_opt.core.errors import unknown_name
from kdrra_opt.core.region import ROW_TOLERANCE
from kdrra_opt.core.result import OPTIMALITY_GAP, Result, Status
from kdrra_opt.core.validation import Floats, Ints
from kdrra_opt.rules import RuleSet
from kdrra_opt.rules.schema import Rules, load_overrides, overridden

# Significant digits of a real move, in the order tried: readable, as solved, then further from the boundary.
_DIGITS = (6, None, 4, 3)
_SPECK = 1e-4  # of the advice's cost
_EXACT = 1e-14
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Exporter:
    decision: Decision
    rule_set: RuleSet
    route: Route

    def rules_for(self, table: pd.DataFrame, overrides: Any = None) -> RuleSet:
        """The rules of a batch: with each applicant's own, and whole numbers where the dtype needs them."""
        rules, extra = self.rule_set.rules, load_overrides(overrides or {})
        owns = [rules["applicants"], extra]
        stepped = {
            name
            for own in owns
            for one in own.values()
            for name, keys in one["features"].items()
            if "step" in keys
        }
        whole = {
            str(feature.column.name): {"kind": "integer"}
            for feature in self.rule_set.features
            if feature.kind == "real" and not feature.entries.keys() & {"kind", "step"}
            if table[feature.column.name].dtype.kind in "iu" and str(feature.column.name) not in stepped
        }
        rules = overridden(rules, {"features": whole})
        labels = [str(label) for label in table.index] if any(owns) else []
        for label in extra.keys() - set(labels):
            raise unknown_name("applicant", label, labels)
        personal: dict[int, Rules] = {}
        for row, label in enumerate(labels):
            for own in (own[label] for own in owns if label in own):
                personal[row] = overridden(personal.get(row, rules), own)
        single = [name for name, dtype in table.dtypes.items() if str(dtype).lower() == "float32"]
        return (self.rule_set.in_single_precision(single) if single else self.rule_set).replaced(
            rules, personal
        )

    def advise_each(self, applicant: pd.DataFrame, rules: RuleSet, variants: list[Rules]) -> Advice:
        """Advice for one applicant under each of several sets of rules."""
        return self.advise(
            applicant.iloc[[0] * len(variants)], rules.replaced(rules.rules, dict(enumerate(variants)))
        )

    def advise(
        self, table: pd.DataFrame, rules: RuleSet, delta: float | None = None, exact: bool = False
    ) -> Advice:
        encoding = rules.encoding
        before = encoding.read(table)
        points = encoding.points(before)
        proposed = self.route.advise(rules, points, delta, exact) if len(table) else []
        solved = np.array(
            [own if one.x is None else one.x for own, one in zip(points, proposed, strict=True)]
        )
        solved = solved.reshape(points.shape)
        moved = solved != points
        starts = [column.start for column in encoding.columns]
        raw = np.where(np.logical_or.reduceat(moved, starts, axis=1), encoding.values(solved), before)
        # What is optimal without moving is an evaluation of the point, and claims no acceptance.
        claims = [
            one.x is not None and (one.status is not Status.OPTIMAL or any(row))
            for one, row in zip(proposed, moved, strict=True)
        ]
        pending, after, results = np.flatnonzero(claims), before.copy(), list(proposed)
        limit = (delta or self.route.delta) + _ROUNDING if self.route.robust or exact else 1 + _ROUNDING
        best: dict[int, Result] = {}
        # The first try does without the specks that only fill the gap between two steps of another column.
        costs = rules.costs(before, raw)
        wish = np.where((costs > 0) & (costs < _SPECK * costs.sum(axis=1, keepdims=True)), before, raw)
        for digits in _DIGITS:
            if not len(pending):
                break
            tidied = rules.tidy(before[pending], wish[pending], digits, pending)
            wish = raw
            frame = _written(table.iloc[pending], rules, before[pending], tidied)
            values = encoding.read(frame)
            checks = self._check(frame, rules, before[pending], values, pending, digits is None, limit)
            for row, own, check in zip(pending.tolist(), values, checks, strict=True):
                result = _settled(proposed[row], check)
                if row not in best or _rank(result) < _rank(best[row]):
                    best[row] = results[row] = result
                    after[row] = own if result.status.found else before[row]
            pending = pending[[best[row].status is not proposed[row].status for row in pending.tolist()]]
        actions = _written(table, rules, before, after)
        return Advice.of(table, actions, results, rules, before, after, getattr(self.route, "reported", ()))

    def _check(
        self,
        frame: pd.DataFrame,
        rules: RuleSet,
        before: Floats,
        after: Floats,
        rows: Ints,
        raw: bool,
        limit: float,
    ) -> list[Mapping[str, Any] | str]:
        """For each row, its point, cost and worst case, or why it fails."""
        broken = rules.broken(before, after, rows, ROW_TOLERANCE if raw else _EXACT)
        accepted, costs = self.decision.accepts(frame), rules.cost(before, after, rows)
        checks: list[Mapping[str, Any] | str] = []
        points = rules.encoding.points(after)
        worsts = self.route.certify_all(points)
        for x, names, accepts, cost, worst in zip(points, broken, accepted, costs, worsts, strict=True):
            if names or not accepts:
                checks.append(f"they break {names[0]}" if names else "the model rejects them")
            elif max(worst, default=0.0) > limit:
                checks.append(f"their worst case is {max(worst):.6g}")
            else:
                checks.append({"x": x, "cost": float(cost), "worst_case": worst})
        return checks


def _settled(proposed: Result, check: Mapping[str, Any] | str) -> Result:
    if isinstance(check, str):
        message = f"the values in the table's units failed the check: {check}"
        return replace(proposed, status=Status.ERROR, x=None, cost=None, worst_case=None, message=message)
    result = replace(proposed, **check)
    if result.bound is not None:
        result.bound = min(result.bound, check["cost"])
        if check["cost"] - result.bound > OPTIMALITY_GAP * max(1.0, check["cost"]):
            result.status = Status.FEASIBLE
    return result


def _rank(result: Result) -> float:
    return np.inf if result.cost is None else result.cost


def _written(table: pd.DataFrame, rules: RuleSet, before: Floats, after: Floats) -> pd.DataFrame:
    """A copy of ``table`` in which only the cells that change are written."""
    written = table.copy()
    for place, column in enumerate(rules.encoding.columns):
        rows = np.flatnonzero(np.abs(after[:, place] - before[:, place]) > 0)
        if len(rows):
            values = after[rows, place].tolist()
            cells = [column.levels[int(value)] for value in values] if column.levels else values
            written[column.name] = _with_cells(table[column.name], rows, cells)
    return written


def _with_cells(column: pd.Series, rows: Ints, cells: list[Any]) -> pd.Series:
    """The dtype stays, unless it cannot hold the new cells."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.add_categories(
            [one for one in dict.fromkeys(cells) if one not in column.cat.categories]
        )
    elif column.dtype.kind in "iu":
        limits = np.iinfo(getattr(column.dtype, "numpy_dtype", column.dtype))
        if not all(cell % 1 == 0 and limits.min <= cell <= limits.max for cell in cells):
            column = column.astype(float)
    column = column.copy()
    column.iloc[rows] = pd.Series(cells).astype(column.dtype).array
    return column
