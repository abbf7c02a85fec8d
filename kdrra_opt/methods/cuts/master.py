"""The cheapest point that meets a growing set of rows, by a dual active-set method.

This is Goldfarb and Idnani's method for a separable cost that is quadratic on each side of the origin.
A variable is either free on one side, or pinned at a bound or at the origin while its price lies between
the slopes there. An l1 cost gets a slight curvature, which also makes the cheapest point unique.
Recourse moves few variables against few rows, so each step factors a matrix of that small size afresh.
"""

import numpy as np

from kdrra_opt.core.compiled import ZERO, add_scaled, dot, internal
from kdrra_opt.core.validation import Floats

# Rows of ``costs``: a move u from the origin costs slope * |u| + curve * u^2 / 2.
ORIGIN, SLOPE_UP, SLOPE_DOWN, CURVE_UP, CURVE_DOWN = range(5)
# Rows of ``state``. SIDE is +1 or -1 for a free variable and 0 for a pinned one. ACTIVE lists the binding
# rows, with their count as its last entry.
VALUE, LOWER, UPPER, SIDE, PRICE, ACTIVE, MULTIPLIER = range(7)
STATE_ROWS = 7
MET, IMPOSSIBLE, STALLED = range(3)
_NOISE = 1e-11


@internal
def objective(costs: Floats, state: Floats) -> float:
    total = 0.0
    for j in range(costs.shape[1]):
        move = state[VALUE, j] - costs[ORIGIN, j]
        down = 1 if move < 0 else 0
        total += costs[SLOPE_UP + down, j] * abs(move) + costs[CURVE_UP + down, j] * move**2 / 2
    return total


@internal
def enforce(costs: Floats, state: Floats, rows: Floats, new: int, slack: float, work: Floats) -> int:
    """Raise the multiplier of the broken row ``rows[new, :-1] @ v >= rows[new, -1]`` until it holds.

    It stops ``slack`` short, so that rounding cannot rule out a row that only a corner meets.
    ``work`` is scratch space of shape (2n + 8, n + 1). On MET the row is the last of the active ones.
    """
    n = costs.shape[1]
    value, side, price, active, multiplier = (
        state[VALUE],
        state[SIDE],
        state[PRICE],
        state[ACTIVE],
        state[MULTIPLIER],
    )
    basis, triangle = work[: n + 1], work[n + 1 : 2 * n + 2]
    free, scale, release, drift, size = work[-1], work[-2], work[-3], work[-4], work[-5]
    count, grown = int(active[-1]), 0.0
    for _ in range(100 * n + 1000):
        width = 0
        for j in range(n):
            if side[j] != 0:
                free[width], scale[width] = j, 1 / np.sqrt(costs[CURVE_UP if side[j] > 0 else CURVE_DOWN, j])
                width += 1

        # Gram-Schmidt on the free columns. What remains of the new row is the direction to move in.
        active[count] = new
        length = remainder = 0.0
        for i in range(count + 1):
            vector, row = basis[i], rows[int(active[i])]
            for f in range(width):
                vector[f] = row[int(free[f])] * scale[f]
            length = remainder = np.sqrt(dot(vector, vector, ZERO, width))
            for earlier in range(i):
                triangle[i, earlier] = 0.0
            for _again in range(2):  # twice, as nearby cuts are almost parallel
                for earlier in range(i):
                    overlap = dot(vector, basis[earlier], ZERO, width)
                    triangle[i, earlier] += overlap
                    add_scaled(vector, -overlap, basis[earlier], ZERO, width)
            triangle[i, i] = remainder = np.sqrt(dot(vector, vector, ZERO, width))
            if i < count:
                for f in range(width):
                    vector[f] /= remainder
        direction, moves = basis[count], width > count and remainder > _NOISE * length
        for i in range(count):
            release[i] = triangle[count, i]
        for i in range(count - 1, -1, -1):
            release[i] /= triangle[i, i]
            add_scaled(release, -release[i], triangle[i], ZERO, i)
            if abs(release[i]) * triangle[i, i] <= 1e-14 * length:
                release[i] = 0.0
        for j in range(n):
            drift[j], size[j] = rows[new, j], abs(rows[new, j])
        for i in range(count):
            row = rows[int(active[i])]
            for j in range(n):
                drift[j] -= release[i] * row[j]
                size[j] += abs(release[i] * row[j])

        # The first event: the row holds, a multiplier reaches 0, or a variable is pinned or freed.
        step, leaving, turning, stop = np.inf, -1, -1, 0.0
        if moves:
            step = max(rows[new, n] - slack - dot(rows[new], value, ZERO, n), 0.0) / remainder**2
        for i in range(count):
            if release[i] > 0 and multiplier[i] < step * release[i]:
                step, leaving = multiplier[i] / release[i], i
        for f in range(width if moves else 0):
            j, speed = int(free[f]), direction[f] * scale[f]
            if abs(direction[f]) > _NOISE * remainder:
                end = state[UPPER if speed > 0 else LOWER, j]
                if speed * side[j] < 0 and (end - costs[ORIGIN, j]) * side[j] < 0:
                    end = costs[ORIGIN, j]
                reach = max((end - value[j]) / speed, 0.0)
                if reach < step:
                    step, leaving, turning, stop = reach, -1, j, end
        for j in range(n):
            rising = drift[j] > 0
            if (
                side[j] == 0
                and abs(drift[j]) > _NOISE * size[j]
                and value[j] != state[UPPER if rising else LOWER, j]
            ):
                move = value[j] - costs[ORIGIN, j]
                if move > 0 or (move == 0 and rising):
                    new_side, slope = 1.0, costs[SLOPE_UP, j] + costs[CURVE_UP, j] * move
                else:
                    new_side, slope = -1.0, costs[CURVE_DOWN, j] * move - costs[SLOPE_DOWN, j]
                reach = max((slope - price[j]) / drift[j], 0.0)
                if reach < step:
                    step, leaving, turning, stop = reach, -1, j, new_side
        if step == np.inf:
            return IMPOSSIBLE

        grown += step
        for i in range(count):
            multiplier[i] = max(multiplier[i] - step * release[i], 0.0)
        add_scaled(price, step, drift, ZERO, n)
        for f in range(width if moves else 0):
            j = int(free[f])
            value[j] = min(max(value[j] + step * direction[f] * scale[f], state[LOWER, j]), state[UPPER, j])
        if leaving >= 0:
            count -= 1
            for i in range(leaving, count):
                active[i], multiplier[i] = active[i + 1], multiplier[i + 1]
        elif turning < 0:
            multiplier[count], active[-1] = grown, count + 1
            return MET
        elif side[turning] == 0:
            side[turning] = stop
        else:
            value[turning], side[turning] = stop, 0.0
    return STALLED


@internal
def make_bound(state: Floats, j: int, sign: float, bound: float) -> None:
    """Replace the last active row, ``sign * v[j] >= sign * bound``, by a bound, which costs no matrix row."""
    state[ACTIVE, -1] -= 1
    state[PRICE, j] -= sign * state[MULTIPLIER, int(state[ACTIVE, -1])]
    state[VALUE, j], state[SIDE, j] = bound, 0.0
    state[LOWER if sign > 0 else UPPER, j] = bound
