"""The centre of BKDRRA: the posterior predictive (12) to (14) of the sampled models."""

import numpy as np

from kdrra_opt.core.validation import Floats, as_count, as_matrix
from kdrra_opt.kernels.kernel import Kernel
from kdrra_opt.shifts.mixtures import fit_mixtures, initial_mixtures


def posterior_predictive(
    samples: Floats,
    kernel: Kernel,
    count: int,
    rng: np.random.Generator,
    *,
    draws: int = 20,
    components: int = 3,
    steps: int = 60,
) -> Floats:
    """``count`` vectors from the average of ``draws`` mixtures, each fitted to Dirichlet-weighted samples.

    The fit needs a closed form, so it always uses an RBF kernel: the given one, or the median rule in its
    geometry. Covariances are diagonal in the samples' principal axes, and draws stay in the samples' span.
    """
    samples = as_matrix(samples, "samples")
    mean = samples.mean(axis=0)
    rbf = Kernel("rbf", kernel.gamma if kernel.name == "rbf" else None, kernel.transform).fitted(samples)
    seen = samples if rbf.transform is None else samples @ rbf.transform.T
    axes, lengths, _ = np.linalg.svd(seen - seen.mean(axis=0), full_matrices=False)
    kept = lengths > max(1e-7 * lengths[0], 1e-12 * np.linalg.norm(seen))
    if not kept.any():
        return samples[rng.integers(len(samples), size=count)]
    # An axis has no sign of its own; fixing one keeps the draws the same in any units.
    axes = axes[:, kept] * np.copysign(1, axes[0, kept])
    lengths = lengths[kept] * np.sqrt(2 * (rbf.gamma or 1))
    points = axes * lengths
    weights = rng.dirichlet(np.ones(len(samples)), as_count(draws, "draws"))
    start = initial_mixtures(points, weights, as_count(components, "components"), rng)
    drawn = fit_mixtures(start, points, weights, as_count(steps, "steps")).sample(count, rng)
    return mean + (drawn / lengths) @ (axes.T @ (samples - mean))
