"""DiRRAc and Gaussian DiRRAc (Nguyen, Bui and Nguyen, 2023): the safest action within a budget."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.environ as pyo

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Candidate, Status
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import Floats
from kdrra_opt.formulations.action import score
from kdrra_opt.instances.instance import Instance
from kdrra_opt.methods.baselines.base import FINE_STEPS, Baseline, aim_at, norm_block
from kdrra_opt.methods.baselines.gelbrich import CANTELLI, GAUSSIAN, fit_components
from kdrra_opt.methods.baselines.parameters import Parameters
from kdrra_opt.solvers.backend import Capability

_DEFAULTS = {"budget": 3.0, "radius": 0.0, "components": 1, "risk": 1e-3}
_LEAST_MEAN_SCORE = 1e-3
_TOLERANCE = 1e-4  # on the safety level, and as the gap of each solve
_MOST_STEPS = 20
_BACKTRACKING = 0.5 ** np.arange(12)
_LEAST_PROGRESS = 1e-3  # in the logarithm of the risk


class Dirrac(Baseline):
    """Minimises the worst chance of rejection over Gelbrich balls of ``radius`` around the samples' moments.

    It may spend ``budget`` above the least cost of acceptance by the mean models, and spends no more than a
    chance of ``risk`` needs. One component is solved exactly. Mixtures are not convex: their descent starts
    at the exact optimum for the least safe component. Each shift counts equally.
    """

    tail = CANTELLI
    impossible = "no allowed action is accepted by the current model and by the mean of the sampled ones"

    def __init__(self, instance: Instance, settings: Settings) -> None:
        parameters = Parameters(settings, _DEFAULTS)
        self.budget, self.radius = parameters.number("budget", least=0), parameters.number("radius", least=0)
        self.enough = parameters.probability("risk")
        count, samples = parameters.count("components"), min(ball.n_samples for ball in instance.balls)
        if count > samples:
            raise InputError(f"components is {count}, but a shift has only {samples} sampled models")
        self.components = [
            part._replace(weight=part.weight / len(instance.balls))
            for ball in instance.balls
            for part in fit_components(
                instance.score_rows(ball.samples), count, self.radius, settings.options.seed
            )
        ]
        super().__init__(instance, settings, Capability.CONE)

    def search(self, region: Region) -> Candidate:
        exact = self._accepted_on_average(region)
        cheapest = self.solve(exact)
        if cheapest.values is None:
            return cheapest
        budget = region.cost(cheapest.values) + self.budget
        # Fine steps, such as whole dollars, are rounded once at the end.
        fine = region.upper - region.lower > FINE_STEPS * region.step
        relaxed = self._accepted_on_average(region._replace(step=np.where(fine, 0.0, region.step)))
        for model in (exact, relaxed):
            model.budget = pyo.Constraint(expr=model.cost <= budget)
        self._add_levels(relaxed)
        found = self._cheapest_at(relaxed, max(self.tail.level(self.enough), 0.0))
        if found.values is None:
            found = self._safest(relaxed, self._level(cheapest.values))
            if found.values is not None and len(self.components) > 1:
                found.values = self._descend(relaxed, found.values)
        message = found.message
        if found.values is not None and region.violation(found.values):
            aim_at(exact, found.values[: region.dimension], self.ranges(region), euclidean=False)
            found = self.solve(exact, gap=_TOLERANCE)
        if found.values is None:
            # The cheapest point meets every constraint here, so this was the solver's failure.
            return replace(found, status=Status.ERROR) if found.status is Status.INFEASIBLE else found
        return Candidate(
            found.values, message=message, details={"budget": budget, "risk": self.risk(found.values)}
        )

    def risk(self, values: Floats) -> float:
        """The objective: the mixture's worst chance of rejection."""
        x = values[: self.instance.dimension]
        return float(sum(part.weight * self.tail.risk(part.level(x)) for part in self.components))

    def _accepted_on_average(self, region: Region) -> Any:
        model = self.model(region)
        model.size = norm_block([*model.x.values(), 1.0] if self.radius else [0.0], euclidean=self.radius > 0)
        model.on_average = pyo.ConstraintList()
        for part in self.components:
            model.on_average.add(
                score(part.mean, model.x) - self.radius * model.size.length >= _LEAST_MEAN_SCORE
            )
        return model

    def _add_levels(self, model: Any) -> None:
        """Every component has a safety level of at least ``model.level``, with ``model.slack`` to spare."""
        model.level = pyo.Param(initialize=0.0, mutable=True)
        model.slack = pyo.Var(initialize=0.0)
        model.safe = pyo.ConstraintList()
        reach = self.radius * pyo.sqrt(1 + model.level**2) * model.size.length
        for k, part in enumerate(self.components):
            spread = norm_block(score(row, model.x) for row in part.root)
            model.add_component(f"spread_{k}", spread)
            model.safe.add(score(part.mean, model.x) - model.level * spread.length - reach >= model.slack)

    def _cheapest_at(self, model: Any, level: float) -> Candidate:
        model.level = level
        model.slack.fix(0.0)
        model.objective.set_value(model.cost)
        return self.solve(model, gap=_TOLERANCE)

    def _safest(self, model: Any, level: float) -> Candidate:
        """The cheapest point of the highest level, by Dinkelbach's method from a ``level`` within reach."""
        model.slack.unfix()
        # A solver's gap is relative, and the slack ends at 0.
        model.objective.set_value(-1 - model.slack)
        best = None
        for _ in range(_MOST_STEPS):
            model.level = level
            safer = self.solve(model, gap=_TOLERANCE)
            if safer.values is None:
                return replace(best, message=f"a safer action may exist: {safer.message}") if best else safer
            if (gain := self._level(safer.values) - level) > 0:
                best, level = safer, level + gain
            if gain <= _TOLERANCE:
                break
        cheaper = self._cheapest_at(model, level - _TOLERANCE)
        return (best or safer) if cheaper.values is None else cheaper

    def _level(self, values: Floats) -> float:
        return min(part.level(values[: self.instance.dimension]) for part in self.components)

    def _descend(self, model: Any, values: Floats) -> Floats:
        """Projected gradient steps on the logarithm of the risk, which is better scaled than the risk."""
        model.safe.deactivate()
        size, units = self.instance.dimension, self.ranges(model.region)
        for _ in range(_MOST_STEPS):
            x, risk = values[:size], self.risk(values)
            if risk <= self.enough:
                break
            slopes = (p.weight * self.tail.slope(p.level(x)) * p.level_gradient(x) for p in self.components)
            direction = -(units**2) * sum(slopes) / risk
            for length in _BACKTRACKING:
                aim_at(model, x + length * direction, units, euclidean=True)
                trial = self.solve(model).values
                if trial is None:
                    return values
                wanted = np.sum(((trial[:size] - x) / units) ** 2) / (2 * length)
                if self.risk(trial) <= risk * math.exp(-wanted):
                    values = trial
                    break
            if self.risk(values) > risk * math.exp(-_LEAST_PROGRESS):
                break
        return values


class GaussianDirrac(Dirrac):
    """The same with Gaussian components. Its risk falls faster, so it reaches ``risk`` sooner."""

    tail = GAUSSIAN
