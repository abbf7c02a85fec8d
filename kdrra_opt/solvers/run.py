"""Solve a Pyomo model on any back end, and recheck what comes back."""

from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, Literal

import numpy as np
from pyomo.core import Suffix

from kdrra_opt.core.result import Status
from kdrra_opt.core.settings import SolverOptions
from kdrra_opt.solvers import SOLVERS
from kdrra_opt.solvers.backend import Outcome
from kdrra_opt.solvers.choice import choose_solver
from kdrra_opt.solvers.program import Program
from kdrra_opt.solvers.translate import Translation

FEASIBILITY = 1e-5  # ten times the solvers' own tolerance
_NO_BOUND = 1e19  # solvers write infinity as 1e20 or more
Integers = Literal["keep", "relax", "fix"]


@dataclass(frozen=True)
class Solution:
    """How a solve ended. With ``status.found``, the model's variables hold the answer.

    ``optimal`` means that the requested gap was reached; ``bound`` is what the solver proved.
    ``details`` has ``transfer_seconds``, ``solve_seconds``, the model's sizes and, if counted, ``nodes``.
    """

    status: Status
    solver: str
    objective: float | None
    bound: float | None
    message: str
    details: dict[str, Any]


def optimize(
    model: Any,
    solver: str = "auto",
    options: SolverOptions | None = None,
    *,
    integers: Integers = "keep",
) -> Solution:
    """Solve ``model`` and load the answer into it, with row duals if it has a Suffix named ``dual``.

    ``integers="relax"`` solves the continuous relaxation, and ``"fix"`` holds each integer at its current
    value. Neither changes the model. A solver that cannot take the model raises UnsupportedModelError.
    """
    started = perf_counter()
    translation = Translation(model)
    program = translation.program
    if integers != "keep":
        program = {"relax": program.relaxed, "fix": program.with_integers_fixed}[integers]()
    details = {"transfer_seconds": perf_counter() - started, "solve_seconds": 0.0, **program.sizes}
    solver = choose_solver(solver, program.needs)
    outcome = _settled(program) or _checked_run(solver, program, options or SolverOptions(), details)
    objective = bound = None
    if outcome.values is not None:
        objective = translation.sign * float(program.objective @ outcome.values + program.offset)
        for variable, value in zip(translation.variables, outcome.values.tolist(), strict=True):
            variable.set_value(value, skip_validation=True)
    if outcome.bound is not None and abs(outcome.bound) < _NO_BOUND:
        bound = translation.sign * float(outcome.bound)
    if isinstance(suffix := model.component("dual"), Suffix):
        suffix.clear()
        if outcome.duals is not None:
            duals = (translation.sign * outcome.duals).tolist()
            suffix.update(zip(translation.constraints, duals, strict=True))
    return Solution(outcome.status, solver, objective, bound, outcome.message, details)


def _settled(program: Program) -> Outcome | None:
    """The outcome of a program that solvers take for an error: crossed bounds, or no variables."""
    if (program.lower > program.upper).any() or (program.row_lower > program.row_upper).any():
        return Outcome(Status.INFEASIBLE)
    if len(program.lower):
        return None
    if program.violation(np.empty(0)) > 0:
        return Outcome(Status.INFEASIBLE)
    return Outcome(Status.OPTIMAL, np.empty(0), program.offset)


def _run(solver: str, program: Program, options: SolverOptions, details: dict[str, Any]) -> Outcome:
    started, units = perf_counter(), program.column_units()
    backend = SOLVERS[solver](program.in_units(units), options)
    backend.transfer()
    transferred = perf_counter()
    outcome = backend.run()
    details["transfer_seconds"] += transferred - started
    details["solve_seconds"] += perf_counter() - transferred
    if outcome.nodes is not None:
        details["nodes"] = outcome.nodes
    return outcome if outcome.values is None else outcome._replace(values=outcome.values * units)


def _checked_run(solver: str, program: Program, options: SolverOptions, details: dict[str, Any]) -> Outcome:
    """Run the solver, and keep its answer only if it is feasible with its integers rounded."""
    outcome = _run(solver, program, options, details)
    if outcome.values is None or not outcome.status.found:
        bound = outcome.bound if outcome.status is Status.NO_SOLUTION else None
        return Outcome(outcome.status, bound=bound, message=outcome.message)
    values = np.where(program.integer, np.round(outcome.values), outcome.values)
    violation = program.violation(values)
    if violation <= FEASIBILITY:
        return outcome._replace(values=values)
    message = f"the solver's answer breaks a constraint by {violation:.1e}"
    if program.integer.any():
        # A nearly whole number times a big-M is a real slack; the rounded choice may still be a good one.
        fixed = _checked_run(solver, replace(program, start=values).with_integers_fixed(), options, details)
        if fixed.status.found:
            return Outcome(Status.FEASIBLE, fixed.values, outcome.bound)
        message += " once its integers are rounded: tighten the bounds"
    if outcome.status is Status.FEASIBLE:
        return Outcome(Status.NO_SOLUTION, bound=outcome.bound, message=outcome.message)
    return Outcome(Status.ERROR, message=message)
