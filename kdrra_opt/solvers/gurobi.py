"""Gurobi: commercial; its Python package comes with a size-limited licence."""

from functools import cache
from typing import Any

import numpy as np

from kdrra_opt.core.result import Status
from kdrra_opt.solvers.backend import Backend, Capability, Licence, Outcome

_MOST_VARIABLES_WHEN_LIMITED = 2000


@cache
def _environment() -> Any:
    """The process's silent environment, or None without a licence."""
    import gurobipy

    try:
        return gurobipy.Env(params={"OutputFlag": 0})
    except gurobipy.GurobiError:
        return None


class Gurobi(Backend):
    solver: Any
    variables: Any

    module = "gurobipy"
    capabilities = Capability.INTEGER | Capability.CONE | Capability.INDICATOR | Capability.NONCONVEX

    @classmethod
    def licence(cls) -> Licence:
        import gurobipy

        if _environment() is None:
            return Licence.MISSING
        with gurobipy.Model(env=_environment()) as probe:
            probe.addMVar(_MOST_VARIABLES_WHEN_LIMITED + 1)
            try:
                probe.optimize()
            except gurobipy.GurobiError:
                return Licence.LIMITED
        return Licence.FULL

    def transfer(self) -> None:
        import gurobipy

        if _environment() is None:
            return
        program, options = self.program, self.options
        self.solver = gurobipy.Model(env=_environment())
        solver = self.solver
        common = {
            "TimeLimit": options.time_limit,
            "MIPGap": options.gap,
            "Threads": options.threads,
            "Seed": options.seed % 2_000_000_000,
            "BarHomogeneous": 1,  # the default barrier leaves most infeasible cone programs undecided
            "BarQCPConvTol": 1e-8,
            "QCPDual": int(not program.integer.any() and Capability.NONCONVEX not in program.needs),
            "OutputFlag": int(options.log),
        }
        for name, value in {**common, **options.native}.items():
            with self.native_option(name, gurobipy.GurobiError, AttributeError, TypeError, ValueError):
                setattr(solver.Params, name, value)
        kinds = np.where(program.integer, "I", "C")
        kinds[list(program.indicators.values())] = "B"
        self.variables = v = solver.addMVar(
            len(kinds), program.lower, program.upper, program.objective, kinds
        )
        solver.ObjCon = program.offset
        self._add_rows()
        for cone in program.cones:
            squares, members = np.r_[-(cone.scales[0] ** 2), cone.scales[1:] ** 2], v[cone.columns].tolist()
            body = gurobipy.QuadExpr()
            body.addTerms(squares.tolist(), members, members)
            solver.addQConstr(body <= 0)
        for row in program.quadratics:
            solver.addMQConstr(row.matrix, row.linear, "<", row.upper, *[v[row.columns]] * 3)
        if options.warm_start:
            v.Start = np.where(
                program.integer & ~np.isnan(program.start), program.start, gurobipy.GRB.UNDEFINED
            )
        solver.update()

    def _add_rows(self) -> None:
        from gurobipy import LinExpr

        program, v = self.program, self.variables
        lower, upper = program.row_lower, program.row_upper
        switched = np.isin(np.arange(len(lower)), list(program.indicators))
        self.groups = []
        for sense, side, chosen in (
            ("=", upper, lower == upper),
            ("<", upper, np.isfinite(upper) & (lower < upper)),
            (">", lower, np.isfinite(lower) & (lower < upper)),
        ):
            plain = chosen & ~switched
            self.groups.append((plain, self.solver.addMConstr(program.rows[plain], v, sense, side[plain])))
            for index in np.flatnonzero(chosen & switched).tolist():
                columns, coefficients = program.row(index)
                body = LinExpr(coefficients, v[columns].tolist())
                binary = v[program.indicators[index]].item()
                self.solver.addGenConstrIndicator(binary, False, body, sense, side[index])

    def run(self) -> Outcome:
        from gurobipy import GRB, GurobiError

        if _environment() is None:
            return Outcome(Status.UNLICENSED, message="Gurobi found no valid licence")
        with self.solver as solver:
            try:
                solver.optimize()
                if solver.Status == GRB.INF_OR_UNBD:
                    solver.Params.DualReductions = 0
                    solver.optimize()
            except GurobiError as error:
                if error.errno == GRB.Error.SIZE_LIMIT_EXCEEDED:
                    return Outcome(
                        Status.UNLICENSED, message="the model is too large for Gurobi's size-limited licence"
                    )
                return Outcome(Status.ERROR, message=f"Gurobi: {error}")
            return self._outcome()

    def _outcome(self) -> Outcome:
        from gurobipy import GRB

        solver, end = self.solver, self.solver.Status
        names = {getattr(GRB.Status, name): name.lower() for name in dir(GRB.Status) if name.isupper()}
        message = f"Gurobi: {names.get(end, end)}"
        if end == GRB.INTERRUPTED:
            raise KeyboardInterrupt
        if end == GRB.INFEASIBLE:
            return Outcome(Status.INFEASIBLE)
        if end in (GRB.UNBOUNDED, GRB.INF_OR_UNBD):
            return Outcome(Status.ERROR, message=message)
        bound, nodes = (solver.ObjBound, int(solver.NodeCount)) if solver.IsMIP else (None, None)
        if not solver.SolCount:
            return Outcome(Status.NO_SOLUTION, bound=bound, message=message, nodes=nodes)
        if end != GRB.OPTIMAL:
            return Outcome(Status.FEASIBLE, self.variables.X, bound, message=message, nodes=nodes)
        if solver.IsMIP:
            return Outcome(Status.OPTIMAL, self.variables.X, bound, nodes=nodes)
        return Outcome(Status.OPTIMAL, self.variables.X, solver.ObjVal, self._duals())

    def _duals(self) -> Any:
        from gurobipy import GurobiError

        duals = np.zeros(len(self.program.row_lower))
        try:
            for chosen, rows in self.groups:
                duals[chosen] += rows.Pi
        except (GurobiError, AttributeError):  # Gurobi withholds duals that it finds inaccurate
            return None
        return duals
