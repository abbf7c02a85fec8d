"""MOSEK: commercial; takes cones as affine conic constraints. Building a task needs no licence."""

import sys
from typing import Any

import numpy as np

from kdrra_opt.core.result import Status
from kdrra_opt.core.validation import Floats
from kdrra_opt.solvers.backend import Backend, Capability, Licence, Outcome


class Mosek(Backend):
    module = "mosek"
    capabilities = Capability.INTEGER | Capability.CONE

    @classmethod
    def licence(cls) -> Licence:
        import mosek

        try:
            with mosek.Env() as environment:
                environment.checkoutlicense(mosek.feature.pts)
        except mosek.Error:
            return Licence.MISSING
        return Licence.FULL

    def transfer(self) -> None:
        import mosek

        program, options = self.program, self.options
        self.task = task = mosek.Task()
        if options.log:
            task.set_Stream(mosek.streamtype.log, sys.stdout.write)
        common = {
            "MSK_DPAR_OPTIMIZER_MAX_TIME": options.time_limit,
            "MSK_DPAR_MIO_TOL_REL_GAP": options.gap,
            "MSK_IPAR_NUM_THREADS": options.threads,
            "MSK_IPAR_MIO_SEED": options.seed % 2**31,
        }
        for name, value in {**common, **options.native}.items():
            with self.native_option(name, mosek.Error):
                task.putparam(name, str(value))
        (height, width), entries = program.rows.shape, program.rows.tocoo()
        task.appendvars(width)
        task.appendcons(height)
        task.putobjsense(mosek.objsense.minimize)
        task.putcslice(0, width, program.objective)
        task.putcfix(program.offset)
        task.putvarboundslice(0, width, *_bounds(program.lower, program.upper))
        task.putconboundslice(0, height, *_bounds(program.row_lower, program.row_upper))
        task.putaijlist(entries.row.tolist(), entries.col.tolist(), entries.data)
        whole = np.flatnonzero(program.integer).tolist()
        task.putvartypelist(whole, [mosek.variabletype.type_int] * len(whole))
        for matrix, constant in program.affine_cones():
            first, size, entries = task.getnumafe(), len(constant), matrix.tocoo()
            task.appendafes(size)
            task.putafefentrylist((entries.row + first).tolist(), entries.col.tolist(), entries.data)
            task.putafegslice(first, first + size, constant)
            task.appendaccseq(task.appendquadraticconedomain(size), first, None)
        if options.warm_start and whole and not np.isnan(program.start[whole]).any():
            task.putxx(mosek.soltype.itg, np.nan_to_num(program.start))
            task.putintparam(mosek.iparam.mio_construct_sol, mosek.onoffkey.on)

    def run(self) -> Outcome:
        import mosek

        with self.task as task:
            try:
                stop = task.optimize()
            except mosek.Error as error:
                if any(word in str(error.errno) for word in ("license", "flexlm")):
                    return Outcome(Status.UNLICENSED, message="MOSEK found no valid licence")
                return Outcome(Status.ERROR, message=f"MOSEK: {error}")
            return self._outcome(f"MOSEK: {stop}")

    def _outcome(self, message: str) -> Outcome:
        import mosek

        task, kinds, discrete = self.task, mosek.soltype, self.program.integer.any()
        defined = [
            kind for kind in ([kinds.itg] if discrete else [kinds.bas, kinds.itr]) if task.solutiondef(kind)
        ]
        if not defined:
            return Outcome(Status.NO_SOLUTION, message=message)
        kind = defined[0]
        problem, answer, values = task.getprosta(kind), task.getsolsta(kind), np.array(task.getxx(kind))
        if problem in (mosek.prosta.prim_infeas, mosek.prosta.prim_and_dual_infeas):
            return Outcome(Status.INFEASIBLE)
        if problem in (mosek.prosta.dual_infeas, mosek.prosta.prim_infeas_or_unbounded):
            return Outcome(Status.ERROR, message="MOSEK: unbounded, or infeasible")
        if answer == mosek.solsta.optimal:
            bound = min(task.getprimalobj(kind), task.getdualobj(kind))
            return Outcome(Status.OPTIMAL, values, bound, np.array(task.gety(kind)))
        bound = nodes = None
        if discrete:
            nodes = task.getintinf(mosek.iinfitem.mio_num_solved_nodes)
            if task.getintinf(mosek.iinfitem.mio_obj_bound_defined):
                bound = task.getdouinf(mosek.dinfitem.mio_obj_bound)
        if answer == mosek.solsta.integer_optimal:
            # Presolve can finish the job without ever defining a bound.
            return Outcome(
                Status.OPTIMAL, values, task.getprimalobj(kind) if bound is None else bound, nodes=nodes
            )
        # The recheck keeps the last point only if it is feasible.
        return Outcome(Status.FEASIBLE, values, bound, message=message, nodes=nodes)


def _bounds(lower: Floats, upper: Floats) -> tuple[list[Any], Floats, Floats]:
    from mosek import boundkey

    keys = [boundkey.fr, boundkey.lo, boundkey.up, boundkey.ra, boundkey.fx]
    codes = np.isfinite(lower) + 2 * np.isfinite(upper) + (lower == upper)
    return [keys[code] for code in codes], lower, upper
