"""One entry of a study's ``[methods]`` table, at one value of its sweep."""

from dataclasses import dataclass, fields, replace
from typing import Any

from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.core.settings import Settings, SolverOptions
from kdrra_opt.core.validation import as_probability
from kdrra_opt.experiments.study import with_defaults
from kdrra_opt.formulations import FORMULATIONS
from kdrra_opt.instances.generated import random_instance
from kdrra_opt.instances.instance import Instance
from kdrra_opt.methods.baselines import BASELINES
from kdrra_opt.shifts.settings import ShiftSettings

CENTERS = {"kdrra": "empirical", "bkdrra": "bayes"}
ROUTES = ("lime", "network")
_PAPERS_SAMPLES = {"samples": 100, "fraction": 0.8, "atoms": "none"}
_SHIFT_FIELDS = [field.name for field in fields(ShiftSettings) if field.name not in ("center", "seed")]


@dataclass(frozen=True)
class Method:
    """``future`` and ``risk`` hold only what the study sets, so each route keeps its own defaults.

    On networks, a kernel method's ``route`` is through LIME or on the networks themselves.
    """

    settings: Settings
    future: dict[str, Any]
    risk: dict[str, Any]
    route: str = "lime"

    @property
    def shifts(self) -> ShiftSettings:
        return ShiftSettings(**self.future)

    @classmethod
    def read(cls, name: str, entries: dict[str, Any], options: SolverOptions) -> "Method":
        """``entries`` name the ``method``, which by default is ``name``, and hold its settings."""
        entries = dict(entries)
        kind, solver = str(entries.pop("method", name)), str(entries.pop("solver", "auto"))
        if kind not in (*CENTERS, *BASELINES):
            raise unknown_name("method", kind, [*CENTERS, *BASELINES])
        if kind not in CENTERS:
            settings = Settings(solver=solver, baseline=kind, parameters=entries, options=options)
            BASELINES[kind](toy_instance(), settings)  # refuses bad parameters before the run starts
            return cls(settings, _PAPERS_SAMPLES | {"seed": options.seed}, {})
        defaults = {"formulation": Settings.formulation, "algorithm": "auto", "route": "lime"}
        own = with_defaults(entries, defaults | dict.fromkeys(["delta", *_SHIFT_FIELDS]), f"methods.{name}")
        if FORMULATIONS[own["formulation"]].evaluates:
            raise InputError(f"methods.{name}: the formulation {own['formulation']!r} finds no actions")
        if own["route"] not in ROUTES:
            raise unknown_name("route", own["route"], ROUTES)
        future = {field: entries[field] for field in _SHIFT_FIELDS if field in entries}
        ShiftSettings(**future)
        return cls(
            Settings(own["formulation"], solver, own["algorithm"], options=options),
            future | {"center": CENTERS[kind], "seed": options.seed},
            {"delta": as_probability(own["delta"], f"methods.{name}.delta")} if "delta" in entries else {},
            own["route"],
        )


def toy_instance() -> Instance:
    """Small enough to try settings on, or to load the solvers before the clock starts."""
    instance = random_instance(features=2, points=1)
    return replace(instance, reference=instance.points)
