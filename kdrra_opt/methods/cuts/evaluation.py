"""The worst case at given points, straight from the active-set method."""

from kdrra_opt.certificates.check import Checker
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Candidate


class BuiltinEvaluation:
    solver, algorithm, robust, evaluates = "builtin", "cuts", False, True

    def __init__(self, checker: Checker) -> None:
        self._checker = checker

    def __call__(self, region: Region) -> Candidate:
        return self._checker.evaluation(region.origin[: region.dimension])
