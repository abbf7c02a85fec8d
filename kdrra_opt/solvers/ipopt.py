"""Ipopt, through cyipopt: open source; a local method, so it gets convex continuous programs only."""

from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from kdrra_opt.core.result import Status
from kdrra_opt.core.validation import Floats
from kdrra_opt.solvers.backend import Backend, Capability, Outcome

if TYPE_CHECKING:
    from kdrra_opt.solvers.program import Program

_LEAST_AXIS = 1e-9
_SOLVED, _LOCALLY_INFEASIBLE, _DIVERGING = 0, 2, 4


class Ipopt(Backend):
    module = "cyipopt"
    capabilities = Capability.CONE

    def transfer(self) -> None:
        import cyipopt

        program, options = self.program, self.options
        axes, lower = [cone.columns[0] for cone in program.cones], program.lower.copy()
        lower[axes] = np.maximum(lower[axes], _LEAST_AXIS)
        self.start = np.zeros(len(lower))
        self.start[axes] = 1.0
        if options.warm_start:
            self.start = np.where(np.isnan(program.start), self.start, program.start)
        curved_upper = np.r_[np.zeros(len(axes)), [row.upper for row in program.quadratics]]
        row_lower = np.r_[program.row_lower, np.full(len(curved_upper), -np.inf)]
        row_upper = np.r_[program.row_upper, curved_upper]
        self.functions = _Functions(program)
        self.solver = cyipopt.Problem(
            len(lower), len(row_lower), self.functions, lower, program.upper, row_lower, row_upper
        )
        common = {
            "print_level": 5 if options.log else 0,
            "sb": "yes",
            "bound_relax_factor": 0.0,  # a relaxed bound would let a cone's axis reach 0
            "mu_strategy": "adaptive",
        }
        for name, value in {**common, **options.native}.items():
            with self.native_option(name, TypeError):
                self.solver.add_option(name, value)

    def run(self) -> Outcome:
        self.functions.deadline = perf_counter() + self.options.time_limit
        values, info = self.solver.solve(self.start)
        if info["status"] == _SOLVED:
            duals = -info["mult_g"][: len(self.program.row_lower)]
            return Outcome(Status.OPTIMAL, values, info["obj_val"] + self.program.offset, duals)
        if info["status"] == _LOCALLY_INFEASIBLE:
            return Outcome(Status.NO_SOLUTION, message="Ipopt: locally infeasible, which is not a proof")
        if info["status"] == _DIVERGING:
            return Outcome(Status.ERROR, message="Ipopt: unbounded, or diverging")
        late = perf_counter() > self.functions.deadline
        # The recheck keeps the last iterate only if it is feasible.
        return Outcome(
            Status.FEASIBLE, values, message=f"Ipopt: {'time limit' if late else info['status_msg'].decode()}"
        )


class _Functions:
    """Ipopt's callbacks. A cone is ``w'w / t - t <= 0``: convex, smooth, and as tight as the norm."""

    def __init__(self, program: "Program") -> None:
        self.program, self.entries, self.deadline = program, program.rows.tocoo(), np.inf

    def objective(self, values: Floats) -> float:
        return float(self.program.objective @ values)

    def gradient(self, values: Floats) -> Floats:
        return self.program.objective

    def constraints(self, values: Floats) -> Floats:
        curved = []
        for cone in self.program.cones:
            u = cone.scales * values[cone.columns]
            curved.append(u[1:] @ u[1:] / u[0] - u[0])
        for row in self.program.quadratics:
            u = values[row.columns]
            curved.append(u @ row.matrix @ u + row.linear @ u)
        return np.r_[self.program.rows @ values, curved]

    def jacobianstructure(self) -> tuple[Any, Any]:
        columns = [cone.columns for cone in self.program.cones] + [
            row.columns for row in self.program.quadratics
        ]
        rows = [np.full(len(part), index) for index, part in enumerate(columns, self.entries.shape[0])]
        return np.concatenate([self.entries.row, *rows]), np.concatenate([self.entries.col, *columns])

    def jacobian(self, values: Floats) -> Floats:
        parts = [self.entries.data]
        for cone in self.program.cones:
            u = cone.scales * values[cone.columns]
            ratio = u[1:] / u[0]
            parts.append(cone.scales * np.r_[-ratio @ ratio - 1, 2 * ratio])
        parts += [2 * row.matrix @ values[row.columns] + row.linear for row in self.program.quadratics]
        return np.concatenate(parts)

    def hessianstructure(self) -> tuple[Any, Any]:
        """A cone's diagonal and then its axis's column; a quadratic row's triangle. Repeats add up."""
        pairs = [np.zeros((2, 1), dtype=int)]  # cyipopt takes an empty structure for a missing one
        for columns, _ in self.program.cones:
            pairs += [np.array([columns, columns]), np.array(np.broadcast_arrays(columns[1:], columns[0]))]
        pairs += [row.columns[np.array(np.tril_indices(len(row.columns)))] for row in self.program.quadratics]
        places = np.hstack(pairs)
        return places.max(axis=0), places.min(axis=0)

    def hessian(self, values: Floats, multipliers: Floats, _objective_factor: float) -> Floats:
        parts, weights = [np.zeros(1)], iter(multipliers[self.entries.shape[0] :])
        for columns, scales in self.program.cones:
            u = scales * values[columns]
            ratio, weight = u[1:] / u[0], 2 * next(weights) / u[0]
            diagonal = scales**2 * np.r_[ratio @ ratio, np.ones(len(ratio))]
            parts += [weight * diagonal, -weight * scales[0] * scales[1:] * ratio]
        for row in self.program.quadratics:
            parts.append(2 * next(weights) * row.matrix[np.tril_indices(len(row.columns))])
        return np.concatenate(parts)

    def intermediate(self, *_progress: Any) -> bool:
        """Stop at the time limit: releases before 3.14 have no wall-clock option."""
        return perf_counter() < self.deadline
