"""Which rows each future model is trained on. A draw is an array of row numbers, and suits any model type."""

from typing import Any, NamedTuple

import numpy as np

from kdrra_opt.core.validation import Floats, Ints
from kdrra_opt.shifts.settings import ShiftSettings

_LEAST_PER_CLASS = 2


class Draws(NamedTuple):
    """The draws of one shift: those whose refits form its centre, and those for its synthetic atoms."""

    samples: list[Ints]
    synthetic: list[Ints]


def future_draws(
    X: Floats, y: Ints, settings: ShiftSettings, *, recent: Any = None, groups: Any = None
) -> list[Draws]:
    """The draws of every shift, with the arguments of ``future_balls``."""
    rng = np.random.default_rng(settings.seed)
    return [
        Draws(subsamples(y, settings.samples, settings.fraction, rng), tilted(X, y, settings.synthetic, rng))
    ]


def subsamples(y: Ints, count: int, fraction: float, rng: np.random.Generator) -> list[Ints]:
    """The paper's protocol: each draw is a ``fraction`` of the rows, without replacement."""
    size = max(round(fraction * len(y)), 1)
    return with_every_class([rng.choice(len(y), size, replace=False) for _ in range(count)], y, rng)


def tilted(X: Floats, y: Ints, count: int, rng: np.random.Generator) -> list[Ints]:
    """A tenth of the rows, drawn with a random lean along one feature and towards some classes."""
    classes, draws = np.unique(y, return_inverse=True)[1], []
    for column in X.T[rng.integers(X.shape[1], size=count)]:
        feature = ((column - column.mean()) / (column.std() or 1)).clip(-2, 2)
        lean = rng.normal(size=classes.max() + 1) / np.sqrt(8)
        weights = np.exp(rng.normal() * feature + lean[classes])
        draws.append(rng.choice(len(y), max(len(y) // 10, 30), p=weights / weights.sum()))
    return with_every_class(draws, y, rng)


def with_every_class(draws: list[Ints], y: Ints, rng: np.random.Generator) -> list[Ints]:
    """Top up the draws that lost a rare class, which no classifier could be retrained on."""
    classes = np.unique(y, return_inverse=True)[1]
    members = [np.flatnonzero(classes == label) for label in range(classes.max() + 1)]
    complete = []
    for rows in draws:
        lacking = _LEAST_PER_CLASS - np.bincount(classes[rows], minlength=len(members))
        extra = [rng.choice(members[label], lacking[label]) for label in np.flatnonzero(lacking > 0)]
        complete.append(np.concatenate([rows, *extra]))
    return complete
