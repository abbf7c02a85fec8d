"""Advice for a batch of applicants under any model, with the search that suits it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from time import perf_counter

from tqdm import tqdm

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
from kdrra_opt.methods.nonlinear.requirement import Ensemble, Requirement, allowed_result, certified
from kdrra_opt.methods.nonlinear.tangents import TangentSearch

FORMULATIONS = ("hinge", "envelope", "cvar", "miqcp")
_BATCH = 128  # applicants whose trial points are in memory together


def batches(actions: ActionSet, points: Floats, progress: bool = False) -> Iterator[list[Region]]:
    with tqdm(total=len(points), unit=" applicants", delay=2, leave=False, disable=not progress) as bar:
        for start in range(0, len(points), _BATCH):
            batch = points[start : start + _BATCH]
            yield [actions.region(point, index) for index, point in enumerate(batch, start)]
            bar.update(len(batch))


def has_tangents(ensemble: Ensemble) -> bool:
    return isinstance(ensemble.members, Networks) and ensemble.encode is None


class BallSearch:
    """Cheap actions that meet the ball's requirement on the real models. None is proved cheapest.

    Networks aim first at the risk constraint of the settings' formulation. Where that is out of reach, and
    for all other models, the aim is the certificate itself.
    """

    def __init__(self, ensemble: Ensemble, anchors: Anchors, delta: float, settings: Settings) -> None:
        self.requirement = requirement = Requirement(ensemble, delta)
        self._moves = MoveSearch(requirement, anchors)
        self._projection = Projection(anchors.rows.shape[1])
        self._tangents = []
        if has_tangents(ensemble):
            if settings.formulation not in ("cvar", "miqcp"):
                strict = Requirement(ensemble, delta, settings.surrogate)
                self._tangents.append(TangentSearch(strict, anchors, settings))
                settings = replace(settings, formulation="cvar")
            self._tangents.append(TangentSearch(requirement, anchors, settings))

    def __call__(self, actions: ActionSet, points: Floats, progress: bool = False) -> list[Result]:
        """A checked result for each point."""
        results = []
        for regions in batches(actions, points, progress):
            results += certified(self.requirement, self.solve(regions))
        return results

    def solve(self, regions: Sequence[Region]) -> list[Result]:
        """Allowed actions, which ``certified`` has yet to check."""
        started = perf_counter()
        results = [self._by_tangents(region) for region in regions]
        left = [
            index
            for index, result in enumerate(results)
            if result.status == Status.NO_SOLUTION and not result.message
        ]
        for index, values in zip(left, self._moves([regions[index] for index in left]), strict=True):
            results[index] = allowed_result(regions[index], Candidate(values))
            results[index].solver, results[index].algorithm = "builtin", "moves"
        for result in results:
            result.seconds = (perf_counter() - started) / len(results)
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
        """Whether the rules allow nothing, or intervals prove that too many networks reject all of it."""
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
