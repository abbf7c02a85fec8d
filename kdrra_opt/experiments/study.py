"""Study files, and what a kind of study gives the runner."""

import hashlib
import itertools
import json
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.core.registry import Registry
from kdrra_opt.core.validation import check_limit

if TYPE_CHECKING:
    import pandas as pd

    from kdrra_opt.reports.document import Section

STUDY_FORMAT = 1
MAX_TASKS = 1_000_000
Row = dict[str, Any]


@dataclass(frozen=True)
class Task:
    """The unit that is isolated, saved and resumed.

    ``key`` tells it from the study's other tasks, and leads each of its rows. ``spec`` is whatever else
    it needs, and is pickled. After ``seconds`` it is killed. If it fails it leaves the rows ``lost``,
    with a status and a message.
    """

    key: Row
    spec: Any = None
    seconds: float = 900.0
    lost: Sequence[Row] = ({},)

    @property
    def identity(self) -> str:
        return digest(self.key)


@dataclass
class Study:
    """``parameters`` are the file's own fields for its kind. ``notes`` are printed and head the report."""

    kind: str
    title: str
    description: str = ""
    quick: bool = False
    parameters: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    inputs: dict[str, str] = field(default_factory=dict)
    plugins: list[Path] = field(default_factory=list)
    folder: Path = Path()

    def file(self, name: str) -> Path:
        """A file that the study names. Its content becomes part of the study's identity."""
        path = (self.folder / Path(name).expanduser()).resolve()
        try:
            with path.open("rb") as file:
                self.inputs[name] = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"cannot read {name}, which the study names: {error.strerror}") from None
        return path


class Kind(Protocol):
    """A module that defines a kind of study.

    It may also define ``prepare(task)``, which the worker calls before each task, outside the task's time
    limit: the place for imports, cached inputs and warm-up. And ``annotate(study, rows)`` may return the
    rows with further columns that compare them, for results.csv and ``sections``.
    """

    __name__: str

    def tasks(self, study: Study) -> Iterable[Task]:
        """Validate the parameters and expand them. Tasks start in this order."""

    def run(self, task: Task) -> Iterable[Row]:
        """Run in a worker that outlives the task. Columns that start with ``_`` stay out of the CSV."""

    def sections(self, study: Study, rows: "pd.DataFrame") -> "Iterable[Section]":
        """Report on the saved rows, without data files or solvers."""


# Without the colon, an error while importing the module would be hidden.
KINDS: Registry[Kind] = Registry(
    "kind of study",
    {
        "formulations": "kdrra_opt.experiments.formulations:",
        "methods": "kdrra_opt.experiments.methods:",
        "defaults": "kdrra_opt.experiments.defaults:",
        "data-shift": "kdrra_opt.experiments.data_shift:",
    },
)


def read_study(path: str | Path, quick: bool = False) -> Study:
    """Read a TOML file, or a folder's ``study.toml``. With ``quick``, its ``[quick]`` table overrides."""
    file = Path(path, "study.toml") if Path(path).is_dir() else Path(path)
    try:
        content = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not valid TOML in UTF-8: {error}") from None
    common = {
        "format": STUDY_FORMAT,
        "kind": "formulations",
        "title": file.resolve().parent.name if file.stem == "study" else file.stem,
        "description": "",
        "plugins": [],
        "quick": {},
    }
    head = with_defaults({name: content.pop(name) for name in common if name in content}, common, str(file))
    if head["format"] != STUDY_FORMAT:
        raise InputError(f"{file} has format {head['format']}, but this release reads format {STUDY_FORMAT}")
    parameters = _overridden(content, head["quick"]) if quick else content
    study = Study(head["kind"], head["title"], head["description"], quick, parameters, folder=file.parent)
    study.plugins = [study.file(str(name)) for name in head["plugins"]]
    return study


def with_defaults(table: Any, defaults: Mapping[str, Any], where: str = "the study") -> dict[str, Any]:
    """``table`` with its gaps filled, refusing unknown fields and types other than the default's.

    One value may stand for a list of one. A default of None takes any type.
    """
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table, not {table!r}")
    filled = dict(defaults)
    for name, value in table.items():
        if name not in defaults:
            raise unknown_name(f"field of {where}", name, defaults)
        wanted = type(defaults[name])
        if wanted is list:
            value = as_list(value)
        elif wanted in _TYPES and type(value) is not wanted and (wanted, type(value)) != (float, int):
            raise InputError(f"{name} in {where} must be {_TYPES[wanted]}, not {value!r}")
        filled[name] = value
    return filled


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def grid(axes: Mapping[str, Any]) -> list[Row]:
    """Every combination of the values; the last axis changes fastest."""
    size = 1
    for name, values in axes.items():
        if values == []:
            raise InputError(f"{name} is empty, but needs at least one value")
        size *= len(as_list(values))
    check_limit(f"combinations of {', '.join(axes)}", size, MAX_TASKS)
    return [dict(zip(axes, row, strict=True)) for row in itertools.product(*map(as_list, axes.values()))]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:20]


_TYPES = {str: "text", int: "a whole number", float: "a number", bool: "true or false", dict: "a table"}


def _overridden(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        name: _overridden(base[name], value)
        if isinstance(value, dict) and isinstance(base.get(name), dict)
        else value
        for name, value in changes.items()
    }
