"""Wilks' tolerance bound: what it proves that every one of N independently drawn models accepts a point."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betainccinv

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Floats, as_count, as_probability, check_limit

MAX_DRAWS = 200_000


@dataclass(frozen=True)
class Wilks:
    """The claim that at least ``share`` of a sampler's models accept a point, made with ``confidence``.

    A point with a smaller share passes N draws with a chance below ``share ** N``. A search may test up to
    ``trials`` points on the same draws and return the first that passes, provided that it learns nothing
    from the draws but pass or fail: then the points are fixed in advance, and their chances add up.
    """

    confidence: float = 0.999
    share: float = 0.995
    trials: int = 1

    def __post_init__(self) -> None:
        as_probability(self.confidence, "confidence")
        as_probability(self.share, "share")
        as_count(self.trials, "trials")
        check_limit("models that this confidence and share need", self.draws, MAX_DRAWS)

    @property
    def draws(self) -> int:
        """The least N with ``trials * share ** N <= 1 - confidence``."""
        return math.ceil(math.log((1 - self.confidence) / self.trials) / math.log(self.share))

    def passes(self, scores: Floats) -> bool:
        """Whether one point's scores under the drawn models prove the claim."""
        if len(scores) < self.draws:
            raise InputError(f"the certificate needs {self.draws:,} drawn models, but got {len(scores):,}")
        return bool(scores.min() > 0)

    def risk(self, scores: Floats) -> float:
        """Clopper and Pearson's bound on the share that rejects the point, at the same confidence.

        It is at most ``1 - share`` for a point that passes.
        """
        rejections, chance = np.count_nonzero(~(scores > 0)), (1 - self.confidence) / self.trials
        if rejections == len(scores):
            return 1.0
        return float(betainccinv(rejections + 1, len(scores) - rejections, chance))
