"""One applicant's region and cost as a HiGHS model that takes more rows."""

from time import perf_counter

import highspy
import numpy as np

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.region import Region
from kdrra_opt.core.settings import SolverOptions
from kdrra_opt.core.validation import Floats

_TIE_BREAK = 1e-6  # later variables cost this share more, so equally cheap actions have one winner
_TANGENT_SCALE = 1e3  # lifts the error in a square above HiGHS's finest tolerance
_OPTIONS = {
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-10,
    "mip_feasibility_tolerance": 1e-9,
    "small_matrix_value": 1e-12,
    "mip_abs_gap": 0.0,
    "presolve": "off",
}


class HighsMaster:
    """Rows are given over the region's variables followed by the ``extra`` ones, which cost nothing.

    HiGHS sees each variable of the region as a rise and a fall from its origin. It has no cones, so an
    l2 cost is a sum of squares, each held up by tangents.
    """

    def __init__(self, region: Region, extra_upper: Floats, binary: bool, options: SolverOptions) -> None:
        self._region, self._deadline = region, perf_counter() + options.time_limit
        self._highs = highs = highspy.Highs()
        settings = {"output_flag": options.log, "mip_rel_gap": options.gap, "random_seed": options.seed}
        for name, value in {**settings, **_OPTIONS, **options.native}.items():
            if highs.setOptionValue(name, value) != highspy.HighsStatus.kOk:
                raise InputError(f"HiGHS does not take the option {name} = {value!r}")
        self._size = size = len(region.origin)
        self._extra = np.arange(2 * size, 2 * size + len(extra_upper), dtype=np.int32)
        below, above = region.lower - region.origin, region.upper - region.origin
        highs.addVars(2 * size, np.r_[below, -above].clip(min=0), np.r_[above, -below].clip(min=0))
        highs.addVars(len(extra_upper), np.zeros(len(extra_upper)), extra_upper)
        self._weights = np.r_[region.up, region.down]
        if region.euclidean:
            self._squares = self._add_variables(np.zeros(size), np.full(size, np.inf))
            highs.changeColsCost(size, self._squares, np.ones(size))
        else:
            order = 1 + _TIE_BREAK * np.tile(np.arange(size), 2) / size
            highs.changeColsCost(2 * size, np.arange(2 * size, dtype=np.int32), self._weights * order)
        self._integers = np.r_[self._add_steps(), self._extra[binary & (extra_upper > 0)]]
        self.add_rows(region.rows, region.row_lower, region.row_upper)
        self.whole = not len(self._integers)
        self.bound = 0.0
        self._fixed = False

    def add_rows(self, rows: Floats, lower: Floats, upper: Floats | float = np.inf) -> None:
        moves, level = rows[:, : self._size], rows[:, : self._size] @ self._region.origin
        self._add_columnwise(np.hstack([moves, -moves, rows[:, self._size :]]), lower - level, upper - level)

    def require_integers(self) -> None:
        kinds = np.full(len(self._integers), highspy.HighsVarType.kInteger)
        self._highs.changeColsIntegrality(len(kinds), self._integers, kinds)
        self._highs.setOptionValue("presolve", "choose")
        self.whole = True

    def fix_extra(self, values: Floats, seconds: float) -> None:
        """Pin the extra variables, and allow ``seconds`` more. Later solves no longer raise the bound."""
        self._highs.changeColsBounds(len(values), self._extra, values, values)
        self._deadline, self._fixed = max(self._deadline, perf_counter() + seconds), True

    def solve(self) -> tuple[highspy.HighsModelStatus, Floats | None]:
        """HiGHS's status, and the region's variables and the extra ones if it has a feasible point."""
        highs, remaining = self._highs, self._deadline - perf_counter()
        if remaining <= 0:
            return highspy.HighsModelStatus.kTimeLimit, None
        mixed = self.whole and len(self._integers) > 0
        # An LP's clock runs on over re-solves, and a MIP's starts again.
        highs.setOptionValue("time_limit", remaining + (0 if mixed else highs.getRunTime()))
        highs.run()
        if mixed and highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
            highs.setOptionValue("presolve", "off")  # presolve has claimed infeasibility wrongly
            highs.run()
        status, info = highs.getModelStatus(), highs.getInfo()
        if not self._fixed and (mixed or status == highspy.HighsModelStatus.kOptimal):
            level = max(info.mip_dual_bound if mixed else info.objective_function_value, 0.0)
            self.bound = max(self.bound, level**0.5 if self._region.euclidean else level / (1 + _TIE_BREAK))
        if info.primal_solution_status != highspy.SolutionStatus.kSolutionStatusFeasible:
            return status, None
        self._solution = solution = np.array(highs.getSolution().col_value)
        moved = self._region.origin + solution[: self._size] - solution[self._size : 2 * self._size]
        return status, np.concatenate([moved, solution[self._extra]])

    def refine_cost(self) -> bool:
        """Add tangents where the last solution understates an l2 cost, and say whether there were any."""
        if not self._region.euclidean:
            return False
        size = self._size
        moves = (self._solution[: 2 * size] * self._weights).reshape(2, size).sum(axis=0)
        short = np.flatnonzero(moves**2 - self._solution[self._squares] > 1e-11 + 1e-10 * moves**2)
        rows, each = np.zeros((len(short), self._highs.getNumCol())), np.arange(len(short))
        rows[each, self._squares[short]] = 1.0
        for side in (short, short + size):
            rows[each, side] = -2 * moves[short] * self._weights[side]
        self._add_columnwise(
            _TANGENT_SCALE * rows, -_TANGENT_SCALE * moves[short] ** 2, np.full(len(short), np.inf)
        )
        return len(short) > 0

    def _add_steps(self) -> np.ndarray:
        region, stepped = self._region, np.flatnonzero(self._region.step)
        step, anchor = region.step[stepped], region.anchor[stepped]
        least, most = (region.lower[stepped] - anchor) / step, (region.upper[stepped] - anchor) / step
        counts = self._add_variables(np.floor(least), np.ceil(most))
        rows, each = np.zeros((len(stepped), self._highs.getNumCol())), np.arange(len(stepped))
        rows[each, stepped], rows[each, stepped + self._size], rows[each, counts] = 1.0, -1.0, -step
        self._add_columnwise(rows, anchor - region.origin[stepped], anchor - region.origin[stepped])
        return counts

    def _add_variables(self, lower: Floats, upper: Floats) -> np.ndarray:
        first = self._highs.getNumCol()
        self._highs.addVars(len(lower), lower, upper)
        return np.arange(first, first + len(lower), dtype=np.int32)

    def _add_columnwise(self, rows: Floats, lower: Floats, upper: Floats) -> None:
        row, column = np.nonzero(rows)
        starts = np.searchsorted(row, np.arange(len(rows))).astype(np.int32)
        self._highs.addRows(
            len(rows), lower, upper, len(row), starts, column.astype(np.int32), rows[row, column]
        )
