"""A batch of recourse problems that share their models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from kdrra_opt.core.actions import ActionSet
from kdrra_opt.core.errors import InputError
from kdrra_opt.core.region import Region
from kdrra_opt.core.validation import (
    MAX_APPLICANTS,
    Floats,
    as_count,
    as_matrix,
    as_probability,
    as_vector,
    check_limit,
)
from kdrra_opt.kernels.ball import MMDBall, Shift, build_balls
from kdrra_opt.kernels.kernel import Kernel


@dataclass(frozen=True, eq=False)
class Instance:
    """The current model, the balls of future models, the risk allowed, the actions and the applicants.

    A model is ``(weights, intercept)`` and accepts a point when its score is above 0. A multiclass model
    joins ``rivals`` such vectors, the desired class minus each other class; its score is their least.
    ``reference`` may hold the training rows, for baselines that need their spread; files do not store it.
    """

    nominal: Floats
    balls: tuple[MMDBall, ...]
    delta: float
    actions: ActionSet
    points: Floats
    names: tuple[str, ...] = ()
    rivals: int = 1
    reference: Floats | None = None

    def __post_init__(self) -> None:
        width = as_count(self.rivals, "rivals") * (self.dimension + 1)
        object.__setattr__(self, "nominal", as_vector(self.nominal, "nominal", width))
        object.__setattr__(self, "delta", as_probability(self.delta, "delta"))
        object.__setattr__(self, "points", as_matrix(self.points, "points", self.dimension, allow_empty=True))
        check_limit("points", len(self.points), MAX_APPLICANTS)
        for index, ball in enumerate(self.balls):
            as_matrix(ball.atoms, f"shifts[{index}].samples", width)
        if self.names and len(self.names) != self.dimension:
            raise InputError(f"names has {len(self.names)} entries, but needs {self.dimension}")

    @classmethod
    def from_shifts(
        cls,
        nominal: Any,
        shifts: Sequence[Shift],
        actions: ActionSet,
        points: Any,
        delta: float = 0.05,
        kernel: Kernel | None = None,
        names: Sequence[str] = (),
        rivals: int = 1,
    ) -> "Instance":
        nominal = as_vector(nominal, "nominal")
        balls = build_balls(shifts, kernel or Kernel(), len(nominal))
        return cls(nominal, balls, delta, actions, points, tuple(names), rivals)

    @property
    def dimension(self) -> int:
        return self.actions.dimension

    def region(self, index: int) -> Region:
        if not 0 <= index < len(self.points):
            raise InputError(f"point {index} does not exist: the instance has {len(self.points)} points")
        return self.actions.region(self.points[index], index)

    def score_rows(self, models: Floats) -> Floats:
        """``models`` with their last axis split into ``(rivals, dimension + 1)``."""
        return models.reshape(*models.shape[:-1], self.rivals, self.dimension + 1)

    def scores(self, models: Floats, x: Floats) -> Floats:
        """The score of each model (the rows of ``models``) at the point ``x``."""
        rows = models.reshape(-1, self.dimension + 1)
        scores = rows[:, :-1] @ x + rows[:, -1]
        return scores if self.rivals == 1 else scores.reshape(-1, self.rivals).min(axis=1)

    def varied(
        self,
        *,
        delta: float | None = None,
        radius: float | None = None,
        gamma: float | None = None,
        kernel: str | None = None,
        limit: int | None = None,
    ) -> "Instance":
        """A copy with the given parameters replaced, and only the first ``limit`` points."""
        balls = self.balls
        if gamma is not None or kernel is not None:
            old = balls[0].kernel
            new = Kernel(kernel or old.name, old.gamma if gamma is None else gamma, old.transform)
            balls = build_balls([Shift(ball.samples, ball.synthetic, ball.radius) for ball in balls], new)
        if radius is not None:
            balls = tuple(ball.with_radius(radius) for ball in balls)
        points = self.points if limit is None else self.points[: as_count(limit, "limit")]
        return replace(self, balls=balls, delta=self.delta if delta is None else delta, points=points)
