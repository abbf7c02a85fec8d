"""From a study file's grids to tasks: one for each cold solve, and one for each batch."""

import glob
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.core.settings import ALGORITHMS, Settings, SolverOptions
from kdrra_opt.core.surrogate import Surrogate
from kdrra_opt.core.validation import MAX_APPLICANTS, as_count, check_limit
from kdrra_opt.experiments.data import present_datasets
from kdrra_opt.experiments.formulations.measure import Solve
from kdrra_opt.experiments.formulations.sources import AXES, GENERATED, Case, axes_of, check_value, is_file
from kdrra_opt.experiments.study import MAX_TASKS, Row, Study, Task, as_list, grid, with_defaults
from kdrra_opt.formulations import FORMULATIONS
from kdrra_opt.instances.files import read_instance
from kdrra_opt.methods.cuts import CUT_FORMULATIONS
from kdrra_opt.solvers import SOLVERS

BUILTIN = "builtin"
REPORTS = ("tightness", "runtime", "growth")
_GRID = {
    "instances": [GENERATED],
    "formulations": ["miqcp", "cvar", "hinge", "envelope"],
    "solvers": ["all"],
    "algorithms": ["auto"],
    "points": 3,
    "batch": False,
    "root_gap": True,
    "reports": list(REPORTS),
    **dict.fromkeys(AXES),
    "seed": [0],
}
_STUDY: Row = {
    **_GRID,
    "time_limit": 10.0,
    "gap": SolverOptions.gap,
    "grids": {},
    "variants": {},
    "tunings": {},
}
_VARIANT = {"formulation": "", "surrogate": "hinge", "dual": "compact", "indicators": False}
_GRACE_SECONDS = 10.0  # for warm-up, model building and the measures after the solve


def tasks(study: Study) -> Iterator[Task]:
    """A solve that several grids share runs once, and names them all in its column ``grids``."""
    fields = with_defaults(study.parameters, _STUDY)
    options = SolverOptions(fields["time_limit"], fields["gap"])
    grids = {
        name: _grid_fields(name, table, fields) for name, table in (fields["grids"] or {"all": {}}).items()
    }
    named = list(dict.fromkeys(name for one in grids.values() for name in one["instances"]))
    _check_axes("the study", fields, named)
    sources = _sources(study, named)
    study.parameters["_time_limit"] = options.time_limit
    study.parameters["_grids"] = [_record(name, one) for name, one in grids.items()]
    planned: dict[str, tuple[Task, list[str]]] = {}
    for name, one in grids.items():
        if not (methods := list(_methods(one, fields, options))):
            raise InputError(
                f"grids.{name} has nothing to run: builtin has only cuts, and only highs has both"
            )
        cases = list(_cases(one, sources))
        check_limit("tasks", len(planned) + len(methods) * sum(case.points for case in cases), MAX_TASKS)
        for case, (labels, settings) in product(cases, methods):
            for point in [*range(case.points), *[None] * one["batch"]]:
                task = _task(case, labels, settings, point)
                planned.setdefault(task.identity, (task, []))[1].append(name)
    rooted = set()
    for task, names in planned.values():
        solve, place = task.spec, (task.key["instance"], task.key["point"])
        wanted = any(grids[name]["root_gap"] and "tightness" in grids[name]["reports"] for name in names)
        if (
            wanted
            and solve.settings.formulation == "miqcp"
            and solve.point is not None
            and place not in rooted
        ):
            rooted.add(place)
            solve = solve._replace(root=True)
        yield replace(task, key=task.key | {"grids": " ".join(dict.fromkeys(names))}, spec=solve)


def _task(case: Case, labels: Row, settings: Settings, point: int | None) -> Task:
    parameters = dict(case.parameters)
    settings = replace(settings, options=replace(settings.options, seed=parameters["seed"]))
    mode, suffix = ("batch", f" batch={case.points}") if point is None else ("cold", "")
    key = {"instance": case.name + suffix, "point": point, **labels, "mode": mode, "source": case.source}
    lost = [{"point": index} for index in (range(case.points) if point is None else [point])]
    # One more limit is for the root bound, and one for repairing an answer that a tolerance spoilt.
    seconds = (len(lost) + 2) * settings.options.time_limit + _GRACE_SECONDS
    return Task(key | parameters, Solve(case, settings, point), seconds, lost)


def _record(name: str, fields: Row) -> Row:
    varied = [axis for axis in AXES if len(as_list(fields[axis])) > 1]
    return {"name": name, "varied": varied} | {
        key: fields[key] for key in ("reports", "points", "formulations")
    }


