"""Advice for a batch of applicants under any model, with the search that suits it."""

from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter

from kdrra_opt.classifiers.network import Networks
from kdrra_opt.classifiers.network_bounds import score_range
from kdrra_opt.core.actions import ActionSet
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Candidate, Result, Status
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import Floats
from kdrra_opt.methods.nonlinear.anchors import Anchors
from kdrra_opt.methods.nonlinear.moves import MoveSearch
from kdrra_opt.methods.nonlinear.projection import Projection
from kdrra_opt.methods.nonlinear.requirement import Ensemble, Requirement, allowed_result, certify
from kdrra_opt.methods.nonlinear.tangents import TangentSearch

BATCH = 256  # applicants whose trial points are in memory together


def has_tangents(ensemble: Ensemble) -> bool:
    return isinstance(ensemble.members, Networks) and ensemble.encode is None


class BallSearch:
    """Cheap actions that meet the ball's requirement on the real models. None is proved cheapest.

    Networks aim first at the risk constraint of the settings' formulation. Where that is out of reach, and for
    all other models, the aim is the certificate itself.
    """

    def __init__(
        self, ensemble: Ensemble, anchors: Anchors, delta: float, settings: Settings, margin: float = 0.0
    ) -> None:
        self.requirement = requirement = Requirement(ensemble, delta, margin)
        self._moves = MoveSearch(requirement, anchors)
        self._projection = Projection(anchors.rows.shape[1])
        self._tangents = []
        if has_tangents(ensemble):
            if settings.formulation not in ("cvar", "miqcp"):
                strict = Requirement(ensemble, delta, margin, settings.surrogate)
                self._tangents.append(TangentSearch(strict, anchors, settings))
                settings = replace(settings, formulation="cvar")
            self._tangents.append(TangentSearch(requirement, anchors, settings))

    def __call__(self, actions: ActionSet, points: Floats) -> list[Result]:
        results = []
        for start in range(0, len(points), BATCH):
            began, batch = perf_counter(), enumerate(points[start : start + BATCH], start)
            part = self.solve([actions.region(point, index) for index, point in batch])
            certify(self.requirement, part)
            for result in part:
                result.seconds = (perf_counter() - began) / len(part)
            results += part
        return results

    def solve(self, regions: Sequence[Region]) -> list[Result]:
        """Allowed actions, which ``certify`` has yet to check."""
        results = [self._by_tangents(region) for region in regions]
        left = [
            index
            for index, result in enumerate(results)
            if result.status == Status.NO_SOLUTION and not result.message
        ]
        for index, values in zip(left, self._moves([regions[index] for index in left]), strict=True):
            results[index] = allowed_result(regions[index], Candidate(values))
            results[index].solver, results[index].algorithm = "builtin", "moves"
        return results

    def _by_tangents(self, region: Region) -> Result:
        if self._hopeless(region):
            return Result(Status.INFEASIBLE)
        result = Result(Status.NO_SOLUTION)
        for search in self._tangents:
            result = allowed_result(region, search(region))
            result.solver, result.algorithm = search.solver, f"tangents ({search.formulation})"
            if result.status != Status.NO_SOLUTION or result.message:
                break
        return result

    def _hopeless(self, region: Region) -> bool:
        """Whether the rules allow nothing, or interval arithmetic proves that too many networks reject it all."""
        if self._projection.empty(region):
            return True
        ensemble = self.requirement.ensemble
        if not isinstance(ensemble.members, Networks) or ensemble.encode is not None:
            return False
        least, greatest = score_range(
            ensemble.members, region.lower[: region.dimension], region.upper[: region.dimension]
        )
        return not self.requirement.met(
            ensemble.mix.clip(min=0) @ greatest + ensemble.mix.clip(max=0) @ least
        )
