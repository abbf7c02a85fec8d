"""What the advisor needs from a way of finding advice, and what it hands over."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kdrra_opt.classifiers.decision import Decision
from kdrra_opt.classifiers.encoding import Encoding
from kdrra_opt.core.actions import ActionSet
from kdrra_opt.core.result import Result
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import Bools, Floats, Ints
from kdrra_opt.shifts.settings import ShiftSettings


class Rows(NamedTuple):
    """Labelled rows: the model's columns, the user's own labels, and the rows as points of the encoding."""

    table: pd.DataFrame
    labels: NDArray[Any]
    points: Floats


@dataclass(frozen=True, eq=False)
class Task:
    """Everything that ``fit`` was told, checked. A setting that is None takes the route's default.

    ``groups`` or ``periods`` has one label for each source row. ``models`` are the
    user's own future models, and ``future`` the fields of ShiftSettings that the user set.
    """

    decision: Decision
    encoding: Encoding
    source: Rows
    recent: Rows | None
    groups: NDArray[Any] | None
    periods: NDArray[Any] | None
    models: Sequence[Decision]
    method: str
    settings: Settings
    delta: float | None
    radius: float | str | None
    gamma: float | None
    future: Mapping[str, Any]
    seed: int
    jobs: int
    progress: bool = False

    def stacked(self) -> tuple[Rows, Ints, Bools | None]:
        """The source and recent rows, their classes with 1 for the desired one, and which are recent."""
        rows, recent = self.source, None
        if self.recent is not None:
            table = pd.concat([rows.table, self.recent.table], ignore_index=True)
            rows = Rows(
                table, *(np.concatenate(pair) for pair in zip(rows[1:], self.recent[1:], strict=True))
            )
            recent = np.arange(len(table)) >= len(self.source.table)
        order = [label for label in self.decision.classes if label != self.decision.desired]
        order.insert(1, self.decision.desired)
        return rows, pd.Index(order).get_indexer(rows.labels), recent

    def shift_settings(self) -> ShiftSettings:
        named = {
            "radius": self.radius,
            "gamma": self.gamma,
            "center": "bayes" if self.method == "bkdrra" else None,
        }
        chosen = {name: value for name, value in named.items() if value is not None}
        return ShiftSettings(**{"seed": self.seed, **self.future, **chosen})


class Route(Protocol):
    """Built from a :class:`Task` when the advisor is fitted. Points are those of the task's encoding."""

    delta: float
    robust: bool  # advice must have a worst case of at most delta; otherwise that is only reported

    def advise(
        self, actions: ActionSet, points: Floats, delta: float | None = None, exact: bool = False
    ) -> list[Result]:
        """A checked result for each point. ``exact`` asks for the risk itself, not a convex bound on it."""

    def certify_all(self, points: Floats) -> list[list[float]]:
        """The worst-case chance of rejection at each point, one for each shift."""

    def stress(self, x: Floats) -> list[float]:
        """The same at one point with hostile models added, or an empty list if the route has no such test."""
