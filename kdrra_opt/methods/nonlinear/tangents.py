"""Recourse for networks by repeated linearisation.

Each step replaces every network by its tangent and solves that linear instance exactly, under all the
applicant's rules. If the real networks reject the answer, their tangents there join the instance as rivals,
which cuts it off. If they accept it, the next step starts afresh from it. The result is a local optimum.
"""

from dataclasses import replace
from time import perf_counter

import numpy as np

from kdrra_opt.certificates.check import Checker
from kdrra_opt.classifiers.network import Networks
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Candidate, Status
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import Floats
from kdrra_opt.instances.instance import Instance
from kdrra_opt.methods.batch import choose_search, runs_builtin_cuts
from kdrra_opt.methods.nonlinear.anchors import Anchors
from kdrra_opt.methods.nonlinear.budget import BudgetedCuts
from kdrra_opt.methods.nonlinear.projection import NOISE, Only
from kdrra_opt.methods.nonlinear.requirement import Requirement

_CUSHION = 0.01  # a step aims this far above the scores it needs, since a tangent is only nearly right
_STEPS = 25
_GAP, _STEP_ROUNDS = 0.03, 250  # proving a step optimal is wasted on an approximate instance
_ENOUGH = 500  # rounds, after which hard integer steps get no further start and no polishing
_FOREIGN_ROUNDS = 20  # the charge for a step by another solver, whose work is not counted
_LEAST_SAVING = 0.005
_TRIFLE = 2e-3  # of the cost
_STARTS = 2  # besides the applicant's own point
_RESCUE_STARTS = 8  # tried until one works


class TangentSearch:
    def __init__(self, requirement: Requirement, anchors: Anchors, settings: Settings) -> None:
        assert isinstance(requirement.ensemble.members, Networks)
        self._networks = requirement.ensemble.members
        self._requirement, self._anchors, self._settings = requirement, anchors, settings
        self.solver, self.formulation = "", settings.formulation
        self._spent = 0

    def __call__(self, region: Region) -> Candidate:
        """The cheapest action found from the applicant's own point and from the nearest anchors."""
        if self._met(region, region.origin):
            return Candidate(region.origin)
        deadline, self._spent = perf_counter() + self._settings.options.time_limit, 0
        starts = [region.origin]
        if len(self._networks.weights) > 1:
            starts += list(self._anchors.nearest(region, _RESCUE_STARTS))
        found: list[Floats] = []
        for tried, point in enumerate(starts):
            if (found and tried > _STARTS) or self._spent > _ENOUGH:
                break
            candidate = self._descend(region, point[: region.dimension], deadline)
            if candidate.values is not None:
                found.append(candidate.values)
            elif candidate.status != Status.NO_SOLUTION:
                return candidate
        message = "time limit reached" if perf_counter() > deadline else ""
        return Candidate(
            self._tidied(region, min(found, key=region.cost)) if found else None, message=message
        )

    def _tidied(self, region: Region, values: Floats) -> Floats:
        """Without the tiny moves that a step's gap leaves, if the rules and the networks allow."""
        size = np.abs(values - region.origin) * np.maximum(region.up, region.down)
        tidy = np.where((size > 0) & (size < _TRIFLE * region.cost(values)), region.origin, values)
        return tidy if self._met(region, tidy) else values

    def _descend(self, region: Region, point: Floats, deadline: float) -> Candidate:
        best, cost, tangents = Candidate(), np.inf, []
        for _ in range(_STEPS):
            if (seconds := deadline - perf_counter()) <= 0:
                break
            tangents.append(self._tangents(point))
            step = self._step(region, tangents, seconds)
            if step.values is None and len(tangents) > 1 and best.values is None:
                del tangents[:-1]  # where a score is convex, old tangents cut off too much
                step = self._step(region, tangents, seconds)
            if step.status in (Status.UNSUPPORTED, Status.UNLICENSED):
                return step
            if step.values is None:
                break
            values = region.snap(step.values, NOISE)
            if region.cost(values) > cost * (1 - _LEAST_SAVING):
                break
            point = values[: region.dimension]
            if self._met(region, values):
                best, cost, tangents = Candidate(values), region.cost(values), []
            if best.values is not None and self._spent > _ENOUGH:
                break
        return best

    def _met(self, region: Region, values: Floats) -> bool:
        scores = self._requirement.ensemble.scores(values[None, : region.dimension])[:, 0]
        return region.violation(values) is None and self._requirement.met(scores)

    def _tangents(self, point: Floats) -> Floats:
        rows = self._requirement.ensemble.mix @ self._networks.linearised(point)
        rows[:, -1] -= _CUSHION
        return rows

    def _step(self, region: Region, tangents: list[Floats], seconds: float) -> Candidate:
        ensemble, models = self._requirement.ensemble, np.hstack(tangents)
        parts = zip(ensemble.balls, ensemble.by_ball(models), strict=True)
        balls = tuple(replace(ball, atoms=atoms) for ball, atoms in parts)
        points = region.origin[None, : region.dimension]
        instance = Instance(
            models[0], balls, self._requirement.delta, Only(region), points, rivals=len(tangents)
        )
        options = replace(
            self._settings.options, time_limit=seconds, gap=max(self._settings.options.gap, _GAP)
        )
        settings = replace(self._settings, options=options)
        if not runs_builtin_cuts(settings):
            search = choose_search(instance, settings, Checker(instance))
            self.solver, self._spent = search.solver, self._spent + _FOREIGN_ROUNDS
            return search(region)
        cuts = BudgetedCuts(instance, settings, _STEP_ROUNDS)
        candidate = cuts(region)
        self.solver, self._spent = cuts.solver, self._spent + cuts.spent
        return candidate
