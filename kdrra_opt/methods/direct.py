"""Direct solves: a formulation's Pyomo model goes to one solver whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import pyomo.environ as pyo

from kdrra_opt.certificates.check import Checker
from kdrra_opt.core.errors import InputError, UnsupportedModelError
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Candidate, Result, Status
from kdrra_opt.core.settings import Settings, SolverOptions
from kdrra_opt.core.validation import Floats
from kdrra_opt.formulations import FORMULATIONS, build_model
from kdrra_opt.formulations.action import action_values
from kdrra_opt.instances.instance import Instance
from kdrra_opt.solvers.backend import Capability
from kdrra_opt.solvers.choice import choose_solver
from kdrra_opt.solvers.run import Integers, Solution, optimize
from kdrra_opt.solvers.translate import Translation

# Tried in turn on an answer that a solver's tolerance has spoilt: (integers, margin factor, cut in delta).
_REPAIRS: tuple[tuple[Integers, float, float], ...] = (
    ("fix", 3, 0.0),
    ("fix", 30, 0.0),
    ("keep", 30, 1e-5),
    ("fix", 300, 1e-5),
)
_NOISE = 1e-7  # of the cost and the range: an interior-point method leaves every feature moved a little
_LEAST_SCALE = 1e-6
_MINIATURE_ATOMS = 3


class DirectSearch:
    """Builds and solves one model for each applicant. With ``warm_start``, each starts from the last."""

    algorithm = "direct"
    robust = True

    def __init__(self, instance: Instance, settings: Settings) -> None:
        self._instance, self._settings, self._checker = instance, settings, Checker(instance)
        self._formulation = FORMULATIONS[settings.formulation]
        self.evaluates = self._formulation.evaluates
        self._previous: Any = None
        needs = Capability.LINEAR
        if len(instance.points):
            needs = Translation(
                self._formulation.build(_miniature(instance), instance.region(0), settings)
            ).program.needs
        self.solver = choose_solver(settings.solver, needs, f"formulation {settings.formulation!r}")

    def __call__(self, region: Region) -> Candidate:
        started, options = perf_counter(), self._settings.options
        model = self._formulation.build(self._instance, region, self._settings)
        if self._previous is not None:
            _copy_risk_values(self._previous, model)
        built = perf_counter() - started
        try:
            self.solver, candidate = _solve(model, self._settings.solver, options, self._checker)
        except UnsupportedModelError as error:  # rules can give one applicant integers that the first lacked
            return Candidate(status=Status.UNSUPPORTED, message=str(error))
        if options.warm_start and candidate.claimed is not None:
            self._previous = model
        candidate.details["build_seconds"] = built
        return candidate


def solve_model(model: Any, solver: str = "auto", options: SolverOptions | None = None) -> Result:
    """Solve a model from ``build_model``, with whatever was added to it, and check the answer."""
    if not hasattr(model, "source"):
        raise InputError("solve_model takes a model from build_model; solvers.run.optimize takes any model")
    started, (instance, region, _) = perf_counter(), model.source
    checker = Checker(instance)
    used, candidate = _solve(model, solver, options or SolverOptions(), checker)
    if _evaluates(model):
        result = checker.evaluated(region.origin[: region.dimension], candidate)
    else:
        result = checker.result(region, candidate)
    result.solver, result.algorithm, result.seconds = used, DirectSearch.algorithm, perf_counter() - started
    return result


def root_bound(
    instance: Instance,
    point: int = 0,
    name: str = "miqcp",
    options: SolverOptions | None = None,
    **variants: Any,
) -> float | None:
    """The optimum of the continuous relaxation: infinite if that is infeasible, None if it is not solved."""
    solution = optimize(build_model(instance, name, point, **variants), options=options, integers="relax")
    return np.inf if solution.status is Status.INFEASIBLE else solution.bound


def _miniature(instance: Instance) -> Instance:
    """A few atoms of each shift: its models need what the instance's need, and take no time to build."""
    balls = []
    for ball in instance.balls:
        samples = min(ball.n_samples, _MINIATURE_ATOMS)
        kept = np.r_[:samples, np.arange(ball.n_samples, len(ball.atoms))[:_MINIATURE_ATOMS]]
        balls.append(
            replace(ball, atoms=ball.atoms[kept], n_samples=samples, gram=ball.gram[np.ix_(kept, kept)])
        )
    return replace(instance, balls=tuple(balls), points=instance.points[:1])


