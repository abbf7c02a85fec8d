"""The worst-case mean of a loss over a ball, by a warm-started active-set method.

It maximises s'c over c >= 0, 1'c = 1, (c - p)'K(c - p) <= radius^2. On a fixed support the maximiser solves
K(c - p) = t s + v 1, where t >= 0 puts it on the sphere and v makes it sum to 1. The method walks towards
that point, drops an atom whose weight reaches 0, and adds the atom that most breaks the equation.
The Cholesky factor of K on the support is updated, never recomputed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kdrra_opt.core.compiled import NONE, ZERO, add_scaled, compiled, dot, internal
from kdrra_opt.core.validation import Floats, Ints
from kdrra_opt.kernels.ball import MMDBall
from kdrra_opt.kernels.cholesky import delete_column, solve_backward, solve_forward, subtract_four

# Rows of Supports.vectors. The first three are right-hand sides after the forward solve, by support position.
_ONES, _CENTER, _LOSS, _TARGET, _GAIN, WEIGHTS = range(6)


class Supports(NamedTuple):
    """The balls, padded to one size, and the method's state on each.

    With K balls, slot k of the state arrays is ball k's live state, and slots K + k, 2K + k, ... are saved
    ones to start from. Starting from these alone makes an answer independent of the calls before it.
    """

    gram: Floats
    embedded: Floats  # K p
    shape: Floats  # for each ball: atoms, samples, radius, ridge, p'Kp
    unit_mass: bool
    factor: Floats  # upper triangular
    members: Ints  # the support's atoms; the last entry is their count
    vectors: Floats


def new_supports(balls: Sequence[MMDBall], saved: int = 1, *, unit_mass: bool = True) -> Supports:
    """Without ``unit_mass`` the weights need not sum to 1, which is the envelope's set."""
    count, size = len(balls), max(len(ball.atoms) for ball in balls)
    slots = (1 + saved) * count
    gram, embedded, shape = np.zeros((count, size, size)), np.zeros((count, size)), np.zeros((count, 5))
    members, vectors = np.zeros((slots, size + 1), np.int64), np.zeros((slots, WEIGHTS + 1, size))
    factor = np.zeros((slots, size, size))
    supports = Supports(gram, embedded, shape, unit_mass, factor, members, vectors)
    for k, ball in enumerate(balls):
        atoms = len(ball.atoms)
        # The ridge keeps duplicates apart. It shrinks the ball by a part in 1e8, so weights stay inside.
        ridge = min(max(1e-8 * ball.radius**2, 1e-13), 1e-10)
        gram[k, :atoms, :atoms] = ball.gram
        gram[k, range(atoms), range(atoms)] += ridge
        embedded[k, :atoms] = gram[k, :atoms, :atoms] @ ball.center
        shape[k] = atoms, ball.n_samples, ball.radius, ridge, embedded[k, :atoms] @ ball.center
        first = embedded[k].argmax()
        members[k, 0], members[k, -1] = first, 1
        factor[k, 0, 0] = root = np.sqrt(gram[k, first, first])
        vectors[k, _ONES, 0], vectors[k, _CENTER, 0] = 1 / root, embedded[k, first] / root
        vectors[k, WEIGHTS, first] = 1.0
        # Any loss brings the weights into the ball. This one is a fair guess at those to come.
        maximise(supports, k, np.pad(1.0 * (ball.center == 0), (0, size - atoms)), np.inf)
        copy_slot(supports, k, count + k)
    return supports


@compiled
def copy_slot(supports: Supports, source: int, target: int) -> None:
    factor, members, vectors = supports.factor, supports.members, supports.vectors
    size = members[source, -1]
    members[target, -1] = size
    for i in range(size):
        members[target, i] = members[source, i]
        for j in range(np.uint64(i), np.uint64(size)):
            factor[target, i, j] = factor[source, i, j]
    for row in range(WEIGHTS + 1):
        for j in range(vectors.shape[2]):
            vectors[target, row, j] = vectors[source, row, j]


@internal
def resume_best(supports: Supports, k: int, loss: Floats) -> None:
    """Switch ball k to the saved state with the greatest mean loss, if that beats the live one."""
    best, most = k, -np.inf
    for slot in range(k, len(supports.vectors), len(supports.gram)):
        mean = dot(supports.vectors[slot, WEIGHTS], loss, ZERO, len(loss))
        if mean > most:
            best, most = slot, mean
    if best != k:
        copy_slot(supports, best, k)


