"""What the baselines share: a solver, a time limit for each applicant, and the current model's consent."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np
import pyomo.environ as pyo

from kdrra_opt.core.errors import UnsupportedModelError
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import OPTIMALITY_GAP, Candidate, Status
from kdrra_opt.core.settings import MARGIN, Settings
from kdrra_opt.core.validation import Floats
from kdrra_opt.formulations.action import action_model, action_values, score
from kdrra_opt.instances.instance import Instance
from kdrra_opt.solvers.backend import Capability
from kdrra_opt.solvers.choice import choose_solver
from kdrra_opt.solvers.modelling import second_order_cone
from kdrra_opt.solvers.run import Solution, optimize

TIE_BREAK = 1e-4  # the cost's weight in another objective, which would leave priced helpers loose
FINE_STEPS = 200  # between the bounds: branching on such steps takes a conic solver seconds
_CONIC_GAP = OPTIMALITY_GAP / 2  # SCIP branches for long to close a smaller one
_NOISE = 1e-7  # of a variable's range: an interior-point method leaves every feature moved a little
_MARGIN_FACTORS = (1, 30, 1000)


class Baseline:
    """A :class:`Search` that promises only what the current model says today."""

    algorithm = "direct"
    robust = False
    evaluates = False
    impossible = "no allowed action is accepted by the current model"

    def __init__(self, instance: Instance, settings: Settings, needs: Capability = Capability.LINEAR) -> None:
        self.instance, self.settings = instance, settings
        self._conic = Capability.CONE in needs
        self.current = instance.score_rows(instance.nominal)
        if len(instance.points):
            first = instance.region(0)
            needs |= Capability.INTEGER if first.discrete else Capability.LINEAR
            needs |= Capability.CONE if first.euclidean else Capability.LINEAR
        self.solver = choose_solver(settings.solver, needs, f"method {settings.baseline!r}")

    def __call__(self, region: Region) -> Candidate:
        self._deadline = perf_counter() + self.settings.options.time_limit
        try:
            return self.search(region)
        except UnsupportedModelError as error:  # this applicant's rules need more than the first one's
            return Candidate(status=Status.UNSUPPORTED, message=str(error))

    def search(self, region: Region) -> Candidate:
        raise NotImplementedError

    @property
    def seconds_left(self) -> float:
        return self._deadline - perf_counter()

    def model(self, region: Region, least: float = 0.0, accepting: Floats | None = None) -> Any:
        """The cheapest allowed action that each row of ``accepting`` scores above ``least``.

        By default those rows are the current model.
        """
        model = action_model(region, self.settings.baseline or "baseline")
        model.region, model.accepting = region, self.current if accepting is None else accepting
        model.margin = pyo.Param(initialize=MARGIN, mutable=True)
        model.accepted = pyo.Constraint(
            range(len(model.accepting)), rule=lambda m, i: score(m.accepting[i], m.x) >= least + m.margin
        )
        return model

    def solve(self, model: Any, gap: float = 0.0) -> Candidate:
        """Solve within the time left. If rounding costs the answer its acceptance, ask for more."""
        region = model.region
        for factor in _MARGIN_FACTORS:
            if self.seconds_left <= 0:
                return Candidate(message="the time limit was reached")
            model.margin = factor * MARGIN
            solution = self._optimize_fine_steps_last(model, gap)
            self.solver = solution.solver
            if solution.status is Status.INFEASIBLE:
                if factor > 1:
                    break
                return Candidate(status=Status.INFEASIBLE, message=self.impossible)
            if not solution.status.found:
                return Candidate(status=solution.status, message=solution.message)
            solved = action_values(model)
            noise = np.abs(solved - region.origin) <= _NOISE * (region.upper - region.lower)
            for values in map(region.snap, (np.where(noise, region.origin, solved), solved)):
                scores = model.accepting @ np.append(values[: region.dimension], 1.0)
                if scores.min() > 0 and not region.violation(values):
                    minimises_cost = model.objective.expr is model.cost and factor == 1
                    return Candidate(values, solution.bound if minimises_cost else None)
        return Candidate(message="no answer survives rounding")

    def _optimize_fine_steps_last(self, model: Any, gap: float) -> Solution:
        """With cones, search only the whole steps around the optimum without them, which gives the bound."""
        region = model.region
        conic = self._conic or region.euclidean
        gap = max(gap, _CONIC_GAP if conic else 0.0)
        fine = {j: count.bounds for j, count in model.steps.items() if count.ub - count.lb > FINE_STEPS}
        if not (conic and fine):
            return self._optimize(model, gap)
        for j in fine:
            model.on_step[j].deactivate()
        relaxed = self._optimize(model, gap, share=0.8)
        model.on_step.activate()
        if not relaxed.status.found:
            return relaxed
        offsets = action_values(model) - region.anchor
        for j, (least, most) in fine.items():
            nearest = round(offsets[j] / region.step[j])
            model.steps[j].bounds = max(least, nearest - 2), min(most, nearest + 2)
        near = self._optimize(model, gap)
        for j, bounds in fine.items():
            model.steps[j].bounds = bounds
        return replace(near, bound=relaxed.bound) if near.status.found else self._optimize(model, gap)

    def _optimize(self, model: Any, gap: float, share: float = 1.0) -> Solution:
        options = self.settings.options
        limits = replace(options, time_limit=max(share * self.seconds_left, 1e-3), gap=max(options.gap, gap))
        return optimize(model, self.settings.solver, limits)

    def ranges(self, region: Region) -> Floats:
        """A natural unit for each feature: its range in the source rows, or else its allowed range."""
        allowed = (region.upper - region.lower)[: region.dimension]
        return np.where(self._seen > 0, self._seen, np.where(allowed > 0, allowed, 1.0))

    @cached_property
    def _seen(self) -> Floats:
        rows = self.instance.reference
        return np.zeros(self.instance.dimension) if rows is None else np.ptp(rows, axis=0)


def norm_block(terms: Iterable[Any], euclidean: bool = True) -> Any:
    """A block whose ``length`` is at least the l2 or l1 norm of the linear ``terms``."""
    terms = list(terms)
    block = pyo.Block(concrete=True)
    block.length = pyo.Var(within=pyo.NonNegativeReals)
    block.part = pyo.Var(range(len(terms)))
    if euclidean:
        block.equal = pyo.Constraint(range(len(terms)), rule=lambda b, i: b.part[i] == terms[i])
        block.cone = second_order_cone(block.part.values(), block.length)
    else:
        block.above = pyo.Constraint(
            range(len(terms)), (1, -1), rule=lambda b, i, s: b.part[i] >= s * terms[i]
        )
        block.total = pyo.Constraint(expr=block.length >= pyo.quicksum(block.part.values()))
    return block


def aim_at(model: Any, target: Floats, units: Floats, euclidean: bool) -> None:
    """Make ``model`` a projection: its objective becomes the distance to ``target``, counted in ``units``."""
    model.del_component("distance")
    gaps = (
        (x - aim) / unit
        for x, aim, unit in zip(model.x.values(), target.tolist(), units.tolist(), strict=True)
    )
    model.distance = norm_block(gaps, euclidean)
    model.objective.set_value(model.distance.length + TIE_BREAK * model.cost)
