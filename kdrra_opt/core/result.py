"""What a method proposes, and what a user gets after the check."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from kdrra_opt.core.validation import Floats

OPTIMALITY_GAP = 1e-4


class Status(StrEnum):
    OPTIMAL = "optimal"
    FEASIBLE = "feasible"
    ACCEPTED = "accepted"
    INFEASIBLE = "infeasible"
    NO_SOLUTION = "no-solution"
    UNSUPPORTED = "unsupported"
    UNLICENSED = "unlicensed"
    ERROR = "error"

    @property
    def found(self) -> bool:
        """Whether the result carries a checked answer."""
        return self in (Status.OPTIMAL, Status.FEASIBLE, Status.ACCEPTED)


@dataclass(slots=True)
class Candidate:
    """A method's unchecked answer.

    ``values`` holds every variable of the region, and ``bound`` a proved lower bound on the cost. Given
    values, the check decides the status; ``status`` says why there are none. A formulation that evaluates
    a point gives no values but ``distribution``, its worst-case weights on each shift's atoms, and
    ``claimed``, its own worst case for each shift.
    """

    values: Floats | None = None
    bound: float | None = None
    status: Status = Status.NO_SOLUTION
    message: str = ""
    claimed: list[float] | None = None
    distribution: list[Floats] | None = None
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Result:
    """One applicant's checked answer. ``x`` and ``cost`` are None unless ``status.found``.

    ``worst_case`` has one entry for each shift: the largest chance of rejection at ``x`` over the
    distributions in that shift's ball. ``details`` holds what the method measured, such as times and sizes.
    """

    status: Status
    x: Floats | None = None
    cost: float | None = None
    bound: float | None = None
    worst_case: list[float] | None = None
    solver: str = ""
    algorithm: str = ""
    seconds: float = 0.0
    message: str = ""
    distribution: list[Floats] | None = None
    details: dict[str, Any] = field(default_factory=dict)

    def __reduce__(self) -> tuple[type["Result"], tuple[Any, ...]]:
        # Workers send back whole portfolios, and the default for slots is several times slower.
        return Result, tuple([getattr(self, name) for name in self.__slots__])
