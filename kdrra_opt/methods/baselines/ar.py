"""Actionable Recourse (Ustun, Spangher and Liu, 2019): the cheapest accepted point of a grid."""

import math
from typing import NamedTuple

import numpy as np
import pyomo.environ as pyo

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Candidate
from kdrra_opt.core.settings import MARGIN, Settings
from kdrra_opt.core.validation import Floats
from kdrra_opt.instances.instance import Instance
from kdrra_opt.methods.baselines.base import TIE_BREAK, Baseline
from kdrra_opt.methods.baselines.parameters import Parameters
from kdrra_opt.solvers.backend import Capability
from kdrra_opt.solvers.modelling import dot

_TRIMMED = 0.01
_CLIP = 1e-6
_ROUNDING = 1e-9


class Marginal(NamedTuple):
    """One feature of the source rows: its distinct values, and the share of rows at or below each."""

    values: Floats
    shares: Floats

    @classmethod
    def of(cls, column: Floats) -> "Marginal":
        values, counts = np.unique(column, return_counts=True)
        return cls(values, counts.cumsum() / len(column))

    def span(self) -> tuple[float, float]:
        """From the 1st to the 99th percentile, or the whole range where those coincide."""
        low, high = self.values[np.searchsorted(self.shares, [_TRIMMED, 1 - _TRIMMED])]
        return (low, high) if low < high else (self.values[0], self.values[-1])

    def share(self, values: Floats) -> Floats:
        return np.interp(values, self.values, self.shares).clip(_CLIP, 1 - _CLIP)


class ActionableRecourse(Baseline):
    """Each feature moves in strides of ``step`` times its span; one binary chooses each grid value.

    ``objective`` is the total ``log-percentile`` shift, the ``max-percentile`` shift, or the ``cost``.
    """

    impossible = "no allowed point of AR's grid is accepted by the current model"

    def __init__(self, instance: Instance, settings: Settings) -> None:
        rows = instance.reference
        parameters = Parameters(
            settings, {"objective": "cost" if rows is None else "log-percentile", "step": 0.01}
        )
        self.objective = parameters.choice("objective", "log-percentile", "max-percentile", "cost")
        self.step = parameters.number("step", least=1e-4)
        if rows is None and self.objective != "cost":
            raise InputError(
                f"objective {self.objective!r} of ar needs the source rows, which this instance lacks: "
                "use objective=cost, or start from a table or a data set"
            )
        self.marginals = [] if rows is None else [Marginal.of(column) for column in rows.T]
        super().__init__(instance, settings, Capability.INTEGER)

    def search(self, region: Region) -> Candidate:
        start = region.snap(region.origin)
        grids = self._grids(region, start)
        # The grid already lies on whole steps; counting them again would only slow the solver.
        model = self.model(
            region._replace(step=np.where(np.arange(len(start)) < len(grids), 0.0, region.step))
        )
        model.region = region
        model.pick = pyo.Var(
            [(j, k) for j, grid in enumerate(grids) for k in range(len(grid))], within=pyo.Binary
        )
        model.grid = pyo.ConstraintList()
        shifts = []
        for j, grid in enumerate(grids):
            picks = [model.pick[j, k] for k in range(len(grid))]
            model.grid.add(model.x[j] == dot(grid - start[j], picks, start[j]))
            if picks:
                model.grid.add(pyo.quicksum(picks) <= 1)
            if picks and self.objective != "cost":
                shifts.append(dot(self._shifts(j, start[j], grid), picks))
        if self.objective == "max-percentile":
            model.largest = pyo.Var(within=pyo.NonNegativeReals)
            for shift in shifts:
                model.grid.add(model.largest >= shift)
            shifts = [model.largest]
        if self.objective != "cost":
            model.objective.set_value(pyo.quicksum(shifts) + TIE_BREAK * model.cost)
        candidate = self.solve(model)
        candidate.bound = None  # it holds for the grid, not for the region
        return candidate

    def _grids(self, region: Region, start: Floats) -> list[Floats]:
        """For each feature, the values other than ``start`` that an optimum could take."""
        size = region.dimension
        shortfall = 1000 * MARGIN - self.current @ np.append(start[:size], 1.0)
        # A move that is enough alone makes longer ones useless, unless something else must lower the score.
        may_shorten = len(self.current) == 1 and not region.violation(start)
        grids = []
        for j in range(size):
            grid = self._grid(region, j, start[j])
            if not region.rows[:, j].any():
                gains = np.outer(grid - start[j], self.current[:, j]).max(axis=1)
                enough = gains[gains >= shortfall[0]].min(initial=np.inf) if may_shorten else np.inf
                grid = grid[(gains > 0) & (gains <= enough)]
            grids.append(grid)
        return grids

    def _grid(self, region: Region, j: int, start: float) -> Floats:
        lower, upper, whole = region.lower[j], region.upper[j], region.step[j]
        distinct = len(self.marginals[j].values) if self.marginals else 0
        low, high = self.marginals[j].span() if distinct > 1 else (lower, upper)
        if lower == upper:
            return np.empty(0)
        stride = (high - low) * (1.0 if distinct == 2 else self.step)
        if whole:
            stride = whole * max(1, round(stride / whole))
        first = math.ceil((max(low, lower) - start) / stride - _ROUNDING)
        last = math.floor((min(high, upper) - start) / stride + _ROUNDING)
        counts = np.arange(first, last + 1)
        return (start + stride * counts[counts != 0]).clip(lower, upper)

    def _shifts(self, j: int, start: Floats, grid: Floats) -> Floats:
        before, after = self.marginals[j].share(start), self.marginals[j].share(grid)
        return np.abs(
            np.log((1 - after) / (1 - before)) if self.objective == "log-percentile" else after - before
        )
