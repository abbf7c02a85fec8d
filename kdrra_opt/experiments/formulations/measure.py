"""Time one solve or one batch in a warm worker, then measure the answer off the clock."""

import gc
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from time import perf_counter
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from kdrra_opt.certificates.check import Checker
from kdrra_opt.certificates.stress import stress_test
from kdrra_opt.core.result import Result
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import Floats
from kdrra_opt.experiments.formulations.sources import Case, build
from kdrra_opt.experiments.study import Row, Task
from kdrra_opt.formulations import FORMULATIONS
from kdrra_opt.instances.generated import random_instance
from kdrra_opt.instances.instance import Instance
from kdrra_opt.kernels.ball import MMDBall
from kdrra_opt.kernels.worst_case import maximise, new_supports
from kdrra_opt.methods.batch import find_recourse
from kdrra_opt.methods.direct import root_bound

_warm: set[tuple[str, str, str]] = set()


class Solve(NamedTuple):
    """One ``point`` of a case, or all of them as a batch. ``root`` also asks for the MIQCP's root bound."""

    case: Case
    settings: Settings
    point: int | None
    root: bool = False


def prepare(task: Task) -> None:
    """Refits and compilation, which no time limit should have to allow for."""
    case, settings, *_ = task.spec
    build(case)
    _compile("auto")
    if settings.algorithm == "cuts":
        _compile(settings.solver)


def run(task: Task) -> Iterator[Row]:
    case, settings, point, root = task.spec
    whole = build(case)
    indices = list(range(len(whole.points)))[slice(None) if point is None else slice(point, point + 1)]
    if not indices:  # a data set may reject fewer rows than the study asks for
        return
    _warm_up(settings)
    # Fresh balls, or the solve would inherit the Gram factor that an earlier one cached.
    instance = replace(whole, points=whole.points[indices], balls=tuple(map(replace, whole.balls)))
    gc.collect()
    start = perf_counter()
    results = find_recourse(instance, settings)
    setup = (perf_counter() - start - sum(result.seconds for result in results)) / len(results)
    for index, result in zip(indices, results, strict=True):
        row = {"point": index, **_outcome(result, setup), **_description(instance)}
        if point is not None and result.x is not None and not FORMULATIONS[settings.formulation].evaluates:
            row |= _risks(instance, settings, result.x, picture=point == 0)
        if root:
            row["root_bound"] = root_bound(instance, options=replace(settings.options, native={}))
        yield row


def claimed_risk(ball: MMDBall, scores: Floats, settings: Settings) -> float | None:
    """The least bound on the chance of rejection that the formulation can give at these scores.

    A solver's own value will not do: where the constraint is slack, its dual variables are arbitrary.
    """
    name = settings.formulation
    supports = new_supports([ball], unit_mass=name != "envelope")

    def worst(loss: np.ndarray) -> float:
        return float(maximise(supports, 0, loss.astype(float), np.inf)[0]) if loss.any() else 0.0

    if name in ("hinge", "envelope"):
        return worst(settings.surrogate(scores))
    if name == "miqcp" or (name == "cvar" and (scores > 0).all()):
        return worst(scores <= 0)
    if name == "cvar":
        # Convex in the slope, and nothing is gained past the one that clears the least positive score.
        steepest = 1 / scores[scores > 0].min(initial=1.0)
        best = minimize_scalar(
            lambda power: worst((1 - np.exp(power) * scores).clip(min=0)),
            bounds=(-np.log(np.abs(scores).max() + 1) - 1, np.log(steepest)),
        )
        return float(best.fun)
    return None


def _outcome(result: Result, setup: float) -> Row:
    return {
        "status": str(result.status),
        "cost": result.cost,
        "bound": result.bound,
        "seconds": result.seconds + setup,
        "worst_case": max(result.worst_case) if result.worst_case else None,
        **{name: value for name, value in result.details.items() if np.isscalar(value)},
        "claimed": max(result.details.get("claimed", [None])),
        "message": result.message,
    }


def _description(instance: Instance) -> Row:
    return {
        "features": instance.dimension,
        "shifts": len(instance.balls),
        "atoms": max(len(ball.atoms) for ball in instance.balls),
        "delta": instance.delta,
        "radius": max(ball.radius for ball in instance.balls),
        "kernel_gamma": instance.balls[0].kernel.gamma,
    }


def _risks(instance: Instance, settings: Settings, x: Floats, picture: bool) -> Row:
    scores = [instance.scores(ball.atoms, x) for ball in instance.balls]
    claims = [claimed_risk(*pair, settings) for pair in zip(instance.balls, scores, strict=True)]
    row: Row = {"stress": max(stress_test(instance, x))}
    if known := [claim for claim in claims if claim is not None]:
        row["claimed"] = max(known)
    if picture and (scores[0] <= 0).any():
        ball = instance.balls[0]
        embedded = ball.gram @ ball.center
        row["_atoms"] = {
            "samples": ball.n_samples,
            "score": scores[0],
            "distance": np.sqrt((1 - 2 * embedded + embedded @ ball.center).clip(min=0)),
            "weight": (Checker(instance).evaluation(x).distribution or [])[0],
        }
    return row


@cache
def _small_instance() -> Instance:
    return random_instance(features=3, atoms=6, points=1)


@cache
def _compile(solver: str) -> None:
    find_recourse(_small_instance(), Settings("miqcp", solver))


def _warm_up(settings: Settings) -> None:
    """Pay for imports, licence checks and first calls before the clock starts."""
    method = settings.formulation, settings.solver, settings.algorithm
    if method not in _warm:
        _warm.add(method)
        with suppress(Exception):  # the timed solve meets the same fault, and records it
            find_recourse(_small_instance(), settings)
        gc.collect()
        gc.freeze()  # later collections then skip the libraries' own objects
