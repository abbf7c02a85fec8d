"""Solves with, and updates of, the leading ``size`` rows of an upper triangular factor.

These run millions of times on a few dozen rows, where a LAPACK call costs more than its work. One row is
too short to keep the processor busy, so the solves take four in a pass.
"""

import numpy as np

from kdrra_opt.core.compiled import internal
from kdrra_opt.core.validation import Floats


@internal
def subtract_four(target: Floats, scales: Floats, rows: tuple[Floats, ...], start: int, stop: int) -> None:
    a, b, c, d = rows
    p, q, r, s = scales[0], scales[1], scales[2], scales[3]
    for j in range(np.uint64(start), np.uint64(stop)):
        target[j] -= p * a[j] + q * b[j] + r * c[j] + s * d[j]


@internal
def solve_forward(factor: Floats, vector: Floats, size: int) -> None:
    """Solve factor' y = vector in place."""
    for i in range(0, size, 4):
        end = min(i + 4, size)
        for row in range(i, end):
            vector[row] /= factor[row, row]
            for j in range(row + 1, end):
                vector[j] -= vector[row] * factor[row, j]
        if end < size:
            subtract_four(
                vector, vector[i:], (factor[i], factor[i + 1], factor[i + 2], factor[i + 3]), end, size
            )


@internal
def solve_backward(factor: Floats, vector: Floats, size: int) -> None:
    """Solve factor y = vector in place."""
    for i in range((size - 1) // 4 * 4, -1, -4):
        end = min(i + 4, size)
        if end < size:
            p, q, r, s = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
            for j in range(np.uint64(end), np.uint64(size)):
                p -= factor[i, j] * vector[j]
                q -= factor[i + 1, j] * vector[j]
                r -= factor[i + 2, j] * vector[j]
                s -= factor[i + 3, j] * vector[j]
            vector[i], vector[i + 1], vector[i + 2], vector[i + 3] = p, q, r, s
        for row in range(end - 1, i - 1, -1):
            vector[row] /= factor[row, row]
            for earlier in range(i, row):
                vector[earlier] -= vector[row] * factor[earlier, row]


@internal
def delete_column(factor: Floats, solved: Floats, position: int, size: int) -> None:
    """Rotate the factor back to triangular form, and with it the forward solutions in ``solved``'s rows."""
    for i in range(size):
        for j in range(np.uint64(max(position, i - 1)), np.uint64(size - 1)):
            factor[i, j] = factor[i, j + np.uint64(1)]
    for i in range(position, size - 1):
        upper, lower = factor[i], factor[i + 1]
        length = np.sqrt(upper[i] ** 2 + lower[i] ** 2)
        cos, sin = upper[i] / length, lower[i] / length
        for j in range(np.uint64(i), np.uint64(size - 1)):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]
        for row in range(len(solved)):
            above, below = solved[row, i], solved[row, i + 1]
            solved[row, i], solved[row, i + 1] = cos * above + sin * below, cos * below - sin * above
