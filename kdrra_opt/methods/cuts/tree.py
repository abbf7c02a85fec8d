"""Depth-first branch and cut on the master problem.

A convex risk constraint is met by cuts. The exact one is met by branching on an atom that rejects the
master's point: either it goes on rejecting, if the ball can afford that, or it must accept. Both choices
are rows, so the branches are disjoint regions and no binary variable or big-M appears.
"""

from typing import NamedTuple

import numpy as np

from kdrra_opt.core.compiled import NONE, ZERO, compiled, dot, internal
from kdrra_opt.core.settings import MARGIN
from kdrra_opt.core.validation import Floats, Ints
from kdrra_opt.kernels.worst_case import maximise
from kdrra_opt.methods.cuts.master import IMPOSSIBLE, LOWER, MET, UPPER, VALUE, enforce, make_bound, objective
from kdrra_opt.methods.cuts.risk import SCORE, Risk, score_atoms, separate

FINISHED, PAUSED, FULL, FAILED = range(4)
DEPTH, ROWS, NODES = range(3)  # entries of Tree.counts
# Columns of Tree.branches. The waiting branch makes atom INDEX of shift SHIFT accept, or, where SHIFT is -1,
# asks for SIGN * v[INDEX] >= SIGN * BOUND.
SHIFT, INDEX, SIGN, BOUND, KEPT_ROWS, OBJECTIVE = range(6)
_BROKEN = 1e-9
_ROUNDING = 1e-14
_ROUGH_CUT = 1e3  # at a fractional point, branching gains more than cuts this close to the tolerance


class Tree(NamedTuple):
    """The whole search, held in arrays so that it can pause and go on."""

    costs: Floats
    lattice: Floats  # step and anchor of each variable
    rows: Floats
    states: Floats  # the master's state at each waiting branch, then the live one
    branches: Floats
    counts: Ints
    rejects: Floats  # 1 for each atom that the live branch lets reject
    best: Floats  # the best point so far, then its objective
    work: Floats


@compiled
def explore(tree: Tree, risk: Risk, gap: float, budget: int) -> int:
    """Search for at most ``budget`` steps, leaving out what cannot beat the best by the share ``gap``."""
    costs, rows, counts, best = tree.costs, tree.rows, tree.counts, tree.best
    n = costs.shape[1]
    # The most rows and branches that one step can add.
    reserve = 2 * risk.atoms.shape[2] + 2 + (tree.rejects.size if risk.exact else len(risk.atoms))
    for _ in range(budget):
        if counts[ROWS] + reserve >= len(rows) or counts[DEPTH] + reserve >= len(tree.states):
            return FULL
        state = tree.states[counts[DEPTH]]
        values, level = state[VALUE, :n], objective(costs, state)
        tree.branches[counts[DEPTH], OBJECTIVE] = level  # so the first entry always bounds the whole tree
        broken, j, sign, bound = NONE, NONE, 0.0, 0.0
        if level < best[n] * (1 - gap):
            broken = _most_broken(rows, counts[ROWS], values)
            if broken < 0:
                fractional, sign, bound = _most_fractional(tree.lattice, values)
                if risk.exact:
                    broken = _decide_atoms(tree, risk, values, level)
                else:
                    broken = _add_cuts(tree, risk, values, _ROUGH_CUT if fractional >= 0 else 1.0)
                if broken < 0 and fractional >= 0:
                    j = fractional
                    _postpone_other_steps(tree, j, sign, bound, level)
                elif broken < 0:
                    for i in range(n):
                        best[i] = values[i]
                    best[n] = level
        outcome = IMPOSSIBLE if broken < 0 and j < 0 else _impose(tree, broken, j, sign, bound)
        while outcome == IMPOSSIBLE:
            if counts[DEPTH] == 0:
                return FINISHED
            counts[DEPTH] -= 1
            counts[NODES] += 1
            branch = tree.branches[counts[DEPTH]]
            k, index = int(branch[SHIFT]), int(branch[INDEX])
            if risk.exact:
                counts[ROWS] = int(branch[KEPT_ROWS])
            if k >= 0:
                tree.rejects[k, index] = 0.0
                _add_atom(tree, risk, k, index, 1.0)
                outcome = MET
            elif branch[OBJECTIVE] < best[n] * (1 - gap):
                outcome = _impose(tree, NONE, index, branch[SIGN], branch[BOUND])
        if outcome != MET:
            return FAILED
    return PAUSED


@internal
def _postpone_other_steps(tree: Tree, j: int, sign: float, nearest: float, level: float) -> None:
    """Leave the live branch only the nearest step of variable j, so that a dive ends within n levels.

    With a one-sided bound, two fine variables could push each other on by a step a level, almost for ever.
    """
    step, far = tree.lattice[0, j], UPPER if sign > 0 else LOWER
    if sign * (tree.states[tree.counts[DEPTH], far, j] - nearest) > step * (1 - 1e-9):
        _postpone(tree, NONE, j, sign, nearest + sign * step, level)
    _postpone(tree, NONE, j, -sign, nearest - sign * step, level)
    live = tree.states[tree.counts[DEPTH]]
    live[far, j] = sign * min(sign * live[far, j], sign * nearest)


