"""Counterfactuals by gradient search (Wachter, Mittelstadt and Russell, 2017)."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import expit

from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Candidate, Status
from kdrra_opt.core.settings import MARGIN, Settings
from kdrra_opt.core.validation import Floats
from kdrra_opt.instances.instance import Instance
from kdrra_opt.methods.baselines.base import Baseline, aim_at
from kdrra_opt.methods.baselines.parameters import Parameters

_DEFAULTS = {"tradeoff": 0.1, "step": 0.01, "steps": 1000, "restarts": 10}
_MOMENTUM, _MEMORY, _TINY = 0.9, 0.999, 1e-8  # Adam's usual constants
_REPAIRS = 5  # in one descent


class Wachter(Baseline):
    """Descends ``-ln p + tradeoff * cost`` with AMSGrad, and stops at the first point that is accepted.

    Steps and bounds hold at every point tried. An accepted point that breaks a rule between features is
    replaced by the nearest allowed one that the model's tangent accepts. Failure halves ``tradeoff``.

    ``tangent`` gives a non-linear model's weights and intercept at a point.
    """

    algorithm = "gradient"

    def __init__(
        self, instance: Instance, settings: Settings, tangent: Callable[[Floats], Floats] | None = None
    ) -> None:
        parameters = Parameters(settings, _DEFAULTS)
        self.tradeoff, self.step = parameters.number("tradeoff", least=0), parameters.number("step", above=0)
        self.steps, self.restarts = parameters.count("steps"), parameters.count("restarts", least=0)
        super().__init__(instance, settings)
        self.linear, self.tangent = tangent is None, tangent or self._nearest_rival

    def search(self, region: Region) -> Candidate:
        self.solver, size = "builtin", region.dimension
        if self.linear and region.score_range(self.current)[1].min() <= 0:
            return Candidate(status=Status.INFEASIBLE, message=self.impossible)
        for restart in range(self.restarts + 1):
            repairs = 0
            for values, tangent in self._accepted_points(region, self.tradeoff / 2**restart):
                if not region.violation(values):
                    return Candidate(values)
                model = self.model(region, accepting=self.current if self.linear else tangent[None])
                aim_at(model, values[:size], self.ranges(region), euclidean=False)
                repaired = self.solve(model)
                if self.linear or (repaired.values is not None and self._accepts(repaired.values[:size])):
                    return repaired
                if (repairs := repairs + 1) == _REPAIRS:
                    break
            if self.seconds_left <= 0:
                return Candidate(message="the time limit was reached")
        return Candidate(message="the gradient search found no accepted point")

    def _accepted_points(self, region: Region, tradeoff: float) -> Iterator[tuple[Floats, Floats]]:
        """One descent. Whole steps are rounded for the model, and the gradient passes straight through."""
        size, units = region.dimension, self.ranges(region)
        relaxed = region.origin.clip(region.lower, region.upper)
        x, origin, lower, upper = (
            relaxed[:size],
            region.origin[:size],
            region.lower[:size],
            region.upper[:size],
        )
        up, down = region.up[:size], region.down[:size]
        mean, square, largest = np.zeros((3, size))
        pause, resume = 1, 0
        for step in range(1, self.steps + 1):
            values = region.snap(relaxed)
            tangent = self.tangent(values[:size])
            score = tangent[:-1] @ values[:size] + tangent[-1]
            if score >= MARGIN and step >= resume:
                yield values, tangent
                pause *= 4  # the next few points would only be repaired to the same one
                resume = step + pause
            if self.seconds_left <= 0:
                return
            move = x - origin
            prices = up * (move > 0) - down * (move < 0)
            if region.euclidean:
                prices *= prices * move / (np.linalg.norm(prices * move) or 1.0)
            gradient = units * (tradeoff * prices - expit(-score) * tangent[:-1])
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _MEMORY) * (gradient * gradient - square)
            np.maximum(largest, square, out=largest)
            pace = np.sqrt(largest / (1 - _MEMORY**step)) + _TINY
            x -= self.step / (1 - _MOMENTUM**step) * units * mean / pace
            x.clip(lower, upper, out=x)

    def _nearest_rival(self, x: Floats) -> Floats:
        return self.current[(self.current[:, :-1] @ x + self.current[:, -1]).argmin()]

    def _accepts(self, x: Floats) -> bool:
        return bool(self.tangent(x) @ np.append(x, 1.0) > 0)
