"""The study of Zhao et al.: generators and certifiers of robust counterfactuals for a small network."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.core.validation import as_count, as_number, as_probability
from kdrra_opt.datasets.dataset import SPLITS
from kdrra_opt.experiments.data import present_datasets
from kdrra_opt.experiments.data_shift.case import Design
from kdrra_opt.experiments.data_shift.measure import METHODS, run
from kdrra_opt.experiments.data_shift.report import sections
from kdrra_opt.experiments.study import Study, Task, with_defaults

__all__ = ["run", "sections", "tasks"]

_DEFAULTS = {
    "methods": list(METHODS),
    "seeds": [0],
    "applicants": 100,
    "rows": 2000,
    "epochs": 50,
    "batch": 32,
    "rate": 0.01,
    "decay": 0.001,
    "confidence": 0.999,
    "share": 0.995,
    "proto_steps": 1000,
    "cases": [],
    "published": "",
}
_CASE = {"dataset": "", "split": "halves", "hidden": [8]}
_PUBLISHED = ["dataset", "method", "v1", "v2", "l1", "lof", "seconds"]
_SECONDS = 3600.0


def tasks(study: Study) -> Iterator[Task]:
    study.parameters = fields = with_defaults(study.parameters, _DEFAULTS)
    cases = [with_defaults(case, _CASE, "each of cases") for case in fields["cases"]]
    as_count(len(cases), "the number of cases")
    for name in set(fields["methods"]) - set(METHODS):
        raise unknown_name("method", name, METHODS)
    for case in cases:
        if case["split"] not in SPLITS:
            raise unknown_name("split", case["split"], SPLITS)
    if fields["published"]:
        fields["_published"] = _published(study, fields["published"])
    present = present_datasets(study, [case["dataset"] for case in cases])
    shared: dict[str, Any] = {
        **{
            name: as_count(fields[name], name)
            for name in ("applicants", "rows", "epochs", "batch", "proto_steps")
        },
        **{name: as_probability(fields[name], name) for name in ("confidence", "share")},
        "rate": as_number(fields["rate"], "rate", above=0),
        "decay": as_number(fields["decay"], "decay", least=0),
    }
    for case in (case for case in cases if case["dataset"] in present):
        hidden = tuple(as_count(width, "each of hidden") for width in case["hidden"])
        for seed in fields["seeds"]:
            key = {
                "dataset": case["dataset"],
                "split": case["split"],
                "seed": as_count(seed, "seed", least=0),
            }
            design = Design(**key, hidden=hidden, **shared)
            for method in fields["methods"]:
                yield Task({**key, "method": method}, design, _SECONDS)


def _published(study: Study, name: str) -> list[dict[str, object]]:
    try:
        table = pd.read_csv(study.file(name), usecols=_PUBLISHED, dtype=dict.fromkeys(_PUBLISHED[2:], float))
    except ValueError as error:
        raise InputError(f"{name} needs the columns {', '.join(_PUBLISHED)}: {error}") from None
    return table.astype(object).where(table.notna(), None).to_dict("records")