def _evaluates(model: Any) -> bool:
    return FORMULATIONS[model.source.settings.formulation].evaluates


def _solve(model: Any, solver: str, options: SolverOptions, checker: Checker) -> tuple[str, Candidate]:
    solution = optimize(model, solver, options)
    candidate = Candidate(status=solution.status, message=solution.message, details=solution.details)
    if _evaluates(model):
        _read_evaluation(model, candidate, checker)
        return solution.solver, candidate
    # A bound on another objective says nothing about the cost.
    if model.objective.active and model.objective.expr is model.cost and model.objective.is_minimizing():
        candidate.bound = None if solution.bound is None else max(solution.bound, 0.0)
    if solution.status.found:
        candidate.values = _repaired_action(model, solution, options, checker)
        candidate.claimed = [_claim(block, model.source.instance.delta) for block in model.shift.values()]
    return solution.solver, candidate


def _read_evaluation(model: Any, candidate: Candidate, checker: Checker) -> None:
    if not candidate.status.found:
        return
    blocks = list(model.shift.values())
    candidate.claimed = [pyo.value(block.bound) for block in blocks]
    if hasattr(blocks[0], "weights"):
        candidate.distribution = [
            np.clip([c.value for c in block.weights.values()], 0, None) for block in blocks
        ]
        return
    point = np.array(list(model.x.values()))
    if len(model.dual) and hasattr(blocks[0], "covers"):
        candidate.distribution = [
            np.clip([model.dual[row] for row in block.covers.values()], 0, None) for block in blocks
        ]
    # SCIP gives no multipliers, and at small radii the others' are less accurate than their values.
    usable = candidate.distribution is not None and checker.evaluated(point, candidate).status.found
    if not usable:
        candidate.distribution = checker.evaluation(point).distribution
    candidate.details["distribution_from"] = "multipliers" if usable else "check"


def _repaired_action(model: Any, solution: Solution, options: SolverOptions, checker: Checker) -> Floats:
    """The solved action, or one from a slightly stricter model if that fails the check."""
    details, region = solution.details, model.source.region
    values, passed = _cleaned(action_values(model), region, checker)
    details["repairs"] = 0
    for integers, factor, cut in _REPAIRS:
        if passed:
            break
        # With its integers fixed the model is quick, and worth solving even after the time limit.
        seconds = options.time_limit - (details["solve_seconds"] if integers == "keep" else 0)
        if seconds <= 0:
            continue
        with _stricter(model, factor, cut):
            again = optimize(model, solution.solver, replace(options, time_limit=seconds), integers=integers)
        details["repairs"] += 1
        for clock in ("transfer_seconds", "solve_seconds"):
            details[clock] += again.details[clock]
        if again.status.found:
            values, passed = _cleaned(action_values(model), region, checker)
    return values


def _cleaned(values: Floats, region: Region, checker: Checker) -> tuple[Floats, bool]:
    """``values`` without the moves that are only noise, if the check allows, and whether they pass it."""
    move = np.abs(values - region.origin)
    cheap = move * np.maximum(region.up, region.down) < _NOISE * max(1.0, region.cost(values))
    noise = cheap & (move < _NOISE * (region.upper - region.lower))
    for choice in (np.where(noise, region.origin, values), values):
        if checker.result(region, Candidate(choice)).status.found:
            return choice, True
    return values, False


@contextmanager
def _stricter(model: Any, factor: float, cut: float) -> Iterator[None]:
    margin, delta = model.margin.value, model.delta.value
    model.margin, model.delta = factor * margin, max(delta - cut, 0.0)
    try:
        yield
    finally:
        model.margin, model.delta = margin, delta


def _claim(block: Any, delta: float) -> float:
    """The formulation's own bound on the risk. At scale 0 no atom has any loss."""
    scale = pyo.value(getattr(block, "scale", 1.0))
    return min(max(pyo.value(block.bound) / scale, 0.0), delta) if scale > _LEAST_SCALE else 0.0


def _copy_risk_values(source: Any, target: Any) -> None:
    """The risk constraints do not involve the applicant, so one's solution is a start for the next."""
    for old, new in zip(source.shift.values(), target.shift.values(), strict=True):
        for variable in old.component_objects(pyo.Var, descend_into=False):
            if (twin := new.component(variable.local_name)) is not None:
                known = {index: value for index, value in variable.get_values().items() if index in twin}
                twin.set_values(known, skip_validation=True)
