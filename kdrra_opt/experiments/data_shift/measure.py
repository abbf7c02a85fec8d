"""Run one method on one case. Times are CPU seconds."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from time import process_time
from typing import Any

from kdrra_opt.core.result import Result
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import Floats
from kdrra_opt.experiments.data_shift.case import Case
from kdrra_opt.experiments.study import Row, Task
from kdrra_opt.methods.baselines.local import LocalModel
from kdrra_opt.methods.nonlinear.ladder import climb
from kdrra_opt.methods.nonlinear.routes import network_search
from kdrra_opt.methods.nonlinear.wasserstein import DataShiftCertificate, ScoutLadder
from kdrra_opt.methods.nonlinear.weight_box import SampledBox, survives_box

Outcome = tuple[list[Result], Row]

_case = lru_cache(1)(Case)


def run(task: Task) -> Iterator[Row]:
    case = _case(task.spec)
    results, shared = METHODS[task.key["method"]](case)
    for index, (point, result) in enumerate(zip(case.points, results, strict=True)):
        # As in the paper, a ladder that ends without a pass is judged by its last action.
        x = result.details.get("uncertified", result.x)
        yield {
            "point": index,
            "status": result.status,
            "found": x is not None,
            "certified": result.x is not None and task.key["method"] != "roar",
            **({"v1": 0.0, "v2": 0.0, "v2_updated": 0.0} if x is None else case.judged(point, x)),
            "seconds": result.seconds,
            "rungs": result.details.get("rungs"),
            **shared,
        }


def _timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    started = process_time()
    return function(*arguments, **options), process_time() - started


def _ladder(generator: str, certifier: str, case: Case) -> Outcome:
    passes: Callable[[Floats], bool]
    if certifier == "wasserstein":
        certificate, built = case.certificate
        passes, shared = certificate.passes, {"radius": certificate.radius, "draws": case.wilks.draws}
    elif certifier == "apds":
        box, built = _timed(SampledBox, case.current, case.wilks, case.design.seed)
        passes, shared = lambda x: box.largest_slack(x) >= case.slack, {"slack": case.slack}
    else:
        passes, built, shared = (
            partial(survives_box, case.current, slack=case.slack),
            0.0,
            {"slack": case.slack},
        )
    tests: list[float] = []

    def timed_test(x: Floats) -> bool:
        passed, seconds = _timed(passes, x)
        tests.append(seconds)
        return passed

    results = climb(case.generators[generator], case.regions, timed_test)
    for result in results:
        result.seconds += sum(tests) / len(results)
    return results, {**shared, "build_seconds": built, "test_seconds": sum(tests) / max(len(tests), 1)}


def _roar(case: Case) -> Outcome:
    local, settings = LocalModel(case.current, case.X, case.design.seed), Settings(baseline="roar")
    results, seconds = _timed(
        lambda: [local.solve(local.instance(region), settings) for region in case.regions]
    )
    return _evenly(results, seconds), {"build_seconds": 0.0}


def _wasserstein(case: Case) -> Outcome:
    copies = case.copies(case.mixture)
    ladder, scouted = _timed(ScoutLadder, copies)
    certificate, built = _timed(DataShiftCertificate, copies, case.wilks)
    results, seconds = _timed(certificate.search, ladder, case.regions)
    for result in results:  # a user never gets these
        result.details.pop("uncertified", None)
    return _evenly(results, seconds), {"build_seconds": built + scouted, "radius": certificate.radius}


def _ball(center: str, case: Case) -> Outcome:
    options = {"recent": case.recent, "center": center, "seed": case.design.seed}
    search, built = _timed(network_search, case.current, case.template, case.X, case.y, **options)
    return _evenly(*_timed(search, case.actions, case.points)), {"build_seconds": built}


def _evenly(results: list[Result], seconds: float) -> list[Result]:
    for result in results:
        result.seconds = seconds / len(results)
    return results


METHODS: dict[str, Callable[[Case], Outcome]] = {
    **{
        f"{generator}-{certifier}": partial(_ladder, generator, certifier)
        for generator in ("proto", "milp")
        for certifier in ("apds", "rf", "wasserstein")
    },
    "roar": _roar,
    "wasserstein": _wasserstein,
    "kdrra": partial(_ball, "empirical"),
    "bkdrra": partial(_ball, "bayes"),
}
