"""Clarabel: open source; an interior-point method for continuous conic programs."""

import numpy as np

from kdrra_opt.core.result import Status
from kdrra_opt.solvers.backend import Backend, Capability, Outcome


class Clarabel(Backend):
    module = "clarabel"
    capabilities = Capability.CONE

    def transfer(self) -> None:
        import clarabel
        from scipy import sparse

        program, options = self.program, self.options
        count = len(program.lower)
        # Clarabel takes A v + s = b with s in a product of cones, so bounds become rows.
        rows = sparse.vstack([program.rows, sparse.eye_array(count)], format="csr")
        lower, upper = np.r_[program.row_lower, program.lower], np.r_[program.row_upper, program.upper]
        equal = lower == upper
        below, above = np.isfinite(upper) & ~equal, np.isfinite(lower) & ~equal
        pick = sparse.eye_array(len(lower), format="csr")
        self.sides = sparse.vstack([pick[equal], pick[below], -pick[above]], format="csr")
        blocks, constants = [self.sides @ rows], [upper[equal], upper[below], -lower[above]]
        cones = [clarabel.ZeroConeT(equal.sum()), clarabel.NonnegativeConeT(below.sum() + above.sum())]
        for matrix, constant in program.affine_cones():
            blocks.append(-matrix)
            constants.append(constant)
            cones.append(clarabel.SecondOrderConeT(len(constant)))
        settings = clarabel.DefaultSettings()
        common = {"verbose": options.log, "time_limit": options.time_limit, "max_threads": options.threads}
        for name, value in {**common, **options.native}.items():
            with self.native_option(name, AttributeError, TypeError, OverflowError):
                setattr(settings, name, value)
        self.matrix = sparse.vstack(blocks, format="csc")
        self.solver = clarabel.DefaultSolver(
            sparse.csc_array((count, count)),
            program.objective,
            self.matrix,
            np.concatenate(constants),
            cones,
            settings,
        )

    def run(self) -> Outcome:
        solution = self.solver.solve()
        end, values = str(solution.status), np.array(solution.x)
        if end == "PrimalInfeasible":
            return Outcome(Status.INFEASIBLE)
        if end == "DualInfeasible":
            return Outcome(Status.ERROR, message="Clarabel: unbounded")
        duals = -(self.sides.T @ solution.z[: self.sides.shape[0]])[: len(self.program.row_lower)]
        if end == "Solved":
            # The dual objective is a bound only as far as the dual equations hold.
            doubt = np.abs(self.matrix.T @ solution.z + self.program.objective) @ np.abs(values)
            bound = min(solution.obj_val, solution.obj_val_dual) - doubt + self.program.offset
            return Outcome(Status.OPTIMAL, values, bound, duals)
        # The recheck keeps the last iterate only if it is feasible.
        return Outcome(Status.FEASIBLE, values, message=f"Clarabel: {end}")
