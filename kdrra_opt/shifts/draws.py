"""Which rows each future model is trained on. A draw is an array of row numbers, and suits any model type.

Labels are whole numbers from 0, and 1 is the desired class.
"""

import numpy as np

from kdrra_opt.core.validation import Bools, Floats, Ints

_LEAST_PER_CLASS = 2
_LEAST_ROWS = 30
_AMPLE_EVIDENCE = 60
_LEAN_SHARE = 0.55  # what is left of the desired class's share
_LEAN_INFORMATION = 0.2
_MOST_INFORMATION = 450  # a large table today is no promise of a large one tomorrow


def subsamples(y: Ints, count: int, fraction: float, rng: np.random.Generator) -> list[Ints]:
    """The paper's protocol: each draw is a ``fraction`` of the rows, without replacement."""
    size = max(round(fraction * len(y)), 1)
    return with_every_class([rng.choice(len(y), size, replace=False) for _ in range(count)], y, rng)


def small(X: Floats, y: Ints, count: int, rng: np.random.Generator) -> list[Ints]:
    """A twentieth of the rows."""
    return subsamples(y, count, min(max(0.05, _LEAST_ROWS / len(y)), 0.8), rng)


def subpopulations(X: Floats, y: Ints, count: int, rng: np.random.Generator) -> list[Ints]:
    """The third of the rows that lies lowest or highest in one random feature."""
    draws = []
    for column in rng.integers(X.shape[1], size=count):
        shuffled = rng.permutation(len(y))
        order = np.argsort(rng.choice([-1, 1]) * X[shuffled, column], kind="stable")
        draws.append(shuffled[order[: max(len(y) // 3, _LEAST_ROWS)]])
    return with_every_class(draws, y, rng)


def tilted(X: Floats, y: Ints, count: int, rng: np.random.Generator) -> list[Ints]:
    """A tenth of the rows, drawn with a random tilt along one feature and between the classes."""
    draws = []
    for column in rng.integers(X.shape[1], size=count):
        values = X[:, column]
        feature = ((values - values.mean()) / (values.std() or 1)).clip(-2, 2)
        weights = np.exp(rng.normal() * feature + rng.normal() * (y == 1) / 2)
        draws.append(rng.choice(len(y), max(len(y) // 10, _LEAST_ROWS), p=weights / weights.sum()))
    return with_every_class(draws, y, rng)


def lean(X: Floats, y: Ints, count: int, rng: np.random.Generator) -> list[Ints]:
    """Lean times: the desired class is rarer, and the rows hold at most a fifth of today's information.

    Information is measured as rows times the variance of the label, so a rare class keeps enough members.
    """
    now = (y == 1).mean()
    share = _LEAN_SHARE * now
    size = min(len(y) * _LEAN_INFORMATION * now * (1 - now), _MOST_INFORMATION) / (share * (1 - share))
    return _stratified(y, np.ones(len(y)), share, max(round(size), _LEAST_ROWS), count, rng)


def like_evidence(y: Ints, evidence: Bools, count: int, rng: np.random.Generator) -> list[Ints]:
    """Large draws that follow the ``evidence``, and less closely where they would only fit its noise."""
    return _blended(y, evidence, _evidence_share(y, evidence), 5 + _lacking(evidence), 8, count, rng)


def doubting_evidence(y: Ints, evidence: Bools, count: int, rng: np.random.Generator) -> list[Ints]:
    """Small draws, steadied by the other rows. Thin evidence can be mild by luck: lean times fill it up."""
    share, lean_share = _evidence_share(y, evidence), _LEAN_SHARE * (y == 1).mean()
    share -= max(share - lean_share, 0) * _lacking(evidence) / _AMPLE_EVIDENCE
    return _blended(y, evidence, share, 80, 2, count, rng)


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


def _lacking(evidence: Bools) -> int:
    return max(_AMPLE_EVIDENCE - int(evidence.sum()), 0)


def _evidence_share(y: Ints, evidence: Bools) -> float:
    """The desired class's share of the evidence. Two rows at the table's share keep it off 0 and 1."""
    return float((np.count_nonzero(y[evidence] == 1) + 2 * (y == 1).mean()) / (evidence.sum() + 2))


def _blended(
    y: Ints, evidence: Bools, share: float, prior: int, scale: int, count: int, rng: np.random.Generator
) -> list[Ints]:
    """``scale`` times as many rows as the evidence. In each class, the other rows count as ``prior`` more."""
    weights = evidence.astype(float)
    for side, side_share in [(y == 1, share), (y != 1, 1 - share)]:
        others = side & ~evidence
        weights[others] = prior * side_share / max(int(others.sum()), 1)
    size = scale * max(int(evidence.sum()), _LEAST_ROWS // 2)
    return _stratified(y, weights, share, min(size, 2 * len(y)), count, rng)


def _stratified(
    y: Ints, weights: Floats, share: float, size: int, count: int, rng: np.random.Generator
) -> list[Ints]:
    """Draws with replacement, in which the desired class has exactly its ``share``."""
    desired = round(share * size)
    sides = []
    for side, rows in [(y == 1, desired), (y != 1, size - desired)]:
        sides.append(rng.choice(np.flatnonzero(side), (count, rows), p=weights[side] / weights[side].sum()))
    return with_every_class(list(rng.permuted(np.hstack(sides), axis=1)), y, rng)
