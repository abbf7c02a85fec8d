"""The allowed action nearest to a wish, for searches that do not read the rules themselves."""

from typing import NamedTuple

import numpy as np

from kdrra_opt.core.actions import Box
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Status
from kdrra_opt.core.settings import Settings, SolverOptions
from kdrra_opt.core.validation import Floats
from kdrra_opt.instances.instance import Instance
from kdrra_opt.kernels.ball import Shift
from kdrra_opt.methods.nonlinear.budget import BudgetedCuts

_INSISTENCE = 20.0
_ROUNDS = 500
NOISE = 1e-8  # a solver's move this small is no advice


class Only(NamedTuple):
    """An action set for an instance whose search is handed its regions one by one."""

    only: Region

    @property
    def dimension(self) -> int:
        return self.only.dimension

    def region(self, point: Floats, index: int) -> Region:
        return self.only


class Projection:
    def __init__(self, dimension: int) -> None:
        content, zero = np.append(np.zeros(dimension), 2.0), np.zeros(dimension)
        no_risk = Instance.from_shifts(content, [Shift([content], radius=0)], Box(zero, zero), [])
        self._cheapest = BudgetedCuts(no_risk, Settings(options=SolverOptions(gap=1e-4)), _ROUNDS)

    def empty(self, region: Region) -> bool:
        """Whether the rules are proved to allow nothing."""
        return self._cheapest(region).status == Status.INFEASIBLE

    def __call__(self, region: Region, wish: Floats, base: Floats) -> Floats | None:
        """An allowed action near ``wish``, with its helpers. Changes from ``base`` are the last to give."""
        size = region.dimension
        values = region.snap(np.concatenate([wish, region.origin[size:]]))
        if len(values) == size and region.violation(values) is None:
            return values
        spans = np.where(region.upper > region.lower, region.upper - region.lower, 1.0)
        weights = np.zeros(len(values))
        weights[:size] = np.where(wish == base[:size], 1.0, _INSISTENCE) / spans[:size]
        nearest = self._solve(region._replace(origin=values, up=weights, down=weights, euclidean=False))
        if nearest is None or len(values) == size:
            return nearest
        # Helpers can carry cost, so choose them again for the features found.
        lower, upper = (
            np.concatenate([nearest[:size], side[size:]]) for side in (region.lower, region.upper)
        )
        return self._solve(region._replace(lower=lower, upper=upper))

    def _solve(self, region: Region) -> Floats | None:
        if (values := self._cheapest(region).values) is None:
            return None
        values = region.snap(values, NOISE)
        return None if region.violation(values) else values
