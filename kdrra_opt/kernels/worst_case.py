"""The worst-case mean of a loss over a ball, by a warm-started active-set method.

It maximises s'c over c >= 0, 1'c = 1, (c - p)'K(c - p) <= radius^2. On a fixed support the maximiser solves
K(c - p) = t s + v 1, where t >= 0 puts it on the sphere and v makes it sum to 1. The method walks towards
that point, drops an atom whose weight reaches 0, and adds the atom that most breaks the equation.
The Cholesky factor of K on the support is updated, never recomputed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kdrra_opt.core.compiled import add_scaled, compiled, dot, internal
from kdrra_opt.core.validation import Floats, Ints
from kdrra_opt.kernels.ball import MMDBall

# Rows of Supports.vectors. The first three are right-hand sides after the forward solve, by support position.
_ONES, _CENTER, _LOSS, _TARGET, _GAIN, WEIGHTS = range(6)


class Supports(NamedTuple):
    """The balls, padded to one size, and the method's state on each.

    The state arrays have two slots for each of the K balls: slot k is live, and slot K + k is its saved copy.
    """

    gram: Floats
    embedded: Floats  # K p
    shape: Floats  # for each ball: atoms, samples, radius, ridge, p'Kp
    unit_mass: bool
    factor: Floats  # upper triangular
    members: Ints  # the support's atoms; the last entry is their count
    vectors: Floats


def new_supports(balls: Sequence[MMDBall], *, unit_mass: bool = True) -> Supports:
    """Without ``unit_mass`` the weights need not sum to 1, which is the envelope's set."""
    count, size = len(balls), max(len(ball.atoms) for ball in balls)
    gram, embedded, shape = np.zeros((count, size, size)), np.zeros((count, size)), np.zeros((count, 5))
    members, vectors = np.zeros((2 * count, size + 1), np.int64), np.zeros((2 * count, WEIGHTS + 1, size))
    factor = np.zeros((2 * count, size, size))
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
    zero = np.int64(0)  # a literal would compile each helper a second time
    if radius == 0:
        for i in range(atoms):
            weights[i] = (i < samples) / samples
        return dot(weights, loss, zero, atoms), 0.0

    size, top = members[-1], 0
    for i in range(atoms):
        if loss[i] > loss[top]:
            top = i
    for i in range(size):
        solved[i] = loss[members[i]]
    _solve_forward(factor, solved, size)
    t, added = 0.0, -1
    for _ in range(50 * atoms + 100):
        # The maximiser on this support.
        offset, level, flat_at = 0.0, 0.0, 0.0
        ones_norm = dot(ones, ones, zero, size)
        if supports.unit_mass:
            offset = (1 - dot(ones, center, zero, size)) / ones_norm
            level, flat_at = dot(ones, solved, zero, size) / ones_norm, loss[members[0]]
        spread = 0.0
        for i in range(size):
            target[i] = solved[i] - level * ones[i]
            spread = max(spread, abs(loss[members[i]] - flat_at))
        room = radius**2 - (center_norm - dot(center, center, zero, size) + offset**2 * ones_norm)
        flat = spread <= 1e-13 * loss[top]
        t = 0.0 if flat or room <= 0 else np.sqrt(room / dot(target, target, zero, size))
        for i in range(size - 1, -1, -1):
            right = center[i] + offset * ones[i] + t * target[i]
            target[i] = (right - dot(factor[i], target, i + 1, size)) / factor[i, i]

        step, blocking = 1.0, -1
        for i in range(size):
            weight = weights[members[i]]
            if target[i] < 0 and weight < step * (weight - target[i]):
                step, blocking = weight / (weight - target[i]), i
        for i in range(size):
            weights[members[i]] = max(0.0, (1 - step) * weights[members[i]] + step * target[i])
        if blocking >= 0:
            dropped = members[blocking]
            weights[dropped] = 0.0
            _drop(factor, members, vectors, blocking, size)
            size -= 1
            if dropped == added and step == 0:
                break  # its gain was rounding noise
            continue
        if room > 0 and dot(weights, loss, zero, atoms) > enough:
            break

        if flat and room > 0:
            added = top if loss[top] - flat_at > 2e-13 * loss[top] else -1
        else:
            for i in range(atoms):
                gain[i] = t * (loss[i] - level) + offset + embedded[i]
            for i in range(size):
                add_scaled(gain, -target[i], gram[members[i]], zero, atoms)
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
        _solve_forward(factor, target, size)
        root = np.sqrt(max(gram[added, added] - dot(target, target, zero, size), ridge))
        for i in range(size):
            factor[i, size] = target[i]
        factor[size, size], members[size] = root, added
        ones[size] = (1 - dot(target, ones, zero, size)) / root
        center[size] = (embedded[added] - dot(target, center, zero, size)) / root
        solved[size] = (loss[added] - dot(target, solved, zero, size)) / root
        size += 1
    members[-1] = size
    return dot(weights, loss, zero, atoms), t


@internal
def _solve_forward(factor: Floats, vector: Floats, size: int) -> None:
    for i in range(size):
        vector[i] /= factor[i, i]
        add_scaled(vector, -vector[i], factor[i], i + 1, size)


@internal
def _drop(factor: Floats, members: Ints, vectors: Floats, position: int, size: int) -> None:
    """Delete a column, and rotate the factor and the solved vectors back to triangular form."""
    one = np.uint64(1)
    for i in range(size):
        for j in range(np.uint64(max(position, i - 1)), np.uint64(size - 1)):
            factor[i, j] = factor[i, j + one]
    for i in range(position, size - 1):
        members[i] = members[i + 1]
        upper, lower = factor[i], factor[i + 1]
        length = np.sqrt(upper[i] ** 2 + lower[i] ** 2)
        cos, sin = upper[i] / length, lower[i] / length
        for j in range(np.uint64(i), np.uint64(size - 1)):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]
        for row in range(_LOSS + 1):
            above, below = vectors[row, i], vectors[row, i + 1]
            vectors[row, i], vectors[row, i + 1] = cos * above + sin * below, cos * below - sin * above
