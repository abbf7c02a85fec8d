"""Data sets within a Wasserstein ball, after Zhao et al.

A radius bounds the mean squared move of a row, which is the squared 2-Wasserstein distance, as in the
paper's appendix and theorem.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.spatial.distance import cdist

from kdrra_opt.classifiers.network_training import Rows
from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Bools, Floats, Ints, as_matrix, as_number, as_vector
from kdrra_opt.shifts.draws import subsamples, with_every_class

TRANSPORT_ROWS = 2_000  # on each side: the exact plan takes about cubic time
_ARRIVED_SHARE = 0.1
_FRACTION = 0.8  # of the source's size, so that data sets differ even without recent rows
_MOST_RECENT = 0.5  # of a data set: a model fitted to a few recent rows alone is mostly noise


class Sampler(Protocol):
    """Independent data sets around the source rows ``points``."""

    @property
    def points(self) -> Floats: ...

    @property
    def radius(self) -> float: ...

    def __call__(self, most: int, rng: np.random.Generator) -> Rows:
        """A data set of at most ``most`` rows."""


@dataclass(frozen=True, eq=False)
class GaussianSampler:
    """The paper's sampler: the source rows, with noise of one size on every numeric column."""

    points: Floats
    labels: Ints
    numeric: Bools
    radius: float
    drift: float = 0.0

    def __call__(self, most: int, rng: np.random.Generator) -> Rows:
        rows = np.arange(len(self.labels))
        if len(rows) > most:
            [rows] = subsamples(self.labels, 1, most / len(rows), rng)
        move = perturbation(len(rows), self.numeric, self.radius, rng, self.drift)
        return self.points[rows] + move, self.labels[rows]


class MixtureSampler:
    """Resamples of real rows, a random share of them recent. Only the radius that is left becomes noise.

    The distance between two samples is largely the gap between neighbouring rows. Noise of that size wipes
    out the fine structure that real retraining keeps.

    A mixture with a share t of recent rows is within t times their distance from the source, because the
    squared distance is convex. So the distribution that a data set is drawn from stays in the ball.
    """

    def __init__(
        self,
        points: Floats,
        labels: Ints,
        numeric: Bools,
        recent: Rows | None = None,
        radius: float | None = None,
        drift: float = 0.0,
        seed: Any = 0,
    ) -> None:
        distance = (
            0.0 if recent is None else transport_radius(points[:, numeric], recent[0][:, numeric], seed)
        )
        self.points, self.radius = points, distance if radius is None else radius
        self._rows, self._labels, self._most_recent = points, labels, 0.0
        if recent is not None:
            self._rows, self._labels = np.vstack([points, recent[0]]), np.concatenate([labels, recent[1]])
            self._most_recent = min(_MOST_RECENT, self.radius / distance) if distance else _MOST_RECENT
        self._noise, self._drift = max(self.radius - distance, 0.0), drift
        self._scales = np.where(numeric, points.std(axis=0), 0.0)
        if drift and not self._noise:
            raise InputError(f"drift is a share of the noise, which needs a radius above {distance:.3g}")

    def __call__(self, most: int, rng: np.random.Generator) -> Rows:
        old = len(self.points)
        size = min(round(_FRACTION * old), most)
        count = int(size * rng.uniform(0, self._most_recent))
        # Rows repeat only if they must: a rare row drawn many times makes a freak copy, which blocks advice.
        recent = np.resize(old + rng.permutation(len(self._rows) - old), count)
        rows = np.append(rng.choice(old, size - count, replace=False), recent)
        [rows] = with_every_class([rows], self._labels, rng)
        move = perturbation(len(rows), self._scales, self._noise, rng, self._drift) if self._noise else 0.0
        return self._rows[rows] + move, self._labels[rows]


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


def perturbation(
    rows: int, scales: Floats | Bools, radius: float, seed: Any = 0, drift: float = 0.0
) -> Floats:
    """A Gaussian move for each row, with a mean square of exactly ``radius``.

    Each column moves in proportion to its scale. The paper's noise blurs the rows but leaves their mean in
    place. ``drift`` is the share of the radius that instead moves all rows in one random direction.
    """
    as_number(radius, "transport radius", least=0)
    if as_number(drift, "drift", least=0) > 1:
        raise InputError(f"drift is a share, so it must be at most 1, not {drift:g}")
    if not (numeric := scales > 0).any():
        raise InputError("the Wasserstein method moves numeric features, and this table has none that vary")
    rng = np.random.default_rng(seed)

    def unit(count: int) -> Floats:
        noise = rng.standard_normal((count, np.count_nonzero(numeric)))
        return noise * (np.sqrt(count) / np.linalg.norm(noise))

    mixed = (np.sqrt(1 - drift) * unit(rows) + np.sqrt(drift) * unit(1)) * scales[numeric]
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
