"""Data sets within a Wasserstein ball, after Zhao et al.

A radius bounds the mean squared move of a row, which is the squared 2-Wasserstein distance, as in the
paper's appendix and theorem.
"""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Bools, Floats, as_matrix, as_number, as_vector

TRANSPORT_ROWS = 2_000  # on each side: the exact plan takes about cubic time
_ARRIVED_SHARE = 0.1


def transport_radius(source: Any, recent: Any = None, seed: Any = 0) -> float:
    """The squared 2-Wasserstein distance from the source rows to the recent ones, on samples of large sets.

    Without recent rows, a random tenth of the source stands in for them.
    """
    from ot import emd2

    rng = np.random.default_rng(seed)
    source = as_matrix(source, "source rows")
    if recent is None:
        if len(source) < 2:
            raise InputError("a radius from a split of the source needs at least 2 rows")
        recent, source = np.split(rng.permutation(source), [max(1, round(_ARRIVED_SHARE * len(source)))])
    left, right = (
        rng.choice(rows, min(len(rows), TRANSPORT_ROWS), replace=False)
        for rows in (source, as_matrix(recent, "recent rows", source.shape[1]))
    )
    return float(emd2([], [], cdist(left, right, "sqeuclidean"), numItermax=10**8))


def perturbation(rows: int, numeric: Bools, radius: float, seed: Any = 0, drift: float = 0.0) -> Floats:
    """A Gaussian move of the numeric columns for each row, with a mean square of exactly ``radius``.

    The paper's noise blurs the rows but leaves their mean in place. ``drift`` is the share of the radius
    that instead moves all rows in one random direction.
    """
    as_number(radius, "transport radius", least=0)
    if as_number(drift, "drift", least=0) > 1:
        raise InputError(f"drift is a share, so it must be at most 1, not {drift:g}")
    if not numeric.any():
        raise InputError("the Wasserstein method moves numeric features, and this table has none that vary")
    rng = np.random.default_rng(seed)

    def unit(count: int) -> Floats:
        noise = rng.standard_normal((count, np.count_nonzero(numeric)))
        return noise * (np.sqrt(count) / np.linalg.norm(noise))

    mixed = np.sqrt(1 - drift) * unit(rows) + np.sqrt(drift) * unit(1)
    move = np.zeros((rows, len(numeric)))
    move[:, numeric] = mixed * (np.sqrt(radius * rows) / np.linalg.norm(mixed))
    return move


def parameter_shift_bound(model: Any, rows: Any, moved: Any, decay: float) -> float:
    """Theorem 1: how far a logistic model can move when it is refitted with ``moved`` in place of ``rows``.

    ``model`` is (weights, intercept), the exact minimiser of the mean log loss plus ``decay / 2`` times the
    squared norm of all its parameters. The theorem needs that convexity, so it says nothing about networks.
    """
    rows = as_matrix(rows, "rows")
    moved = as_matrix(moved, "moved rows", rows.shape[1])
    if len(moved) != len(rows):
        raise InputError(f"moved rows has {len(moved)} rows, but needs {len(rows)}")
    longest = np.sqrt(1 + max((part**2).sum(axis=1).max() for part in (rows, moved)))
    lipschitz = 1 + np.linalg.norm(as_vector(model, "model", rows.shape[1] + 1)) * longest / 4
    radius = ((moved - rows) ** 2).sum(axis=1).mean()
    return float(lipschitz * np.sqrt(radius) / as_number(decay, "decay", above=0))
