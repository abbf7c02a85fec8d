"""Linear methods on a non-linear model, through LIME surrogates at each applicant."""

from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from kdrra_opt.certificates.check import Checker
from kdrra_opt.classifiers.lime import Lime
from kdrra_opt.core.actions import ActionSet
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Result, Status
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import Floats
from kdrra_opt.instances.instance import Instance
from kdrra_opt.kernels.ball import Shift
from kdrra_opt.methods.baselines.wachter import Wachter
from kdrra_opt.methods.batch import find_recourse
from kdrra_opt.methods.nonlinear.projection import Only

_LOCAL_DEFAULTS = {"dirrac": {"budget": 0.8}, "gaussian-dirrac": {"budget": 0.8}}  # as in DiRRAc's own code
_MOST_REFERENCE_ROWS = 2000  # AR sorts them anew for every applicant


class LocalModel:
    """``model.scores(points)`` gives logits as (1, points). With ``model.linearised``, Wachter uses that."""

    def __init__(self, model: Any, rows: Floats, seed: int = 0) -> None:
        self.model, self.lime = model, Lime(rows.std(axis=0), seed)
        self._reference = rows[:: 1 + (len(rows) - 1) // _MOST_REFERENCE_ROWS]

    def instance(self, region: Region) -> Instance:
        """One applicant's linear problem: the LIME fits are its samples, and their mean its current model."""
        point = region.origin[: region.dimension]
        [fits] = self.lime(self.model.scores, point)
        instance = Instance.from_shifts(fits.mean(axis=0), [Shift(fits)], Only(region), point[None])
        return replace(instance, reference=self._reference)

    def solve(self, instance: Instance, settings: Settings) -> Result:
        """The answer to the linear problem, checked against that alone: the real model may reject it."""
        if settings.baseline != "wachter" or not hasattr(self.model, "linearised"):
            parameters = {**_LOCAL_DEFAULTS.get(settings.baseline or "", {}), **settings.parameters}
            return find_recourse(instance, replace(settings, parameters=parameters))[0]
        started, region = perf_counter(), instance.region(0)
        search = Wachter(instance, settings, self._tangent)
        candidate = search(region)
        if candidate.values is not None:
            instance = replace(instance, nominal=self._tangent(candidate.values[: region.dimension]))
        result = Checker(instance).result(region, candidate, robust=False)
        return replace(
            result, solver=search.solver, algorithm=search.algorithm, seconds=perf_counter() - started
        )

    def _tangent(self, x: Floats) -> Floats:
        return self.model.linearised(x)[0]


def local_recourse(
    model: Any, rows: Floats, actions: ActionSet, points: Floats, settings: Settings
) -> list[Result]:
    """Each point's advice, kept only if the real ``model`` (see :class:`LocalModel`) accepts it.

    A surrogate proves nothing about the model, so no result is ``optimal`` or ``infeasible``, or has a
    bound or a worst case.
    """
    local, results = LocalModel(model, rows, settings.options.seed), []
    for index, point in enumerate(points):
        started = perf_counter()
        result = local.solve(local.instance(actions.region(point, index)), settings)
        if result.x is not None and not np.all(model.scores(result.x[None]) > 0):
            message = "the model rejects the advice that its LIME surrogate accepts"
            result = replace(result, status=Status.NO_SOLUTION, x=None, cost=None, message=message)
        elif result.status is Status.INFEASIBLE:
            result.status, result.message = Status.NO_SOLUTION, f"on the LIME surrogate, {result.message}"
        elif result.status is Status.OPTIMAL:
            result.status = Status.FEASIBLE
        results.append(replace(result, bound=None, worst_case=None, seconds=perf_counter() - started))
    return results
