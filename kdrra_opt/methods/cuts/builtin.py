"""The compiled branch and cut, as a search over applicants.

Every applicant starts from the same state, so an answer cannot depend on the batch around it.
"""

import math
from time import perf_counter

import numpy as np

from kdrra_opt.core.actions import Box
from kdrra_opt.core.compiled import compiled
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Candidate, Status
from kdrra_opt.core.settings import MARGIN, Settings
from kdrra_opt.core.validation import Floats
from kdrra_opt.instances.instance import Instance
from kdrra_opt.kernels.worst_case import copy_slot
from kdrra_opt.methods.cuts import master, tree
from kdrra_opt.methods.cuts.risk import Risk, new_risk
from kdrra_opt.methods.cuts.tree import Tree

_TIE_BREAK = 1e-6  # the curvature adds at most this share to an l1 cost
_PRIMERS = 16
_PRIMER_ENTRIES = 20_000_000  # each keeps a factor as large as the Gram matrix
_FIRST_BUDGET = 128
_PAUSE_SECONDS = 0.02
_ROUGH_GAP = 1e-3
_MOST_BYTES = 200_000_000
_STOPS = {
    tree.FINISHED: "",
    tree.PAUSED: "time limit reached",
    tree.FULL: "the search tree reached its memory limit",
    tree.FAILED: "the master problem stalled",
}


class BuiltinCuts:
    solver, algorithm, robust, evaluates = "builtin", "cuts", True, False

    def __init__(self, instance: Instance, settings: Settings) -> None:
        self._seconds, self._gap = settings.options.time_limit, min(float(settings.options.gap), 0.5)
        self._nominal = instance.score_rows(instance.nominal)
        primers = _primers(instance) if settings.formulation != "miqcp" else []
        self._risk = new_risk(instance, settings, 1 + len(primers))
        shifts = len(instance.balls)
        self._scales = shifts if self._risk.scaled else 0
        self._tree = self._new_tree(instance.dimension + self._scales, 64, 64)
        for number, region in enumerate(primers, start=2):
            self._search(region, 0.0)  # one round of steps, whatever the clock says: any state will do
            for k in range(shifts):
                copy_slot(self._risk.supports, k, number * shifts + k)

    def __call__(self, region: Region) -> Candidate:
        return self._search(region, self._seconds)

    def _search(self, region: Region, seconds: float) -> Candidate:
        deadline, variables = perf_counter() + seconds, len(region.origin)
        rows = 2 * len(region.rows) + len(self._nominal)
        if self._tree.costs.shape[1] != variables + self._scales or len(self._tree.rows) < rows:
            self._tree = self._new_tree(variables + self._scales, rows + 64, 64)
        self._tree.best[-1], proved, nodes = math.inf, 0.0, 0
        # A rough pass first, or the search would polish the last digits of poor discrete choices.
        for gap in (_ROUGH_GAP, self._gap) if region.discrete else (self._gap,):
            slack = _plant(self._tree, self._risk, region, self._nominal)
            if slack < 0:
                return Candidate(status=Status.INFEASIBLE)
            outcome = self._explore(gap, deadline)
            search, best = self._tree, float(self._tree.best[-1])
            nodes += int(search.counts[tree.NODES]) + 1
            open_level = math.inf if outcome == tree.FINISHED else float(search.branches[0, tree.OBJECTIVE])
            proved = max(proved, min(best * (1 - gap), open_level) - slack)
            if outcome != tree.FINISHED or best == math.inf:
                break
        details = {"nodes": nodes, "rows": int(search.counts[tree.ROWS])}
        if proved == math.inf:
            return Candidate(status=Status.INFEASIBLE, details=details)
        return Candidate(
            values=search.best[:variables].copy() if best < math.inf else None,
            bound=math.sqrt(2 * proved) if region.euclidean else proved / (1 + _TIE_BREAK),
            status=Status.ERROR if outcome == tree.FAILED else Status.NO_SOLUTION,
            message=_STOPS[outcome],
            details=details,
        )

    def _explore(self, gap: float, deadline: float) -> int:
        """Compiled code can neither read the clock nor allocate, so it pauses for both."""
        budget = _FIRST_BUDGET
        while True:
            resumed = perf_counter()
            outcome = tree.explore(self._tree, self._risk, gap, budget)
            now = perf_counter()
            if outcome == tree.FULL and self._tree.states.nbytes + self._tree.rows.nbytes < _MOST_BYTES:
                self._grow()
            elif outcome != tree.PAUSED or now >= deadline:
                return outcome
            elif now - resumed < _PAUSE_SECONDS:
                budget *= 2

    def _new_tree(self, n: int, rows: int, depth: int) -> Tree:
        return Tree(
            costs=np.zeros((master.CURVE_DOWN + 1, n)),
            lattice=np.zeros((2, n)),
            rows=np.zeros((rows, n + 1)),
            states=np.zeros((depth, master.STATE_ROWS, n + 2)),
            branches=np.zeros((depth, tree.OBJECTIVE + 1)),
            counts=np.zeros(3, np.int64),
            rejects=np.zeros(self._risk.supports.embedded.shape),
            best=np.zeros(n + 1),
            work=np.zeros((2 * n + 8, n + 1)),
        )

    def _grow(self) -> None:
        search = self._tree
        depth, rows, _ = search.counts
        if len(search.rows) - rows <= len(search.states) - depth:
            self._tree = search._replace(rows=np.vstack([search.rows] * 2))
        else:
            self._tree = search._replace(
                states=np.vstack([search.states] * 2), branches=np.vstack([search.branches] * 2)
            )


