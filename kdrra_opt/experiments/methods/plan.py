"""From a study file to tasks: one for each data set, seed, method and value of its sweep."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.core.settings import SolverOptions
from kdrra_opt.core.validation import as_count, as_number, as_probability
from kdrra_opt.experiments.data import present_datasets
from kdrra_opt.experiments.methods.claims import Claim
from kdrra_opt.experiments.methods.method import Method
from kdrra_opt.experiments.methods.problem import Architecture, Scenario
from kdrra_opt.experiments.study import Study, Task, as_list, grid, with_defaults

REPORTS = ("tables", "sensitivity", "frontier")
_DEFAULTS = {
    "report": "tables",
    "datasets": [],
    "datasets_with_rules": [],
    "seeds": [0],
    "applicants": 50,
    "time_limit": 20.0,
    "network": {},
    "methods": {},
    "targets": [0.9, 0.95, 0.99],
    "plotted": [],
    "claims": [],
    "published": "",
}
_SETUP_SECONDS = 1800


def study_fields(study: Study) -> dict[str, Any]:
    written = {name: value for name, value in study.parameters.items() if not name.startswith("_")}
    return with_defaults(written, _DEFAULTS)


def tasks(study: Study) -> Iterator[Task]:
    fields = study_fields(study)
    _check_report(study, fields)
    count, limit = (
        as_count(fields["applicants"], "applicants"),
        as_number(fields["time_limit"], "time_limit", above=0),
    )
    network = _architecture(fields["network"]) if fields["network"] else None
    lost = [{"point": point, "m1": 0, "m2": 0} for point in range(count)]
    places = [(name, "free") for name in fields["datasets"]]
    places += [(name, "rules") for name in fields["datasets_with_rules"]]
    present = present_datasets(study, [name for name, _ in places])
    for run in grid({"datasets": places, "seeds": fields["seeds"]}):
        (dataset, actions), seed = run["datasets"], as_count(run["seeds"], "each seed", least=0)
        scenario = Scenario(dataset, actions, seed, count, network)
        for name, setting, value, entries in _variants(fields["methods"]):
            method = Method.read(name, entries, SolverOptions(limit, seed=seed))
            if method.route == "network" and network is None:
                raise InputError(f"methods.{name} has the route 'network', but the study has no [network]")
            key = {"dataset": dataset, "actions": actions, "seed": seed, "method": name}
            if dataset in present:
                seconds = _SETUP_SECONDS + 2 * count * limit
                yield Task(key | {"setting": setting, "value": value}, (scenario, method), seconds, lost)


def _variants(methods: dict[str, Any]) -> Iterator[tuple[str, str, Any, dict[str, Any]]]:
    """A sweep varies one setting at a time, and the others keep the method's own values."""
    if not methods:
        raise InputError("the study has no methods: add a table such as [methods.kdrra]")
    for name, entries in methods.items():
        if not isinstance(entries, dict) or not isinstance(entries.get("sweep", {}), dict):
            raise InputError(f"methods.{name} must be a table, and so must its sweep")
        fixed = {field: value for field, value in entries.items() if field != "sweep"}
        if not entries.get("sweep"):
            yield name, "", "", fixed
        for setting, values in entries.get("sweep", {}).items():
            for row in grid({setting: values}):
                yield name, setting, row[setting], fixed | row


def _architecture(table: dict[str, Any]) -> Architecture:
    fields = with_defaults(table, {"hidden": [64, 64, 64], "epochs": 200, "rows": 2000}, "network")
    hidden = tuple(as_count(units, "each entry of network.hidden") for units in as_list(fields["hidden"]))
    return Architecture(
        hidden,
        as_count(fields["epochs"], "network.epochs"),
        as_count(fields["rows"], "network.rows", least=50),
    )


def _check_report(study: Study, fields: dict[str, Any]) -> None:
    """Refuse now what would otherwise fail only after the run, and keep the published figures with it."""
    if fields["report"] not in REPORTS:
        raise unknown_name("report", fields["report"], REPORTS)
    for target in fields["targets"]:
        as_probability(target, "each target")
    for name in fields["plotted"]:
        if not isinstance(name, str) or name not in fields["methods"]:
            raise unknown_name("plotted method", name, fields["methods"])
    variants = [variant[:3] for variant in _variants(fields["methods"])]
    for claim in fields["claims"]:
        Claim.read(claim).check(variants)
    if fields["published"]:
        path = study.file(fields["published"])
        try:
            published = pd.read_csv(path, comment="#").set_index(["dataset", "method"])
            figures = (
                published.drop(columns="source").astype(float).assign(source=published["source"].astype(str))
            )
        except (KeyError, ValueError) as error:
            raise InputError(
                f"{path.name} needs the columns dataset, method and source, then numbers: {error}"
            ) from None
        if figures.index.has_duplicates:
            raise InputError(f"{path.name} lists a method twice for one data set")
        records = figures.reset_index().to_dict("records")
        study.parameters["_published"] = [{k: v for k, v in row.items() if pd.notna(v)} for row in records]
