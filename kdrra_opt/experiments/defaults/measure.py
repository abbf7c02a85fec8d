"""One task for each shift, scaling, seed and method. Only the limit ever sees the test models."""

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from kdrra_opt.core.errors import unknown_name
from kdrra_opt.core.result import Result
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import Floats, Ints, as_count
from kdrra_opt.datasets import SCALINGS, Dataset, load_dataset
from kdrra_opt.experiments.data import present_datasets
from kdrra_opt.experiments.study import Row, Study, Task, grid, with_defaults
from kdrra_opt.instances.instance import Instance
from kdrra_opt.kernels.ball import Shift, build_balls
from kdrra_opt.kernels.kernel import Kernel
from kdrra_opt.methods.batch import find_recourse
from kdrra_opt.shifts.examples import dataset_instance
from kdrra_opt.shifts.settings import ShiftSettings
from kdrra_opt.shifts.validity import shifted_models, validity

_RECENT_SHARE = 0.1
_TEST_SHARE = 0.2
_LIMIT_TAIL = 0.1
_STUDY = {"seeds": [0], "points": 40, "methods": {"source": {}}, "sets": {}}
_SET = {"shifts": [], "scalings": ["minmax", "standard"], "methods": [], "targets": {}}
_METHOD = {"recent": False, "formulation": "hinge", "margin": None}
_SHIFT_FIELDS = [field.name for field in fields(ShiftSettings) if field.name != "seed"]
_NO_BALL = ShiftSettings(samples=1, synthetic=0)


class Trial(NamedTuple):
    """The ``recent`` rows are kept out of the ``models`` that judge the advice for the ``points``."""

    data: Dataset
    recent: tuple[Floats, Ints]
    models: Floats
    points: Floats
    limit: list[Result]


def tasks(study: Study) -> Iterator[Task]:
    plan = with_defaults(study.parameters, _STUDY)
    count = as_count(plan["points"], "points")
    seeds = [as_count(seed, "each of seeds", least=0) for seed in plan["seeds"]]
    methods = {name: _method(name, table) for name, table in plan["methods"].items()}
    sets = {name: with_defaults(table, _SET, f"sets.{name}") for name, table in plan["sets"].items()}
    as_count(len(sets), "the number of sets")
    present = present_datasets(study, [_parts(shift)[0] for one in sets.values() for shift in one["shifts"]])
    for name, one in sets.items():
        axes = {"shift": one["shifts"], "scaling": one["scalings"], "seed": seeds}
        for method, goal in one["targets"].items():
            with_defaults(goal, {"validity": 0.0, "cost": 0.0}, f"sets.{name}.targets.{method}")
        for key in grid(axes | {"method": one["methods"] or list(methods)}):
            for field, choices in [("scaling", SCALINGS), ("method", methods)]:
                if key[field] not in choices:
                    raise unknown_name(field, key[field], choices)
            if _parts(key["shift"])[0] in present:
                lost = [{"point": point, "m2": 0.0} for point in range(count)]
                yield Task({"set": name, **key}, (count, *methods[key["method"]]), lost=lost)


def run(task: Task) -> Iterator[Row]:
    count, recent, shifts, settings = task.spec
    trial = _trial(task.key["shift"], task.key["scaling"], task.key["seed"], count)
    if not len(trial.points):
        yield {"message": "the source model rejects nobody"}  # a row keeps the case in the report
        return
    instance = dataset_instance(
        trial.data, task.key["seed"], settings=shifts, recent=trial.recent if recent else None
    )
    results = find_recourse(replace(instance, points=trial.points), settings)
    ball = instance.balls[0]
    distance = None if settings.baseline else ball.kernel.mmd(ball.samples, trial.models)
    for point, (result, limit) in enumerate(zip(results, trial.limit, strict=True)):
        m2 = 0.0 if result.x is None else validity(trial.models, result.x[None])[0]
        yield {
            "point": point,
            "status": result.status.value,
            "m2": m2,
            "l1": result.cost,
            "limit": limit.cost,
            "mmd": distance,
        }


def _method(name: str, table: Any) -> tuple[bool, ShiftSettings, Settings]:
    given = with_defaults(table, _METHOD | dict.fromkeys(_SHIFT_FIELDS), f"methods.{name}")
    if given["margin"] is not None:
        return False, _NO_BALL, Settings(baseline="margin", parameters={"margin": given["margin"]})
    shifts = ShiftSettings(**{field: given[field] for field in _SHIFT_FIELDS if given[field] is not None})
    return given["recent"], shifts, Settings(given["formulation"])


def _parts(shift: Any) -> tuple[str, str | None]:
    name, _, split = str(shift).partition(":")
    return name.strip(), split.strip() or None


@lru_cache(maxsize=1)
def _trial(shift: str, scaling: str, seed: int, count: int) -> Trial:
    name, split = _parts(shift)
    data = load_dataset(name, scaling, split, seed)
    rng = np.random.default_rng([seed, 1])
    order = rng.permutation(len(data.y_shifted))
    seen, test = np.split(order, [round(_RECENT_SHARE * len(order))])
    fraction = _TEST_SHARE * len(order) / len(test)
    models = shifted_models(data.X_shifted[test], data.y_shifted[test], seed, fraction=fraction)
    plain = dataset_instance(data, settings=_NO_BALL)
    points = rng.permutation(plain.points)[:count]
    # The limit knows the test models: on average their worst tenth accepts its advice.
    known = build_balls([Shift(models, radius=0.0)], Kernel())
    limit = find_recourse(
        Instance(plain.nominal, known, _LIMIT_TAIL, plain.actions, points), Settings("cvar")
    )
    return Trial(data, (data.X_shifted[seen], data.y_shifted[seen]), models, points, limit)
