"""Gaussian mixtures fitted by minimising the MMD (13), for the kernel exp(-|a - b|^2 / 2).

Components have diagonal covariances. Every array carries a first axis of mixtures, which are fitted at once.
"""

from typing import NamedTuple

import numpy as np

from kdrra_opt.core.validation import Floats


class Mixtures(NamedTuple):
    """``shares`` is (mixtures, components); ``means`` and ``variances`` add an axis of coordinates."""

    shares: Floats
    means: Floats
    variances: Floats

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent draws from the average of the mixtures (14)."""
        chosen = rng.choice(self.shares.size, count, p=self.shares.ravel() / self.shares.sum())
        places = np.unravel_index(chosen, self.shares.shape)
        return rng.normal(self.means[places], np.sqrt(self.variances[places]))


def discrepancy(mixtures: Mixtures, points: Floats, weights: Floats) -> tuple[Floats, Mixtures]:
    """Each mixture's squared MMD to its row of ``weights`` on the points, and the gradient.

    The term of the points with themselves is left out, as no mixture changes it. Two Gaussians whose
    variances sum to v have the inner product prod (1 + v)^(-1/2) exp(-gap^2 / (2 (1 + v))), and a point
    is a Gaussian without variance.
    """
    shares, means, variances = mixtures
    pair_width = 1 + variances[:, :, None] + variances[:, None]
    slope = (means[:, :, None] - means[:, None]) / pair_width
    pairs = shares[:, None] * np.exp(-(slope**2 * pair_width + np.log(pair_width)).sum(axis=-1) / 2)

    width, squares = 1 + variances, points**2
    own = (means**2 / width + np.log(width)).sum(axis=-1, keepdims=True)
    pull = weights[:, None] * np.exp((means / width) @ points.T - ((1 / width) @ squares.T + own) / 2)
    mass, first = pull.sum(axis=-1, keepdims=True), pull @ points
    second = pull @ squares - 2 * means * first + means**2 * mass

    by_mean = (means * mass - first) / width - np.einsum("bcd,bcdj->bcj", pairs, slope)
    by_variance = (
        np.einsum("bcd,bcdj->bcj", pairs, slope**2 - 1 / pair_width) - (second / width - mass) / width
    )
    crowding, mass = pairs.sum(axis=-1), mass[..., 0]
    gradient = Mixtures(
        2 * (crowding - mass), 2 * shares[..., None] * by_mean, shares[..., None] * by_variance
    )
    return np.vecdot(shares, crowding - 2 * mass), gradient


def initial_mixtures(points: Floats, weights: Floats, components: int, rng: np.random.Generator) -> Mixtures:
    """Broad components between each weighted mean and points that k-means++ seeding picks."""
    mean = (weights @ points)[:, None]
    variance = (weights[..., None] * (points - mean) ** 2).sum(axis=1, keepdims=True)
    seeds, nearest = [], np.full(weights.shape, np.inf)
    odds = weights
    for _ in range(components):
        seeds.append(points[(odds / rng.exponential(size=odds.shape)).argmax(axis=1)])
        nearest = np.minimum(nearest, ((points - seeds[-1][:, None]) ** 2).sum(axis=-1))
        odds = weights * nearest
    means = (mean + np.stack(seeds, axis=1)) / 2
    return Mixtures(
        np.full(means.shape[:2], 1 / components), means, np.broadcast_to(0.75 * variance, means.shape)
    )


def fit_mixtures(start: Mixtures, points: Floats, weights: Floats, steps: int) -> Mixtures:
    """Lower the MMDs by L-BFGS on logits, standardised means and log variances."""
    from scipy.optimize import minimize
    from scipy.special import softmax

    spread = points.std(axis=0)
    size = len(spread)

    def unpack(flat: Floats) -> Mixtures:
        packed = flat.reshape(*start.shares.shape, -1)
        variances = np.exp(packed[..., size:-1].clip(-30, 30)) * spread**2
        return Mixtures(softmax(packed[..., -1], axis=1), packed[..., :size] * spread, variances)

    def pack(shares: Floats, means: Floats, variances: Floats) -> Floats:
        return np.concatenate([means, variances, shares[..., None]], axis=-1).ravel()

    def objective(flat: Floats) -> tuple[float, Floats]:
        now = unpack(flat)
        values, by = discrepancy(now, points, weights)
        by_logit = now.shares * (by.shares - np.vecdot(now.shares, by.shares)[:, None])
        return values.sum(), pack(by_logit, by.means * spread, by.variances * now.variances)

    flat = pack(np.log(start.shares), start.means / spread, np.log(start.variances / spread**2))
    options = {"maxiter": steps, "ftol": 1e-13, "gtol": 0}
    return unpack(minimize(objective, flat, jac=True, method="L-BFGS-B", options=options).x)
