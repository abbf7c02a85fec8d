"""HiGHS: open source; linear rows and integers."""

import numpy as np

from kdrra_opt.core.result import Status
from kdrra_opt.solvers.backend import Backend, Capability, Outcome


class Highs(Backend):
    module = "highspy"
    capabilities = Capability.INTEGER

    def transfer(self) -> None:
        import highspy

        program, options = self.program, self.options
        self.solver = solver = highspy.Highs()
        common = {
            "output_flag": options.log,
            "time_limit": float(options.time_limit),
            "mip_rel_gap": float(options.gap),
            "threads": options.threads,
            "random_seed": options.seed % 2**31,
        }
        for name, value in {**common, **options.native}.items():
            with self.native_option(name, ValueError, TypeError):
                if solver.setOptionValue(name, value) == highspy.HighsStatus.kError:
                    raise ValueError
        rows, columns = program.rows, np.arange(len(program.lower), dtype=np.int32)
        solver.addVars(len(columns), program.lower, program.upper)
        solver.changeColsCost(len(columns), columns, program.objective)
        solver.changeColsIntegrality(len(columns), columns, program.integer.astype(np.uint8))
        solver.changeObjectiveOffset(program.offset)
        solver.addRows(
            rows.shape[0],
            program.row_lower,
            program.row_upper,
            rows.nnz,
            rows.indptr,
            rows.indices,
            rows.data,
        )
        known = columns[program.integer & ~np.isnan(program.start)]
        if options.warm_start and len(known):
            solver.setSolution(len(known), known, program.start[known])

    def run(self) -> Outcome:
        import highspy

        solver, ends = self.solver, highspy.HighsModelStatus
        # The process has one thread pool, and a solve that asks for another size fails.
        solver.resetGlobalScheduler(True)
        solver.run()
        if solver.getModelStatus() in (ends.kInfeasible, ends.kUnboundedOrInfeasible):
            solver.setOptionValue("presolve", "off")  # presolve has claimed infeasibility falsely
            solver.run()
        solver.resetGlobalScheduler(True)
        end, info, solution = solver.getModelStatus(), solver.getInfo(), solver.getSolution()
        message = f"HiGHS: {solver.modelStatusToString(end).lower()}"
        if end == ends.kInfeasible:
            return Outcome(Status.INFEASIBLE)
        if end in (ends.kUnbounded, ends.kUnboundedOrInfeasible, ends.kSolveError, ends.kNotset):
            return Outcome(Status.ERROR, message=message)
        values, discrete = np.array(solution.col_value), self.program.integer.any()
        bound, nodes = (info.mip_dual_bound, info.mip_node_count) if discrete else (None, None)
        if end != ends.kOptimal:
            found = info.primal_solution_status == highspy.kSolutionStatusFeasible
            return Outcome(
                Status.FEASIBLE if found else Status.NO_SOLUTION, values, bound, None, message, nodes
            )
        if discrete:
            return Outcome(Status.OPTIMAL, values, bound, nodes=nodes)
        return Outcome(Status.OPTIMAL, values, info.objective_function_value, np.array(solution.row_dual))
