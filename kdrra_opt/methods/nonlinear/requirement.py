"""What advice must achieve on the real models, and the check that every answer passes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Protocol, Self

import numpy as np

from kdrra_opt.certificates.check import BallCertifier
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Candidate, Result, Status
from kdrra_opt.core.surrogate import Surrogate
from kdrra_opt.core.validation import Bools, Floats, Ints, as_probability
from kdrra_opt.kernels.ball import MMDBall
from kdrra_opt.kernels.kernel import Kernel

_REMEMBERED_PATTERNS = 10_000
_ROUNDING = 1e-12

Encode = Callable[[Floats], Any] | None


class Stack(Protocol):
    """Models of one type. Each accepts the points to which it gives a score above 0."""

    def __len__(self) -> int: ...

    def __getitem__(self, chosen: Any) -> Self: ...

    @classmethod
    def joined(cls, stacks: Sequence[Self]) -> Self: ...

    def scores(self, points: Any) -> Floats:
        """Scores as (models, points)."""


def encoded(encode: Encode, points: Floats) -> Any:
    return points if encode is None else encode(points)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The current model, which is the first of ``members``, and balls of future models.

    ``encode`` turns actions into the members' input, or is None if they take actions as they are. The rows
    of ``mix`` weigh the members' scores: first into the current model's, then into those of each ball's
    atoms. Most rows pick one member.
    """

    members: Stack
    encode: Encode
    balls: tuple[MMDBall, ...]
    mix: Floats

    @classmethod
    def unanimous(cls, members: Stack, encode: Encode) -> "Ensemble":
        """A ball without radius, in which a delta below one over the members' number needs them all."""
        count = len(members) - 1
        ball = MMDBall(np.eye(count), count, 0.0, Kernel(), np.eye(count))
        return cls(members, encode, (ball,), np.eye(count + 1))

    def scores(self, points: Floats) -> Floats:
        """Scores as (current model and atoms, points)."""
        return self.mix @ self.members.scores(encoded(self.encode, points))

    def by_ball(self, rows: Any) -> list[Any]:
        """Values for the current model and the atoms, as one part for each ball."""
        return np.split(rows[1:], np.cumsum([len(ball.atoms) for ball in self.balls[:-1]], dtype=int))


class Requirement:
    """The current model accepts, and no ball's worst-case chance of rejection is above ``delta``.

    A ``surrogate`` takes the place of the indicator.
    """

    def __init__(self, ensemble: Ensemble, delta: float, surrogate: Surrogate | None = None) -> None:
        self.ensemble, self.delta = ensemble, as_probability(delta, "delta")
        self.surrogate = surrogate
        self._certifiers = [BallCertifier(ball) for ball in ensemble.balls]
        self._certify = lru_cache(_REMEMBERED_PATTERNS)(self._certify_pattern)

    def worst_case(self, scores: Floats) -> list[float]:
        """For each ball, a proved bound on the chance of rejection at the point with these scores."""
        return list(self._certify((scores <= 0).tobytes()))

    def met(self, scores: Floats) -> bool:
        if not scores[0] > 0 or not max(self.worst_case(scores)) <= self.delta + _ROUNDING:
            return False
        return self.surrogate is None or max(self._bounds(self.surrogate(scores))) <= self.delta

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.ensemble, self.delta, self.surrogate)

    @cached_property
    def vital(self) -> Ints:
        """The members whose rejection alone is too much."""
        mix = self.ensemble.mix
        alone = np.array([not self.met(np.where(row, -1e9, 1e9)) for row in np.eye(len(mix), dtype=bool)])
        return np.unique(mix[alone & (np.count_nonzero(mix, axis=1) == 1)].argmax(axis=1))

    def _certify_pattern(self, pattern: bytes) -> list[float]:
        return self._bounds(np.frombuffer(pattern, dtype=bool))

    def _bounds(self, losses: Floats | Bools) -> list[float]:
        parts = zip(self._certifiers, self.ensemble.by_ball(losses), strict=True)
        return [certifier(part.astype(float))[0] for certifier, part in parts]


def allowed_result(region: Region, candidate: Candidate) -> Result:
    """A heuristic's answer, if the rules allow it. The models have yet to see it."""
    result = Result(candidate.status, message=candidate.message, details=candidate.details)
    if candidate.values is None:
        return result
    if fault := region.violation(candidate.values):
        return failed(result, fault)
    result.x, result.cost = candidate.values[: region.dimension], region.cost(candidate.values)
    unchanged = result.cost == 0 and np.array_equal(result.x, region.origin[: region.dimension])
    result.status = Status.ACCEPTED if unchanged else Status.FEASIBLE
    return result


def certified(requirement: Requirement, results: list[Result], robust: bool = True) -> list[Result]:
    """Score each result's action on the real models, record its worst case, and withdraw it if it fails."""
    found = [result for result in results if result.x is not None]
    if not found:
        return results
    scores = requirement.ensemble.scores(np.array([result.x for result in found]))
    for result, column in zip(found, scores.T, strict=True):
        result.worst_case = requirement.worst_case(column)
        if not column[0] > 0:
            failed(result, "the current model rejects it")
        elif robust and not requirement.met(column):
            failed(result, f"its worst case is {max(result.worst_case):.9g}, above delta")
    return results


def failed(result: Result, fault: str) -> Result:
    result.status, result.message = Status.ERROR, f"the answer failed the check: {fault}"
    result.x = result.cost = result.bound = result.worst_case = None
    return result
