"""How to solve an instance."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kdrra_opt.core.errors import unknown_name
from kdrra_opt.core.surrogate import Surrogate
from kdrra_opt.core.validation import as_count, as_number

MARGIN = 1e-6  # the score that counts as acceptance inside a model, so that rounding cannot undo it
ALGORITHMS = ("auto", "direct", "cuts")
DUALS = ("compact", "paper")


@dataclass(frozen=True)
class SolverOptions:
    """Options that every solver understands; ``native`` goes to the solver under its own names."""

    time_limit: float = 60.0
    gap: float = 1e-6
    threads: int = 1
    seed: int = 0
    log: bool = False
    warm_start: bool = False
    native: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        as_number(self.time_limit, "time limit", above=0)
        as_number(self.gap, "gap", least=0)
        as_count(self.threads, "threads")
        as_count(self.seed, "seed", least=0)


@dataclass(frozen=True)
class Settings:
    """A formulation with its variants and its solver, or a baseline with its ``parameters``."""

    formulation: str = "hinge"
    solver: str = "auto"
    algorithm: str = "auto"
    surrogate: Surrogate = field(default_factory=Surrogate)
    dual: str = "compact"
    indicators: bool = False
    baseline: str | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    options: SolverOptions = field(default_factory=SolverOptions)

    def __post_init__(self) -> None:
        if self.algorithm not in ALGORITHMS:
            raise unknown_name("algorithm", self.algorithm, ALGORITHMS)
        if self.dual not in DUALS:
            raise unknown_name("dual", self.dual, DUALS)