def _grid_fields(name: str, table: Any, study: Row) -> Row:
    """A grid's own fields over those at the top of the file."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,60}", name):
        raise InputError(f"the grid {name!r} names files, so use up to 60 letters, digits, - and _")
    own = with_defaults(table, _GRID, f"grids.{name}")
    fields = {field: (own if field in table else study)[field] for field in _GRID}
    check_limit("points", as_count(fields["points"], "points"), MAX_APPLICANTS)
    for field, choices in (("reports", REPORTS), ("algorithms", ALGORITHMS)):
        for value in fields[field]:
            if value not in choices:
                raise unknown_name(f"entry of {field}", value, choices)
    _check_axes(f"grids.{name}", own, _names(fields, "instances"))
    return fields


def _check_axes(where: str, fields: Row, sources: list[str]) -> None:
    for axis in AXES:
        for value in [] if fields[axis] is None else as_list(fields[axis]):
            check_value(axis, value)
            if not any(axis in axes_of(source) for source in sources):
                raise InputError(f"{axis} applies to none of the instances of {where}")


def _names(fields: Row, field: str) -> list[str]:
    if not fields[field] or not all(isinstance(name, str) for name in fields[field]):
        raise InputError(f"{field} must be a list of one or more names, not {fields[field]!r}")
    return list(fields[field])


def _sources(study: Study, names: list[str]) -> dict[str, list[Case]]:
    """What each entry of ``instances`` stands for, with the most points that it has."""
    datasets = [name for name in names if name != GENERATED and not is_file(name)]
    present = present_datasets(study, datasets, needed=not study.quick)
    if stand_in := study.quick and len(present) < len(datasets):
        study.notes.append("Generated instances stand in for the data sets that are lacking.")
    sources = {}
    for name in names:
        if is_file(name):
            exact = (study.folder / name).exists()
            matches = [] if exact else sorted(glob.glob(name, root_dir=study.folder))
            paths = {match: study.file(match) for match in matches or [name]}
            sources[name] = [
                Case(key, (), len(read_instance(path).points), path) for key, path in paths.items()
            ]
        elif name in (GENERATED, *present):
            sources[name] = [Case(name, (), MAX_APPLICANTS)]
        else:
            sources[name] = [Case(GENERATED, (), MAX_APPLICANTS)] * stand_in
    return sources


def _cases(fields: Row, sources: dict[str, list[Case]]) -> Iterator[Case]:
    for source in dict.fromkeys(source for name in fields["instances"] for source in sources[name]):
        axes = {axis: fields[axis] for axis in axes_of(source.source) if fields[axis] is not None}
        for values in grid(axes):
            yield replace(
                source, parameters=tuple(values.items()), points=min(source.points, fields["points"])
            )


def _methods(fields: Row, study: Row, options: SolverOptions) -> Iterator[tuple[Row, Settings]]:
    """Each formulation, solver and algorithm that go together, as columns and as settings."""
    installed = [BUILTIN, *(name for name in SOLVERS if SOLVERS[name].installed())]
    spelt_out = {"all": installed, "auto": [BUILTIN]}
    solvers = [name for entry in _names(fields, "solvers") for name in spelt_out.get(entry, [entry])]
    axes = {
        "formulation": _names(fields, "formulations"),
        "solver": solvers,
        "algorithm": fields["algorithms"],
    }
    for labels in grid(axes):
        settings, problem = _variant(labels["formulation"], study["variants"])
        solver, native = _tuning(labels["solver"], study["tunings"])
        # Cuts build no dual and no indicators, so they would only repeat the plain formulation.
        plain = (
            settings.formulation in CUT_FORMULATIONS
            and settings.dual == "compact"
            and not settings.indicators
        )
        has_cuts = plain and (solver == BUILTIN or (solver == "highs" and problem != "worst-case"))
        algorithm = labels["algorithm"].replace("auto", "cuts" if has_cuts else "direct")
        if has_cuts if algorithm == "cuts" else solver != BUILTIN:
            solver = "auto" if solver == BUILTIN else solver
            chosen = replace(
                settings, solver=solver, algorithm=algorithm, options=replace(options, native=native)
            )
            yield labels | {"algorithm": algorithm, "problem": problem}, chosen


def _variant(name: str, variants: Row) -> tuple[Settings, str]:
    """A formulation's settings, and a name shared by all that must reach the same optimum."""
    if name not in variants and name not in FORMULATIONS:
        raise unknown_name("formulation", name, [*FORMULATIONS, *variants])
    if name in variants and name in FORMULATIONS:
        raise InputError(f"variants.{name} needs a name of its own, not a formulation's")
    fields = with_defaults(variants.get(name, {"formulation": name}), _VARIANT, f"variants.{name}")
    base, surrogate = fields["formulation"], Surrogate.parse(fields["surrogate"])
    settings = Settings(base, surrogate=surrogate, dual=fields["dual"], indicators=fields["indicators"])
    if FORMULATIONS[base].evaluates:
        return settings, "worst-case"
    if surrogate != Surrogate() and base in ("miqcp", "cvar"):
        raise InputError(f"variants.{name} has a surrogate, but {base} takes none")
    if surrogate == Surrogate():
        return settings, base
    return settings, fields["surrogate"] if base == "hinge" else f"{base} ({fields['surrogate']})"


def _tuning(name: str, tunings: Row) -> tuple[str, Row]:
    solvers = [BUILTIN, *SOLVERS]
    if name in tunings and name in solvers:
        raise InputError(f"tunings.{name} needs a name of its own, not a solver's")
    fields = with_defaults(
        tunings.get(name, {"solver": name}), {"solver": "", "options": {}}, f"tunings.{name}"
    )
    if fields["solver"] not in solvers:
        raise unknown_name("solver", fields["solver"], solvers if name in tunings else [*solvers, *tunings])
    if fields["solver"] == BUILTIN and fields["options"]:
        raise InputError(f"tunings.{name}: the builtin solver has no native options")
    return fields["solver"], fields["options"]