@internal
def _impose(tree: Tree, broken: int, j: int, sign: float, bound: float) -> int:
    """Enforce row ``broken`` or, if j is a variable, a new bound on it."""
    state, rows = tree.states[tree.counts[DEPTH]], tree.rows
    slack = _BROKEN / 10 + _rounding(rows[broken], state[VALUE, : rows.shape[1] - 1])
    if j >= 0:
        slack = _ROUNDING * (tree.lattice[0, j] + abs(bound))
        limit = state[UPPER if sign > 0 else LOWER, j]
        if sign * (bound - limit) > 1e-9 * tree.lattice[0, j]:
            return IMPOSSIBLE
        broken, bound = tree.counts[ROWS], sign * min(sign * bound, sign * limit)
        for i in range(rows.shape[1]):
            rows[broken, i] = 0.0
        rows[broken, j], rows[broken, -1] = sign, sign * bound
    outcome = enforce(tree.costs, state, rows, broken, slack, tree.work)
    if outcome == MET and j >= 0:
        make_bound(state, j, sign, bound)
    return outcome


@internal
def _most_broken(rows: Floats, count: int, values: Floats) -> int:
    found, most = -1, _BROKEN
    for i in range(count):
        short = rows[i, -1] - dot(rows[i], values, ZERO, len(values))
        if short > most and short > _BROKEN + 4 * _rounding(rows[i], values):
            found, most = i, short
    return found


@internal
def _rounding(row: Floats, values: Floats) -> float:
    size = abs(row[-1])
    for j in range(len(values)):
        size += abs(row[j] * values[j])
    return _ROUNDING * size


@internal
def _most_fractional(lattice: Floats, values: Floats) -> tuple[int, float, float]:
    """A variable off its steps, the direction of the nearest step, and that step.

    Coarse ones come first: below a fine one, every choice of the coarse ones would be tried at each step.
    """
    found, sign, bound, most = -1, 0.0, 0.0, 0.0
    for j in range(len(values)):
        if lattice[0, j] > 0:
            position = (values[j] - lattice[1, j]) / lattice[0, j]
            nearest = np.floor(position + 0.5)
            off = abs(position - nearest) - 1e-15 * abs(position)
            if off > 1e-9 and lattice[0, j] * (1 + off) > most:
                found, most, sign = j, lattice[0, j] * (1 + off), 1.0 if nearest > position else -1.0
                bound = lattice[1, j] + nearest * lattice[0, j]
    return found, sign, bound


@internal
def _add_cuts(tree: Tree, risk: Risk, values: Floats, looseness: float) -> int:
    # An excess below delta * MARGIN cannot hide a worst case above delta, even where cvar's tau is 0.
    found, tolerance = -1, looseness * max(risk.delta * MARGIN / 2, _BROKEN)
    for k in range(len(risk.atoms)):
        cut = tree.rows[tree.counts[ROWS]]
        if separate(risk, k, values, cut) > tolerance + 4 * _rounding(cut, values):
            found = tree.counts[ROWS]
            tree.counts[ROWS] += 1
    return found


@internal
def _decide_atoms(tree: Tree, risk: Risk, values: Floats, level: float) -> int:
    """Let rejecting atoms reject, worst first, until one cannot. Returns its row, or -1 if all can."""
    for k in range(len(risk.atoms)):
        score_atoms(risk, k, values)
    while True:
        k, atom, least = NONE, NONE, MARGIN - 10 * _BROKEN
        for shift in range(len(risk.atoms)):
            scores = risk.at_point[shift, SCORE]
            for i in range(int(risk.supports.shape[shift, 0])):
                if scores[i] < least and tree.rejects[shift, i] == 0:
                    k, atom, least = shift, i, scores[i]
        if k < 0:
            return -1
        tree.rejects[k, atom] = 1.0
        allowed = risk.affordable[k]
        if maximise(risk.supports, k, tree.rejects[k], allowed)[0] > allowed:
            tree.rejects[k, atom] = 0.0
            _add_atom(tree, risk, k, atom, 1.0)
            return _most_broken(tree.rows, tree.counts[ROWS], values)
        _postpone(tree, k, atom, 0.0, 0.0, level)
        if risk.atoms.shape[2] == 1:  # with rivals, rejection is not a half-space
            _add_atom(tree, risk, k, atom, -1.0)


@internal
def _add_atom(tree: Tree, risk: Risk, k: int, atom: int, sign: float) -> None:
    """Rows that keep the atom's score above the margin (sign 1) or below it (sign -1)."""
    dimension = risk.atoms.shape[3] - 1
    for rival in range(risk.atoms.shape[2]):
        row, model = tree.rows[tree.counts[ROWS]], risk.atoms[k, atom, rival]
        for j in range(len(row) - 1):
            row[j] = sign * model[j] if j < dimension else 0.0
        row[-1] = sign * (MARGIN - model[dimension])
        tree.counts[ROWS] += 1


@internal
def _postpone(tree: Tree, k: int, index: int, sign: float, bound: float, level: float) -> None:
    depth = tree.counts[DEPTH]
    branch, states = tree.branches[depth], tree.states
    branch[SHIFT], branch[INDEX], branch[SIGN], branch[BOUND] = k, index, sign, bound
    branch[KEPT_ROWS], branch[OBJECTIVE] = tree.counts[ROWS], level
    for row in range(states.shape[1]):
        for j in range(states.shape[2]):
            states[depth + 1, row, j] = states[depth, row, j]
    tree.counts[DEPTH] += 1
