"""ROAR (Upadhyay, Joshi and Lakkaraju, 2021), solved to optimality instead of by gradient steps."""

from typing import Any

import numpy as np
import pyomo.environ as pyo
from scipy.special import expit

from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Candidate
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import Floats
from kdrra_opt.formulations.action import score
from kdrra_opt.instances.instance import Instance
from kdrra_opt.methods.baselines.base import Baseline, norm_block
from kdrra_opt.methods.baselines.parameters import Parameters
from kdrra_opt.solvers.backend import Capability

_DEFAULTS = {"radius": 0.1, "set": "box", "form": "soft", "tradeoff": 0.1}
_GAP = 1e-6  # in units of cost
_SPACING = 0.25
_FIRST_TANGENTS = np.arange(-4, 12, _SPACING)
_REFINEMENT = 16
_MOST_ROUNDS = 10


class Roar(Baseline):
    """Guards against every change of the current model within ``radius``, in a box or an l2 ball.

    The worst score is ``g = score - radius * dual_norm((x, 1))``. The ``soft`` form minimises
    ``ln(1 + exp(-g)) + tradeoff * cost``, and the ``hard`` form minimises the cost subject to ``g > 0``.
    """

    def __init__(self, instance: Instance, settings: Settings) -> None:
        parameters = Parameters(settings, _DEFAULTS)
        self.radius = parameters.number("radius", least=0)
        self.ball = parameters.choice("set", "box", "ball") == "ball"
        self.hard = parameters.choice("form", "soft", "hard") == "hard"
        self.tradeoff = parameters.number("tradeoff", least=1e-6)
        if self.hard:
            self.impossible = f"no allowed action survives every change of the model within {self.radius:g}"
        super().__init__(instance, settings, Capability.CONE if self.ball else Capability.LINEAR)

    def search(self, region: Region) -> Candidate:
        model = self.model(region)
        model.size = norm_block([*model.x.values(), 1.0], self.ball)
        model.worst = pyo.Var()
        model.worst_case = pyo.Constraint(
            range(len(self.current)),
            rule=lambda m, i: m.worst <= score(self.current[i], m.x) - self.radius * m.size.length,
        )
        if not self.hard:
            return self._trade_off(model)
        model.survives = pyo.Constraint(expr=model.worst >= model.margin)
        return self.solve(model)

    def _trade_off(self, model: Any) -> Candidate:
        """Tangents bound the convex loss from below. Each round adds finer ones around the answer."""
        model.penalty = pyo.Var(within=pyo.NonNegativeReals)
        model.tangents = pyo.ConstraintList()
        model.objective.set_value(model.cost + model.penalty)
        best, places, spacing = None, _FIRST_TANGENTS, _SPACING
        for _ in range(_MOST_ROUNDS):
            slopes = -expit(-places) / self.tradeoff
            heights = self._penalty(places) - slopes * places
            for height, slope in zip(heights.tolist(), slopes.tolist(), strict=True):
                model.tangents.add(model.penalty >= height + slope * model.worst)
            candidate = self.solve(model)
            if candidate.values is None:
                break
            best, worst = candidate, model.worst.value
            if self._penalty(worst) - model.penalty.value <= _GAP * max(1.0, model.penalty.value):
                break
            spacing /= _REFINEMENT
            places = worst + spacing * np.arange(-_REFINEMENT, _REFINEMENT + 1)
        return best or candidate

    def _penalty(self, worst: Floats) -> Floats:
        return np.logaddexp(0, -worst) / self.tradeoff
