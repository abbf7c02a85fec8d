"""Solve every applicant of an instance, and check each answer."""

import math
import pickle
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path
from time import perf_counter

from kdrra_opt.certificates.check import Checker
from kdrra_opt.core.errors import KdrraError, UnsupportedModelError
from kdrra_opt.core.plugins import load_plugins, loaded_plugins
from kdrra_opt.core.result import Result
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import Floats, as_count
from kdrra_opt.instances.instance import Instance
from kdrra_opt.methods.cuts import CUT_FORMULATIONS
from kdrra_opt.methods.search import Search

_CHUNKS_PER_JOB = 8
_MAPPED_BYTES = 50_000_000  # smaller arrays are sent whole, as joblib takes a second to clear its maps away
_QUIET_SECONDS = 2.0


def find_recourse(
    instance: Instance, settings: Settings | None = None, *, jobs: int = 1, progress: bool = False
) -> list[Result]:
    """One checked result for each point of ``instance``, in order.

    ``jobs`` above 1 spreads the points through joblib, so ``parallel_config(backend="dask")`` applies.
    """
    return list(iterate_recourse(instance, settings, jobs=jobs, progress=progress))


def iterate_recourse(
    instance: Instance, settings: Settings | None = None, *, jobs: int = 1, progress: bool = False
) -> Iterator[Result]:
    """As :func:`find_recourse`, but yields each result once it and those before it are ready."""
    settings, count = settings or Settings(), len(instance.points)
    if min(as_count(jobs, "jobs"), count) > 1:
        results = _solve_in_workers(instance, settings, jobs)
    else:
        results = _solve(instance, settings, instance.points)
    if not progress:
        return results
    from tqdm import tqdm

    return iter(
        tqdm(results, total=count, unit=" applicants", delay=_QUIET_SECONDS, leave=False, disable=None)
    )


def choose_search(instance: Instance, settings: Settings, checker: Checker) -> Search:
    """The algorithm that the settings ask for. Each is imported only if chosen."""
    if settings.baseline:
        from kdrra_opt.methods.baselines import BASELINES

        return BASELINES[settings.baseline](instance, settings)
    if runs_builtin_cuts(settings):
        from kdrra_opt.methods.cuts.builtin import BuiltinCuts

        return BuiltinCuts(instance, settings)
    if not _runs_cuts(settings):
        from kdrra_opt.methods.direct import DirectSearch

        return DirectSearch(instance, settings)
    if settings.formulation == "worst-case":
        from kdrra_opt.methods.cuts.evaluation import BuiltinEvaluation

        return BuiltinEvaluation(checker)
    from kdrra_opt.methods.cuts.highs import HighsCuts

    return HighsCuts(instance, settings)


def runs_builtin_cuts(settings: Settings) -> bool:
    if settings.baseline or not _runs_cuts(settings):
        return False
    return settings.formulation != "worst-case" and settings.solver != "highs"


def _runs_cuts(settings: Settings) -> bool:
    name, solver, algorithm = settings.formulation, settings.solver, settings.algorithm
    masters = ("auto", "builtin") if name == "worst-case" else ("auto", "builtin", "highs")
    possible = name in CUT_FORMULATIONS and solver in masters and algorithm != "direct"
    if algorithm != "cuts" and solver != "builtin":
        # Another dual, indicators and native options describe a model that only a direct solve builds.
        wants_model = settings.dual != "compact" or settings.indicators or settings.options.native
        return possible and not (solver == "auto" and wants_model)
    if possible:
        return True
    from kdrra_opt.formulations import FORMULATIONS

    FORMULATIONS[name]  # a misspelt name is the likelier cause
    raise UnsupportedModelError(
        f"solver {solver!r} with algorithm {algorithm!r} cannot run formulation {name!r}. Cuts take "
        f"{', '.join(CUT_FORMULATIONS)} on builtin, and all but the last on highs. "
        "Try --algorithm direct, with --solver auto or a general solver."
    )


def _solve(instance: Instance, settings: Settings, points: Floats, first: int = 0) -> Iterator[Result]:
    """``first`` is the place of ``points[0]`` in the whole batch, which selects applicants' own rules."""
    checker = Checker(instance)
    search = choose_search(instance, settings, checker)
    for index, point in enumerate(points, first):
        start, region = perf_counter(), instance.actions.region(point, index)
        if search.evaluates:
            result = checker.evaluated(point, search(region))
        else:
            result = checker.result(region, search(region), search.robust)
        result.solver, result.algorithm = search.solver, search.algorithm
        result.seconds = perf_counter() - start
        yield result


def _solve_in_workers(instance: Instance, settings: Settings, jobs: int) -> Iterator[Result]:
    from joblib import Parallel, delayed

    count = len(instance.points)
    size = min(math.ceil(count / (_CHUNKS_PER_JOB * jobs)), _MAPPED_BYTES // instance.points[0].nbytes)
    shared = instance.varied(limit=1)  # a search looks at the batch's first applicant to refuse a solver
    tasks = [
        delayed(_solve_chunk)(
            shared, settings, instance.points[first : first + size], first, loaded_plugins()
        )
        for first in range(0, count, size)
    ]
    # Compiled code takes only writable arrays; "c" maps large ones copy-on-write.
    mapping = {"mmap_mode": "c", "max_nbytes": _MAPPED_BYTES}
    # Ctrl-C is for this process, which then stops the workers.
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    try:
        for results in Parallel(min(jobs, len(tasks)), return_as="generator", **mapping, **deaf)(tasks):
            yield from pickle.loads(results)
    except BrokenExecutor:
        raise KdrraError("a worker process died, perhaps for lack of memory: try fewer jobs") from None


def _solve_chunk(
    instance: Instance, settings: Settings, points: Floats, first: int, plugins: Sequence[Path]
) -> bytes:
    load_plugins(plugins)
    # joblib's own pickler would spend longer on each result than its solve took.
    return pickle.dumps(list(_solve(instance, settings, points, first)))
