"""Radii by name."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Floats
from kdrra_opt.kernels.kernel import Kernel


def concentration_radius(samples: int, confidence: float, shifts: int = 1) -> float:
    """The MMD within which independent samples lie from their distribution, for all ``shifts`` at once.

    This is Theorem 4.8 for one shift, Corollary 4.9 for several, and Theorem 5.6 for predictive draws.
    It covers sampling error alone: it knows nothing of how far the data will move.
    """
    return (1 + math.sqrt(2 * math.log(shifts / (1 - confidence)))) / math.sqrt(samples)


def calibrated_radius(history: Sequence[Floats], kernel: Kernel, confidence: float, ordered: bool) -> float:
    """The radius at which the other balls would have held a share ``confidence`` of the past shifts.

    ``history`` has the sampled models of each group. Of ``ordered`` periods only earlier ones count.
    """
    if len(history) < 2:
        raise InputError("radius 'calibrated' needs a history: give recent rows, groups or periods")
    apart = np.full((len(history), len(history)), np.inf)
    for earlier, later in combinations(range(len(history)), 2):
        apart[later, earlier] = kernel.mmd(history[later], history[earlier])
    nearest = apart[1:] if ordered else np.minimum(apart, apart.T)
    return float(np.quantile(nearest.min(axis=1), confidence, method="inverted_cdf"))
