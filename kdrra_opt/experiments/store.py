"""A run's folder: ``run.json`` says what was run and where, and ``rows.jsonl`` gains a line for each task."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import orjson
import pandas as pd

from kdrra_opt.core.errors import InputError
from kdrra_opt.experiments.study import Row, Study, Task, digest
from kdrra_opt.reports.escaping import csv_text
from kdrra_opt.reports.files import make_folder, write_file

RUN_FORMAT = 1
_RECORDED = ("kind", "title", "description", "quick", "parameters", "notes", "inputs")


@dataclass
class Run:
    folder: Path
    record: dict[str, Any]
    finished: dict[str, list[Row]]

    @classmethod
    def read(cls, folder: Path) -> "Run":
        try:
            record = json.loads((folder / "run.json").read_bytes())
            if record["format"] != RUN_FORMAT:
                raise InputError(f"it has format {record['format']}, but this release reads {RUN_FORMAT}")
            journal = folder / "rows.jsonl"
            lines = journal.read_bytes().splitlines() if journal.exists() else []
        except OSError as error:
            raise InputError(f"{folder} holds no run: cannot read run.json: {error.strerror}") from None
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"cannot use {folder / 'run.json'}: {error}") from None
        finished: dict[str, list[Row]] = {}
        for line in lines:
            try:
                entry = orjson.loads(line)
            except orjson.JSONDecodeError:
                continue  # cut short by a kill, so its task runs again
            finished[entry["task"]] = entry["rows"]
        return cls(folder, record, finished)

    @classmethod
    def open(cls, folder: Path, study: Study, tasks: Sequence[Task], machine: dict[str, str]) -> "Run":
        """Start a run, or resume the one in ``folder`` if its study and machine are the same."""
        record = {
            "format": RUN_FORMAT,
            "id": uuid4().hex,
            "study": {name: getattr(study, name) for name in _RECORDED},
            "machine": machine,
            "tasks": [task.identity for task in tasks],
        }
        run = cls(folder, record, {})
        if (folder / "run.json").exists():
            saved = cls.read(folder)
            for what, value in run._identity().items():
                if digest(value) != digest(saved._identity()[what]):
                    raise InputError(
                        f"{folder} holds a run of a changed study: it differs in {what}. "
                        "Choose another --out, or delete that folder"
                    )
            record["id"], run.finished = saved.record["id"], saved.finished
        else:
            refuse_foreign_files(folder)
        make_folder(folder)
        write_file(folder / "run.json", json.dumps(record, indent=1, default=str))
        return run

    @property
    def study(self) -> Study:
        return Study(**{name: self.record["study"][name] for name in _RECORDED})

    def add(self, task: str, rows: list[Row]) -> None:
        line = orjson.dumps({"task": task, "rows": rows}, option=orjson.OPT_SERIALIZE_NUMPY)
        try:
            with (self.folder / "rows.jsonl").open("ab") as journal:
                journal.write(b"\n" + line)  # the break comes first, to close a line that was cut short
                journal.flush()
                os.fsync(journal.fileno())
        except OSError as error:
            raise InputError(f"cannot save rows in {self.folder}: {error.strerror}") from None
        self.finished[task] = rows

    def rows(self) -> pd.DataFrame:
        """In the study's order, whatever order the tasks finished in."""
        return pd.DataFrame([row for task in self.record["tasks"] for row in self.finished.get(task, ())])

    def _identity(self) -> dict[str, Any]:
        study = self.study
        return {
            "the use of --quick": study.quick,
            "its data sets, or the content of a file that it names": study.inputs,
            "its parameters": (study.kind, study.parameters),
            "the solvers at hand": self.record["tasks"],
            "the processor or the software versions": self.record["machine"] | {"cores": 0, "workers": 0},
        }


def refuse_foreign_files(folder: Path) -> None:
    """Keep a new run from overwriting files that no run wrote."""
    for name in ("rows.jsonl", "results.csv", "report.html", "tables", "figures"):
        if (folder / name).exists():
            raise InputError(f"{folder} already holds {name}, but no run to resume: choose another --out")


def write_rows(rows: pd.DataFrame, folder: Path) -> None:
    shown = rows[[name for name in rows.columns if not name.startswith("_")]]
    write_file(folder / "results.csv", csv_text(shown.convert_dtypes()))  # counts with gaps stay whole
