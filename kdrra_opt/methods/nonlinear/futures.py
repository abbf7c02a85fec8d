"""Balls on retrained models themselves, with a kernel on their scores over reference rows."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from kdrra_opt.core.validation import Bools, Floats, Ints
from kdrra_opt.kernels.ball import MMDBall
from kdrra_opt.methods.nonlinear.anchors import spread_rows
from kdrra_opt.methods.nonlinear.learners import MAX_ROWS, Learner
from kdrra_opt.methods.nonlinear.requirement import Encode, Ensemble, Stack, encoded
from kdrra_opt.shifts.balls import future_balls, sampled_balls
from kdrra_opt.shifts.draws import with_every_class
from kdrra_opt.shifts.settings import ShiftSettings

REFERENCE_ROWS = 500
COPIES: dict[str, Any] = {"samples": 40, "synthetic": 80}  # fewer than of a linear model: each costs more
_SHARES = (0.5, 0.25, 0.1, 0.0)  # each later one is for the copies that collapsed
_LEAST_ACCEPTED = 0.1  # of the rows that the current model accepts


def future_ensemble(
    learner: Learner, points: Floats, labels: Ints, settings: ShiftSettings, **evidence: Any
) -> Ensemble:
    """The balls that a linear model would get, with each model's scores in place of its parameters.

    ``evidence`` is the ``recent``, ``groups`` or ``periods`` of ``future_balls``.
    """
    copies = _Copies(learner, points, labels, settings)
    desired_is_one = np.where(labels == learner.desired, 1, np.where(labels == 1, learner.desired, labels))
    nominal = copies.vectors[0][0]
    balls = future_balls(points, desired_is_one, nominal, copies.refit, settings, linear=False, **evidence)
    members = type(copies.stacks[0]).joined(copies.stacks)
    return Ensemble(members, learner.encode, balls, _mix(np.vstack(copies.vectors), balls))


def sampled_ensemble(members: Stack, encode: Encode, points: Floats, settings: ShiftSettings) -> Ensemble:
    """The ball around given future models, which follow the current one in ``members``."""
    vectors = _vectors(members, encoded(encode, spread_rows(points, REFERENCE_ROWS)))
    balls = sampled_balls(points, vectors[0], vectors[1:], settings, linear=False)
    return Ensemble(members, encode, balls, _mix(vectors, balls))


def collapsed(scores: Floats, current: Floats) -> Bools:
    """Which copies accept next to none of the rows: failed fits, which nobody would put to use.

    One of them among the future models would leave every applicant without advice.
    """
    return (scores > 0).sum(axis=1) < _LEAST_ACCEPTED * (current > 0).sum()


class _Copies:
    """The current model and the copies trained so far, with their scores on the reference rows."""

    def __init__(self, learner: Learner, points: Floats, labels: Ints, settings: ShiftSettings) -> None:
        self._learner, self._points, self._labels = learner, points, labels
        self._rng, self._full = np.random.default_rng(settings.seed), round(settings.fraction * len(labels))
        self._reference = encoded(learner.encode, spread_rows(points, REFERENCE_ROWS))
        self.stacks: list[Stack] = [learner.current]
        self.vectors = [_vectors(self.stacks[0], self._reference)]

    def refit(self, draws: Sequence[Ints]) -> Floats:
        vectors = np.empty((len(draws), self.vectors[0].shape[1]))
        left = np.arange(len(draws))
        for share in _SHARES:
            if not len(left):
                break
            chosen = with_every_class(
                [self._filled(draws[i], share) for i in left.tolist()], self._labels, self._rng
            )
            stack = self._learner.refit(
                ((self._points[rows], self._labels[rows]) for rows in chosen), self._rng
            )
            vectors[left] = _vectors(stack, self._reference)
            again = collapsed(vectors[left], self.vectors[0]) & (share != _SHARES[-1])
            self.stacks.append(stack[np.flatnonzero(~again)])
            self.vectors.append(vectors[left[~again]])
            left = left[again]
        return vectors

    def _filled(self, draw: Ints, share: float) -> Ints:
        """A training set of full size, of which a small draw makes up ``share`` and ordinary rows the rest.

        A flexible model fitted to a small draw alone is mostly noise, or stops before it has learnt anything.
        """
        size = min(max(self._full, 1), MAX_ROWS)
        own = size if len(draw) >= self._full and share == _SHARES[0] else round(share * size)
        others = self._rng.choice(len(self._labels), size - own, replace=False)
        return np.concatenate([np.resize(self._rng.permutation(draw), own), others])


def _vectors(stack: Stack, reference: Any) -> Floats:
    """Scaled so that the distance between two is the root mean square gap between their scores."""
    scores = stack.scores(reference)
    return scores / np.sqrt(scores.shape[1])


def _mix(vectors: Floats, balls: Sequence[MMDBall]) -> Floats:
    """Each atom as weights on the members: a refit is itself, and any other atom an affine combination."""
    atoms = np.vstack([vectors[0], *(ball.atoms for ball in balls)])
    mean = vectors.mean(axis=0)
    mix = (atoms - mean) @ np.linalg.pinv(vectors - mean, rtol=1e-9) + 1 / len(vectors)
    # Different models can agree on every reference row, so each takes its own turn.
    waiting: dict[bytes, deque[int]] = defaultdict(deque)
    for member, vector in enumerate(vectors):
        waiting[vector.tobytes()].append(member)
    for row, atom in zip(mix, atoms, strict=True):
        if alike := waiting.get(atom.tobytes()):
            row[:] = np.arange(len(vectors)) == alike[0]
            alike.rotate(-1)
    return mix
