"""The percentile shift as a piecewise-linear cost."""

from itertools import pairwise

import numpy as np

from kdrra_opt.core.validation import Floats, Ints
from kdrra_opt.rules.builder import TOLERANCE, RegionBuilder, Terms

_MOST_EXACT_VALUES = 20
_PIECES = 10
_FAR = 1e6


def percentile_knots(distinct: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """Values, and the share of rows at or below each: all values of a short column, else the deciles."""
    shares = counts.cumsum() / counts.sum()
    if len(distinct) > _MOST_EXACT_VALUES:
        kept = np.unique(np.searchsorted(shares, np.linspace(0, 1, _PIECES + 1)))
        distinct, shares = distinct[kept], shares[kept]
    # Moves beyond the data are not free: each further range of the column costs 1.
    reach = _FAR * (distinct[-1] - distinct[0] or abs(distinct[0]) or 1.0)
    return np.r_[distinct[0] - reach, distinct, distinct[-1] + reach], np.r_[
        shares[0] - _FAR, shares, 1 + _FAR
    ]


def add_piecewise_cost(
    builder: RegionBuilder, variable: int, knots: Floats, heights: Floats, up: float, down: float
) -> None:
    """Charge for the change in height. Binaries appear only where a later piece is the cheaper."""
    own = builder.origin[variable]
    slopes = np.diff(heights) / np.diff(knots)
    rising = _pieces(own, builder.upper[variable], knots, slopes * up)
    falling = _pieces(-own, -builder.lower[variable], -knots[::-1], slopes[::-1] * down)
    if len(rising) <= 1 and len(falling) <= 1:
        builder.up[variable] = rising[0][1] if rising else up
        builder.down[variable] = falling[0][1] if falling else down
        return
    builder.up[variable] = builder.down[variable] = 0.0
    total: Terms = {variable: 1.0}
    for sign, pieces in ((1.0, rising), (-1.0, falling)):
        runs: list[list[int]] = []
        last_slope = np.inf
        for length, slope in pieces:
            used = builder.helper(1.0, cost=slope * length)
            total[used] = -sign * length
            if slope < last_slope:
                runs.append([])
            runs[-1].append(used)
            last_slope = slope
        for nearer, farther in pairwise(runs):
            passed = builder.helper(1.0, binary=True)
            for used in nearer:
                builder.row({used: 1.0, passed: -1.0}, low=0.0)
            for used in farther:
                builder.row({used: 1.0, passed: -1.0}, high=0.0)
    builder.row(total, own, own)


def _pieces(start: float, end: float, knots: Floats, slopes: Floats) -> list[tuple[float, float]]:
    """The length and slope of each piece from ``start`` up to ``end``, with equal slopes joined."""
    lengths = np.diff(knots.clip(start, max(start, end)))
    pieces: list[tuple[float, float]] = []
    for length, slope in zip(lengths.tolist(), slopes.tolist(), strict=True):
        if length > TOLERANCE:
            if pieces and abs(slope - pieces[-1][1]) <= TOLERANCE * slope:
                length += pieces.pop()[0]
            pieces.append((length, slope))
    return pieces