@compiled
def maximise(supports: Supports, k: int, loss: Floats, enough: float) -> tuple[float, float]:
    """Move ball k's weights to the maximiser, or until the mean loss passes ``enough``.

    Returns that mean and t, which is 0 when the radius does not bind.
    """
    gram, embedded, factor = supports.gram[k], supports.embedded[k], supports.factor[k]
    members, vectors = supports.members[k], supports.vectors[k]
    atoms, samples = int(supports.shape[k, 0]), int(supports.shape[k, 1])
    radius, ridge, center_norm = supports.shape[k, 2], supports.shape[k, 3], supports.shape[k, 4]
    ones, center, solved = vectors[_ONES], vectors[_CENTER], vectors[_LOSS]
    target, gain, weights = vectors[_TARGET], vectors[_GAIN], vectors[WEIGHTS]
    if radius == 0:
        for i in range(atoms):
            weights[i] = (i < samples) / samples
        return dot(weights, loss, ZERO, atoms), 0.0

    if dot(weights, loss, ZERO, atoms) > enough:
        return dot(weights, loss, ZERO, atoms), 0.0

    size, top = members[-1], 0
    for i in range(atoms):
        if loss[i] > loss[top]:
            top = i
    for i in range(size):
        solved[i] = loss[members[i]]
    solve_forward(factor, solved, size)
    t, added = 0.0, -1
    for _ in range(50 * atoms + 100):
        # The maximiser on this support.
        offset, level, flat_at = 0.0, 0.0, 0.0
        ones_norm = dot(ones, ones, ZERO, size)
        if supports.unit_mass:
            offset = (1 - dot(ones, center, ZERO, size)) / ones_norm
            level, flat_at = dot(ones, solved, ZERO, size) / ones_norm, loss[members[0]]
        spread = 0.0
        for i in range(size):
            target[i] = solved[i] - level * ones[i]
            spread = max(spread, abs(loss[members[i]] - flat_at))
        room = radius**2 - (center_norm - dot(center, center, ZERO, size) + offset**2 * ones_norm)
        flat = spread <= 1e-13 * loss[top]
        t = 0.0 if flat or room <= 0 else np.sqrt(room / dot(target, target, ZERO, size))
        for i in range(size):
            target[i] = center[i] + offset * ones[i] + t * target[i]
        solve_backward(factor, target, size)

        step, blocking = 1.0, NONE
        for i in range(size):
            weight = weights[members[i]]
            if target[i] < 0 and weight < step * (weight - target[i]):
                step, blocking = weight / (weight - target[i]), i
        for i in range(size):
            weights[members[i]] = max(0.0, (1 - step) * weights[members[i]] + step * target[i])
        if blocking >= 0:
            dropped = members[blocking]
            weights[dropped] = 0.0
            delete_column(factor, vectors[: _LOSS + 1], blocking, size)
            size -= 1
            for i in range(blocking, size):
                members[i] = members[i + 1]
            if dropped == added and step == 0:
                break  # its gain was rounding noise
            continue
        if dot(weights, loss, ZERO, atoms) > enough:
            break

        if flat and room > 0:
            added = top if loss[top] - flat_at > 2e-13 * loss[top] else -1
        else:
            for i in range(atoms):
                gain[i] = t * (loss[i] - level) + offset + embedded[i]
            for i in range(0, size - 3, 4):
                rows = gram[members[i]], gram[members[i + 1]], gram[members[i + 2]], gram[members[i + 3]]
                subtract_four(gain, target[i:], rows, ZERO, atoms)
            for i in range(size - size % 4, size):
                add_scaled(gain, -target[i], gram[members[i]], ZERO, atoms)
            for i in range(size):
                gain[members[i]] = 0.0
            added, best = -1, 1e-10 * t * loss[top] + 1e-15
            for i in range(atoms):
                if gain[i] > best:
                    added, best = i, gain[i]
        if added < 0:
            break

        # One more column of the factor.
        for i in range(size):
            target[i] = gram[added, members[i]]
        solve_forward(factor, target, size)
        root = np.sqrt(max(gram[added, added] - dot(target, target, ZERO, size), ridge))
        for i in range(size):
            factor[i, size] = target[i]
        factor[size, size], members[size] = root, added
        ones[size] = (1 - dot(target, ones, ZERO, size)) / root
        center[size] = (embedded[added] - dot(target, center, ZERO, size)) / root
        solved[size] = (loss[added] - dot(target, solved, ZERO, size)) / root
        size += 1
    members[-1] = size
    return dot(weights, loss, ZERO, atoms), t
