"""Results as JSON or CSV, one for each applicant, in input order."""

import csv
from collections.abc import Sequence
from pathlib import Path

import orjson

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.files import check_writable, replacing, spreadsheet_text
from kdrra_opt.core.result import Result

RESULTS_FORMAT = 1


def check_results_path(path: str | Path) -> None:
    if Path(path).suffix.lower() not in (".json", ".csv"):
        raise InputError(f"out: {path} must end in .json or .csv")
    check_writable(path)


def write_results(results: Sequence[Result], path: str | Path, names: Sequence[str] = ()) -> None:
    """Write ``results`` to a ``.json`` or ``.csv`` file. ``names`` label the features."""
    check_results_path(path)
    with replacing(path) as scratch:
        (_write_json if scratch.suffix.lower() == ".json" else _write_csv)(results, scratch, names)


def _write_json(results: Sequence[Result], path: Path, names: Sequence[str]) -> None:
    with path.open("wb") as file:
        file.write(
            b'{"format": %d, "features": %b, "results": [' % (RESULTS_FORMAT, orjson.dumps(list(names)))
        )
        for index, result in enumerate(results):
            file.write(b",\n" if index else b"\n")
            file.write(orjson.dumps(result, option=orjson.OPT_SERIALIZE_NUMPY))
        file.write(b"\n]}\n")


def _write_csv(results: Sequence[Result], path: Path, names: Sequence[str]) -> None:
    first = next((result.x for result in results if result.x is not None), None)
    features = names or range(0 if first is None else len(first))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        header = [
            "point",
            "status",
            "cost",
            "bound",
            "worst_case",
            "solver",
            "algorithm",
            "seconds",
            "message",
        ]
        writer.writerow([*header, *(f"x_{name}" for name in features)])
        for index, result in enumerate(results):
            worst = max(result.worst_case) if result.worst_case else None
            action = [None] * len(features) if result.x is None else result.x.tolist()
            outcome = [index, result.status, result.cost, result.bound, worst]
            run = [result.solver, result.algorithm, result.seconds, spreadsheet_text(result.message)]
            writer.writerow([*outcome, *run, *action])
