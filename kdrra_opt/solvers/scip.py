"""SCIP: open source; the default for cones together with integers."""

from contextlib import nullcontext

import numpy as np

from kdrra_opt.core.result import Status
from kdrra_opt.solvers.backend import Backend, Capability, Outcome


class Scip(Backend):
    module = "pyscipopt"
    capabilities = Capability.INTEGER | Capability.CONE | Capability.INDICATOR | Capability.NONCONVEX

    def transfer(self) -> None:
        import pyscipopt

        program, options = self.program, self.options
        self.solver = solver = pyscipopt.Model()
        solver.hideOutput(not options.log)
        common = {
            "limits/time": min(options.time_limit, solver.infinity()),
            "limits/gap": options.gap,
            "limits/absgap": 1e-7,  # no relative gap closes at an optimum of 0
            "lp/threads": options.threads,
            "randomization/randomseedshift": options.seed % 2**31,
        }
        if program.cones and not program.integer.any():
            common["presolving/maxrounds"] = 0  # after presolve, the root of such a model can run without end
        for name, value in {**common, **options.native}.items():
            with self.native_option(name, LookupError, ValueError, TypeError):
                solver.setParam(name, value)
        self.variables = [
            solver.addVar(
                lb=lower, ub=upper, obj=cost, vtype="CIB"[whole + (whole and (lower, upper) == (0, 1))]
            )
            for lower, upper, cost, whole in zip(
                program.lower, program.upper, program.objective, program.integer.tolist(), strict=True
            )
        ]
        solver.addObjoffset(program.offset)
        self._add_rows()
        self._add_cones()
        known = np.flatnonzero(program.integer & ~np.isnan(program.start))
        if options.warm_start and len(known):
            solver.setParam("heuristics/completesol/maxunknownrate", 1.0)
            start = solver.createPartialSol()
            for column in known:
                solver.setSolVal(start, self.variables[column], program.start[column])
            solver.addSol(start)

    def _add_rows(self) -> None:
        from pyscipopt import Expr, ExprCons
        from pyscipopt.scip import Term

        program, terms = self.program, [Term(variable) for variable in self.variables]
        for index, sides in enumerate(zip(program.row_lower, program.row_upper, strict=True)):
            if np.isinf(sides).all():
                continue
            columns, coefficients = program.row(index)
            body = Expr(dict(zip([terms[column] for column in columns], coefficients, strict=True)))
            row = ExprCons(body, *(None if np.isinf(side) else side for side in sides))
            if index in program.indicators:
                self.solver.addConsIndicator(row, self.variables[program.indicators[index]], activeone=False)
            else:
                self.solver.addCons(row)

    def _add_cones(self) -> None:
        from pyscipopt import quicksum, sqrt

        for cone in self.program.cones:
            # Once presolve substitutes for these, the tree can run to thousands of nodes on a few integers.
            for column in cone.columns if self.program.integer.any() else ():
                self.solver.markDoNotAggrVar(self.variables[column])
                self.solver.markDoNotMultaggrVar(self.variables[column])
            axis, *members = (
                scale * self.variables[column]
                for column, scale in zip(cone.columns, cone.scales.tolist(), strict=True)
            )
            # The squared form would square the feasibility tolerance too.
            self.solver.addCons(sqrt(quicksum(member * member for member in members)) <= axis)
        for row in self.program.quadratics:
            u = [self.variables[column] for column in row.columns]
            entries = row.matrix.tolist()
            square = quicksum(entries[i][j] * u[i] * u[j] for i, j in np.argwhere(row.matrix).tolist())
            linear = quicksum(weight * v for weight, v in zip(row.linear.tolist(), u, strict=True))
            self.solver.addCons(square + linear <= row.upper)

    def run(self) -> Outcome:
        from pyomo.common.tee import redirect_fd

        solver = self.solver
        # SCIP's LP solver writes warnings straight to the error stream, whatever SCIP's verbosity.
        with nullcontext() if self.options.log else redirect_fd(2, synchronize=False):
            try:
                solver.optimize()
            except Exception as error:  # PySCIPOpt has no class of its own for numerical failures
                return Outcome(Status.ERROR, message=str(error))
        end = solver.getStatus()
        message = f"SCIP: {end}"
        if end == "userinterrupt":
            raise KeyboardInterrupt
        if end == "infeasible":
            return Outcome(Status.INFEASIBLE)
        if end in ("unbounded", "inforunbd"):
            return Outcome(Status.ERROR, message=message)
        bound, nodes = solver.getDualbound(), solver.getNTotalNodes()
        if not solver.getNSols():
            return Outcome(Status.NO_SOLUTION, bound=bound, message=message, nodes=nodes)
        values = np.array([solver.getVal(variable) for variable in self.variables])
        if end in ("optimal", "gaplimit"):
            return Outcome(Status.OPTIMAL, values, bound, nodes=nodes)
        return Outcome(Status.FEASIBLE, values, bound, message=message, nodes=nodes)
