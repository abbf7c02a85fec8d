"""The built-in solver with a budget of work, so that an answer does not depend on the machine's load."""

import math
from time import perf_counter

from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Candidate
from kdrra_opt.core.settings import Settings
from kdrra_opt.instances.instance import Instance
from kdrra_opt.methods.cuts import tree
from kdrra_opt.methods.cuts.builtin import BuiltinCuts


class BudgetedCuts(BuiltinCuts):
    """Stops after ``rounds`` rounds of a fixed number of steps. ``spent`` counts those of the last call."""

    def __init__(self, instance: Instance, settings: Settings, rounds: int) -> None:
        self._rounds, self.spent = rounds, 0
        super().__init__(instance, settings)

    def __call__(self, region: Region) -> Candidate:
        self.spent = 0
        return super().__call__(region)

    def _explore(self, gap: float, deadline: float) -> int:
        while True:
            outcome = super()._explore(gap, -math.inf)  # a deadline in the past gives exactly one round
            self.spent += 1
            if outcome != tree.PAUSED or self.spent >= self._rounds or perf_counter() >= deadline:
                return outcome