def _primers(instance: Instance) -> list[Region]:
    """Made-up applicants whose worst-case distributions give every real one its first cuts and a warm start.

    They depend on the box and the current model alone, never on the batch.
    """
    box = instance.actions
    if not isinstance(box, Box):
        return []
    entries = len(instance.balls) * max(len(ball.atoms) for ball in instance.balls) ** 2
    spread = np.random.default_rng(0).random((min(_PRIMERS, _PRIMER_ENTRIES // entries), box.dimension))
    spread[1::2] **= 3  # real columns crowd their lower end
    points = box.lower + spread * (box.upper - box.lower)
    weights, intercept = instance.nominal[: box.dimension], instance.nominal[box.dimension]
    for _ in range(3):  # towards the boundary, if the current model accepts them
        excess = (points @ weights + intercept).clip(min=0) / (weights @ weights or 1.0)
        points = (points - np.outer(excess, weights)).clip(box.lower, box.upper)
    return [box.region(point, 0)._replace(step=np.zeros(box.dimension)) for point in points]


@compiled
def _plant(search: Tree, risk: Risk, region: Region, nominal: Floats) -> float:
    """Set the search to its root, keeping its best point.

    Returns the most that the curvature of costless variables adds to the objective, or -1 if bounds cross.
    """
    costs, rows, state = search.costs, search.rows, search.states[0]
    n, variables, dimension = costs.shape[1], len(region.origin), region.dimension
    for row in range(master.STATE_ROWS):
        for j in range(n + 2):
            state[row, j] = 0.0
    unit = 1.0
    for j in range(variables):
        reach = max(region.upper[j], region.origin[j]) - min(region.lower[j], region.origin[j])
        if region.lower[j] > region.upper[j]:
            return -1.0
        if reach * max(region.up[j], region.down[j]) > 0:
            unit = min(unit, reach * max(region.up[j], region.down[j]))
    unpriced = (1e-10 * unit**2 if region.euclidean else 1e-7 * unit) / n
    for j in range(n):
        origin, lower, upper, step, anchor = 0.0, 0.0, np.inf, 0.0, 0.0
        reach = 100.0
        if j < variables:
            origin, lower, upper = region.origin[j], region.lower[j], region.upper[j]
            step, anchor = region.step[j], region.anchor[j]
            reach = max(upper, origin) - min(lower, origin)
            reach = reach if reach > 0 else 1.0
        costs[master.ORIGIN, j], search.lattice[0, j], search.lattice[1, j] = origin, step, anchor
        state[master.VALUE, j] = min(max(origin, lower), upper)
        state[master.LOWER, j], state[master.UPPER, j] = lower, upper
        for down in range(2):
            weight = 0.0 if j >= variables else region.down[j] if down else region.up[j]
            curve = weight**2 if region.euclidean else 2 * _TIE_BREAK * weight / reach
            costs[master.SLOPE_UP + down, j] = 0.0 if region.euclidean else weight
            costs[master.CURVE_UP + down, j] = curve if weight > 0 else 2 * unpriced / reach**2

    count = 0
    for i in range(len(nominal)):
        for j in range(n):
            rows[count, j] = nominal[i, j] if j < dimension else 0.0
        rows[count, n] = MARGIN - nominal[i, dimension]
        count += 1
    for i in range(len(region.rows)):
        for sign, bound in ((1.0, region.row_lower[i]), (-1.0, region.row_upper[i])):
            if abs(bound) < np.inf:
                for j in range(n):
                    rows[count, j] = sign * region.rows[i, j] if j < variables else 0.0
                rows[count, n] = sign * bound
                count += 1
    search.counts[tree.DEPTH], search.counts[tree.ROWS], search.counts[tree.NODES] = 0, count, 0
    for k in range(len(risk.atoms)):
        copy_slot(risk.supports, len(risk.atoms) + k, k)
        for i in range(search.rejects.shape[1]):
            search.rejects[k, i] = 0.0
    return unpriced * n
