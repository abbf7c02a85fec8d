"""Where a study's instances come from: data sets, the generated family, and files."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import MAX_ATOMS, MAX_FEATURES, as_count, as_number, check_limit
from kdrra_opt.instances.files import read_instance
from kdrra_opt.instances.generated import random_instance
from kdrra_opt.instances.instance import Instance
from kdrra_opt.shifts.settings import ShiftSettings

GENERATED = "generated"
_VARIED = ("kernel", "gamma", "gamma_scale", "radius", "delta")
# Those that cost most to change come first, so that neighbouring tasks share their refits.
AXES = ("seed", "center", "norm", "features", "integer_features", "shifts", "atoms", *_VARIED)
_LIMITS = {"atoms": MAX_ATOMS, "shifts": MAX_ATOMS, "features": MAX_FEATURES}
_ARGUMENTS = {"norm": "cost", "integer_features": "integers"}  # results have columns of the usual names


def axes_of(source: str) -> tuple[str, ...]:
    """The parameters that apply to a source."""
    if is_file(source):
        return ("seed", *_VARIED)
    left_out = ("center",) if source == GENERATED else ("features", "integer_features", "shifts")
    return tuple(axis for axis in AXES if axis not in left_out)


def is_file(source: str) -> bool:
    return source.lower().endswith(".json")


@dataclass(frozen=True)
class Case:
    """An instance by description. ``points`` is how many are wanted; a source may have fewer."""

    source: str
    parameters: tuple[tuple[str, Any], ...]
    points: int
    path: Path | None = None

    @property
    def name(self) -> str:
        return " ".join([self.source, *(f"{axis}={value}" for axis, value in self.parameters)])


@lru_cache(maxsize=2)
def build(case: Case) -> Instance:
    changes = {axis: value for axis, value in case.parameters if axis in _VARIED}
    fixed = tuple(pair for pair in case.parameters if pair[0] not in _VARIED)
    return _varied(_base(Case(case.source, fixed, case.points, case.path)), changes).varied(limit=case.points)


def check_value(axis: str, value: Any) -> None:
    """Refuse a bad parameter before anything runs."""
    if axis in ("seed", "features", "integer_features", "shifts", "atoms"):
        as_count(value, axis, least=0 if axis in ("seed", "integer_features") else 1)
        if axis in _LIMITS:
            check_limit(axis, value, _LIMITS[axis])
    elif axis == "center":
        ShiftSettings(center=value)
    elif axis == "norm":
        random_instance(features=1, atoms=2, cost=value)
    elif isinstance(value, str) != (axis == "kernel"):
        raise InputError(f"{axis} must be {'a name' if axis == 'kernel' else 'a number'}, not {value!r}")
    else:
        _varied(random_instance(features=1, atoms=2), {axis: value})


def _varied(instance: Instance, changes: dict[str, Any]) -> Instance:
    if "gamma_scale" in changes:
        scale = as_number(changes.pop("gamma_scale"), "gamma_scale", above=0)
        changes["gamma"] = scale * changes.get("gamma", instance.balls[0].kernel.gamma or 1.0)
    return instance.varied(**changes)


@lru_cache(maxsize=2)
def _base(case: Case) -> Instance:
    given = {_ARGUMENTS.get(axis, axis): value for axis, value in case.parameters}
    if case.path is not None:
        return read_instance(case.path)
    if case.source == GENERATED:
        return random_instance(points=case.points, **given)
    from kdrra_opt.shifts.examples import dataset_instance

    atoms = given.pop("atoms", None)
    settings = None if atoms is None else ShiftSettings(samples=atoms - atoms // 2, synthetic=atoms // 2)
    return dataset_instance(case.source, settings=settings, **given)
