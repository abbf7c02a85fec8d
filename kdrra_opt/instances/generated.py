"""Seeded random instances of any size, for tests, studies and benchmarks."""

import numpy as np

from kdrra_opt.core.actions import Box
from kdrra_opt.core.validation import MAX_ATOMS, MAX_FEATURES, as_count, check_limit
from kdrra_opt.instances.instance import Instance
from kdrra_opt.kernels.ball import Shift
from kdrra_opt.kernels.kernel import Kernel


def random_instance(
    seed: int = 0,
    *,
    features: int = 8,
    atoms: int = 40,
    shifts: int = 1,
    points: int = 5,
    delta: float = 0.2,
    radius: float = 0.1,
    gamma: float | None = 1.0,
    cost: str = "l1",
    integers: int = 0,
) -> Instance:
    """Rejected points in the unit box, and Gaussian clouds of models around a logistic-sized one.

    Half of each shift's atoms are samples; the synthetic half has three times their spread. The first
    ``integers`` features take the whole numbers 0 to 4.
    """
    check_limit("features", as_count(features, "features"), MAX_FEATURES)
    check_limit("atoms", as_count(atoms, "atoms") * as_count(shifts, "shifts"), MAX_ATOMS)
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=features)
    weights *= 6 / np.linalg.norm(weights)
    span = np.where(np.arange(features) < integers, 4.0, 1.0)

    def model(slopes: np.ndarray) -> np.ndarray:
        """From a score around the box's middle to weights and an intercept."""
        intercept = slopes[..., -1:] - slopes[..., :-1].sum(axis=-1, keepdims=True) / 2
        return np.concatenate([slopes[..., :-1] / span, intercept], axis=-1)

    middle, spread = np.append(weights, 0.0), 0.45 / np.sqrt(features + 1)
    clouds = []
    for _ in range(shifts):
        center = middle + spread * rng.normal(size=features + 1)
        samples = center + spread * rng.normal(size=(atoms - atoms // 2, features + 1))
        synthetic = center + 3 * spread * rng.normal(size=(atoms // 2, features + 1))
        clouds.append(Shift(model(samples), model(synthetic), radius))
    unit = rng.random((as_count(points, "points"), features))
    unit[:, :integers] = np.round(4 * unit[:, :integers]) / 4
    accepted = (unit - 0.5) @ weights > 0
    unit[accepted] = 1 - unit[accepted]
    box = Box(np.zeros(features), span, cost, integer=range(integers))
    return Instance.from_shifts(model(middle), clouds, box, unit * span, delta, Kernel("rbf", gamma))
