"""What a back end declares, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Flag, StrEnum
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.result import Status
from kdrra_opt.core.settings import SolverOptions
from kdrra_opt.core.validation import Floats

if TYPE_CHECKING:
    from kdrra_opt.solvers.program import Program


class Capability(Flag):
    """What a model may hold beyond linear rows."""

    LINEAR = 0
    INTEGER = 1
    CONE = 2  # second-order cones and convex quadratic rows
    INDICATOR = 4
    NONCONVEX = 8

    def __str__(self) -> str:
        words = {
            "INTEGER": "integer variables",
            "CONE": "cones",
            "INDICATOR": "native indicators",
            "NONCONVEX": "nonconvex quadratic rows",
        }
        return ", ".join(words[str(member.name)] for member in self)


class Licence(StrEnum):
    FULL = "yes"
    LIMITED = "size-limited"
    MISSING = "no"


class Outcome(NamedTuple):
    """How a run ended, in the terms of the program, which always minimises.

    ``duals`` has one entry for each linear row: the optimum's rate of change with the row's active side.
    """

    status: Status
    values: Floats | None = None
    bound: float | None = None
    duals: Floats | None = None
    message: str = ""
    nodes: int | None = None


class Backend(ABC):
    """One solve: ``transfer`` hands the program to a fresh solver object, then ``run`` solves it.

    Import the solver inside methods, so that its declarations can be read where it is not installed.
    """

    module: ClassVar[str]
    capabilities: ClassVar[Capability]

    def __init__(self, program: "Program", options: SolverOptions) -> None:
        self.program, self.options = program, options

    @classmethod
    def installed(cls) -> bool:
        """Whether the solver imports: a package can be present without its shared library."""
        try:
            import_module(cls.module)
        except ImportError:
            return False
        return True

    @classmethod
    def licence(cls) -> Licence:
        """Asked only of an installed solver."""
        return Licence.FULL

    @abstractmethod
    def transfer(self) -> None: ...

    @abstractmethod
    def run(self) -> Outcome: ...

    @contextmanager
    def native_option(self, name: str, *errors: type[Exception]) -> Iterator[None]:
        """Turn the ``errors`` by which a solver rejects an option into a message that names it."""
        try:
            yield
        except errors:
            value = self.options.native.get(name)
            raise InputError(f"{self.module} has no option {name!r} that takes {value!r}") from None
