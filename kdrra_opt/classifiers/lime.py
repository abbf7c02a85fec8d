"""Local linear surrogates of a non-linear score (Ribeiro, Singh and Guestrin, 2016)."""

from collections.abc import Callable

import numpy as np

from kdrra_opt.core.validation import Floats

KERNEL_WIDTH = 0.75  # times the root of the number of features, as in the LIME library


class Lime:
    """``fits`` independent Gaussian neighbourhoods of ``samples`` points each, scaled by ``spread``.

    A fit is a weighted ridge regression of the logit on the standardised offsets. These do not depend on
    the point or the model, so each regression is solved once here, and a surrogate costs one product.
    """

    def __init__(
        self, spread: Floats, seed: int = 0, samples: int = 1000, fits: int = 10, penalty: float = 1.0
    ) -> None:
        size = len(spread)
        noise = np.random.default_rng(seed).standard_normal((fits, samples, size))
        closeness = np.exp(-np.vecdot(noise, noise) / (2 * KERNEL_WIDTH**2 * size))
        design = np.concatenate([noise, np.ones((fits, samples, 1))], axis=2)
        weighted = design.mT * closeness[:, None, :]
        ridge = np.diag(np.append(np.full(size, penalty), 0.0))
        to_units = np.append(np.divide(1.0, spread, out=np.zeros(size), where=spread > 0), 1.0)
        self._regressions = to_units[:, None] * np.linalg.solve(weighted @ design + ridge, weighted)
        self._offsets = noise * spread

    def __call__(self, logits: Callable[[Floats], Floats], point: Floats) -> Floats:
        """Linear models around ``point``, as ``(..., fits, features + 1)``.

        ``logits`` maps rows to ``(..., rows)``, so several models can be linearised at once. A surrogate
        that accepts the point, though its model does not, gets the model's own logit there.
        """
        fits, samples, size = self._offsets.shape
        values = logits(np.vstack([point + self._offsets.reshape(-1, size), point]))
        around, here = values[..., :-1].reshape(*values.shape[:-1], fits, samples, 1), values[..., -1:]
        models = (self._regressions @ around)[..., 0]
        level = np.where((models[..., -1] > 0) & (here <= 0), here, models[..., -1])
        models[..., -1] = level - models[..., :-1] @ point
        return models
