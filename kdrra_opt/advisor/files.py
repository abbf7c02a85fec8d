"""A training table, its model, rules and applicants, read from files."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kdrra_opt.advisor.inputs import fitted
from kdrra_opt.classifiers.decision import Decision
from kdrra_opt.classifiers.defaults import default_pipeline
from kdrra_opt.classifiers.pipelines import used_columns, vocabularies
from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.rules import load_rules
from kdrra_opt.rules.links import linked_columns
from kdrra_opt.tables.cells import read_cells
from kdrra_opt.tables.identifiers import is_free_text, is_identifier, restates
from kdrra_opt.tables.parsing import is_missing, level_key, parse_cells

_MOST_CLASSES = 50


class TableFiles:
    """Reads the training table, and then other files in its terms.

    ``X`` and ``y`` are the rows that have a label, indexed by the ID column if there is one. ``model`` is the
    one given, or else the default pipeline, fitted on the ``chosen`` columns or all that may be features.
    ``labels`` name further columns to read. ``notes`` say what was decided for the user.
    """

    def __init__(
        self,
        path: str | Path,
        target: str,
        desired: Any = None,
        *,
        model: Any = None,
        rules: Any = None,
        identifier: str | None = None,
        chosen: Collection[str] = (),
        ignore: Collection[str] = (),
        labels: Collection[str] = (),
        decimal: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self.target, self.rules = target, load_rules(rules)
        self._decimal, self._form = decimal, (sheet, encoding)
        self.notes: list[str] = []
        named = [str(name) for name in getattr(model, "feature_names_in_", ())]
        if chosen and named:
            raise InputError("--features does not go with a --model that names its own")
        if both := set(chosen) & {target, *ignore}:
            raise InputError(f"--features names {min(both)!r}, which another option makes no feature")
        named = named or list(dict.fromkeys(chosen))
        linked = {name for link in self.rules["links"] for name in linked_columns(link)}
        ruled = linked | self.rules["features"].keys()
        # Merely freezing an ID does not make it a feature.
        claimed = linked | {name for name, own in self.rules["features"].items() if own.keys() - {"frozen"}}
        needed = [target, *named, *ignore, *labels]
        cells = self._labelled(self._cells(path, needed, [*ruled, identifier or ""]))
        free = [name for name in cells if name not in (target, *named, *ignore, *labels, *claimed)]
        found = [name for name in free if is_identifier(cells[name])]
        self.identifier = identifier if identifier is not None else next(iter(found), None)
        left_out = [name for name in (*ignore, *found, self.identifier, target) if name not in named]
        features = named or [name for name in cells if name not in left_out]
        self._levels = {} if model is None else _known_levels(model, features, target)
        kept = list(dict.fromkeys([*features, *labels, *(name for name in cells if name in ruled)]))
        table = self._parse(cells, [*(name for name in kept if name != target), target], self.identifier)
        self.y: NDArray[Any] = table.pop(target).to_numpy()
        classes = pd.unique(self.y).tolist()
        if not 2 <= len(classes) <= _MOST_CLASSES:
            raise InputError(
                f"the target {target!r} needs 2 to {_MOST_CLASSES} labels, but has {len(classes):,}"
            )
        if model is None:
            found += [
                name
                for name in features
                if name in free and (is_free_text(table[name]) or table[name].isna().all())
            ]
            features = [name for name in features if name not in found]
            table = table.drop(columns=list(set(found) - ruled), errors="ignore")
            self._refuse_leaks(table[[name for name in features if name in free]])
            model = self._default_model(table[features], len(classes))
        if found:
            self.notes.append(f"left out as IDs, free text or empty: {', '.join(map(repr, found))}")
        if not named:
            self.notes.append(
                f"the model's features: {', '.join(features)}. --features or --ignore chooses others"
            )
        self.X, self.model = table, fitted(model, table[features], self.y, 0)
        spelled = {level_key(label): label for label in classes}
        self.desired = desired if desired in classes else spelled.get(level_key(desired), desired)
        self._levels |= {
            name: [*self._levels.get(name, ()), *pd.Series(values).dropna().unique().tolist()]
            for name, values in [*table.items(), (target, self.y)]
            if values.dtype.kind in "Ob"
        }
        core = Decision(self.model, self.model.classes_[0], None, table[features]).core
        self._required = [*used_columns(core, features), *(name for name in table if name in claimed)]

    def read(self, path: str | Path, also: Sequence[str] = ()) -> pd.DataFrame:
        """Other rows with the same columns, and those in ``also``."""
        cells = self._cells(path, also, self.X)
        for name in self._required:
            if name not in cells:
                error = unknown_name(f"column in {path}:", name, cells.columns)
                raise InputError(f"{error}. If {name!r} is no feature, leave it out with --ignore")
        return self._like_training(cells, also)

    def read_actions(self, path: str | Path, people: pd.DataFrame) -> pd.DataFrame:
        """New values for some columns of ``people``, such as ``Advice.write`` saves, labelled as they are."""
        cells = self._cells(path, [], self.X)
        saved = {f"x_{name}": name for name in self.X if f"x_{name}" in cells and f"x_{name}" not in self.X}
        cells = cells.drop(columns=list(saved.values()), errors="ignore").rename(columns=saved)
        if not cells.columns.isin(self.X.columns).any():
            raise InputError(f"{path} has none of the columns {', '.join(self.X)}")
        actions = self._like_training(cells, ())
        if people.index.name is not None:
            return actions
        if "point" in cells and "point" not in self.X:
            return actions.set_axis(pd.Index(parse_cells(cells[["point"]])["point"], name="point"))
        return actions.reset_index(drop=True)

    def read_labelled(self, path: str | Path) -> tuple[pd.DataFrame, NDArray[Any]]:
        cells = self._labelled(self._cells(path, [self.target, *self._required], self.X))
        table = self._like_training(cells, [self.target])
        return table, table.pop(self.target).to_numpy()

    def _like_training(self, cells: pd.DataFrame, also: Sequence[str]) -> pd.DataFrame:
        names = list(dict.fromkeys([*(name for name in self.X if name in cells), *also]))
        found = (name for name in cells if name not in names and is_identifier(cells[name]))
        table = self._parse(cells, names, self.identifier if self.identifier in cells else next(found, None))
        # A few rows may all be whole by chance.
        floats = [
            name
            for name in self.X.select_dtypes("floating")
            if name in table and table[name].dtype.kind == "i"
        ]
        return table.astype(dict.fromkeys(floats, float))

    def _cells(self, path: str | Path, needed: Sequence[Any], wanted: Collection[Any]) -> pd.DataFrame:
        cells = read_cells(path, [*needed, *filter(None, wanted)], *self._form)
        for name in needed:
            if name not in cells:
                raise unknown_name(f"column in {path}:", name, cells.columns)
        return cells

    def _labelled(self, cells: pd.DataFrame) -> pd.DataFrame:
        unlabelled = is_missing(cells[self.target]).to_numpy(bool)
        if unlabelled.all():
            raise InputError(f"no row of {cells.attrs['path']} has a value for {self.target!r}")
        if count := int(unlabelled.sum()):
            first = cells.index[unlabelled][0]
            self.notes.append(f"left out {count:,} rows without {self.target!r}; the first is row {first}")
        return cells[~unlabelled]

    def _parse(self, cells: pd.DataFrame, names: list[str], identifier: str | None) -> pd.DataFrame:
        table = parse_cells(cells[names], self._levels, self._decimal)
        if identifier in cells:
            return table.set_axis(pd.Index(cells[identifier].astype(str), name=identifier or "id"))
        return table.reset_index(drop=True)

    def _refuse_leaks(self, table: pd.DataFrame) -> None:
        commonest = self.y == pd.Series(self.y).mode()[0]
        if leaks := [name for name in table if restates(table[name], commonest)]:
            raise InputError(
                f"{self.target!r} can be read off {', '.join(map(repr, leaks))} alone. Leave out with "
                "--ignore what is known only after the decision, or name the real features with --features"
            )

    def _default_model(self, table: pd.DataFrame, classes: int) -> Any:
        if table.empty:
            raise InputError("the table has no column to learn from besides the target")
        given = self.rules["features"]
        coded = [
            name
            for name, own in given.items()
            if own.get("kind") in ("categorical", "ordinal") or "levels" in own
        ]
        numbers = [name for name in table.select_dtypes(np.number) if name not in coded]
        return default_pipeline(numbers, [name for name in table if name not in numbers], classes)


def _known_levels(model: Any, features: list[str], target: str) -> dict[Any, list[Any]]:
    """The model's own spelling of levels and labels."""
    if not hasattr(model, "classes_") or getattr(model, "n_features_in_", len(features)) != len(features):
        return {}
    classes = np.asarray(model.classes_).tolist()
    core = Decision(model, classes[0], None, pd.DataFrame(columns=features)).core
    return {name: one.levels for name, one in vocabularies(core, features).items()} | {target: classes}
