"""Split, encode and scale a data set."""

import operator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.core.validation import Bools, Floats, Ints, as_count, as_matrix
from kdrra_opt.datasets.recipes import RECIPES, Recipe

SPLITS = ("natural", "halves")
SCALINGS = ("minmax", "standard", "standard-all", "none")
_RELATIONS = {">": operator.gt, "<": operator.lt, "==": operator.eq, "!=": operator.ne}


@dataclass(frozen=True, eq=False)
class Dataset:
    """Source and shifted rows under one encoding: numeric columns, then one-hot ``blocks``. 1 is favourable.

    A column in natural units is ``X * scale + offset``. ``table`` and ``table_shifted`` hold the same rows
    as published, with further columns, some of which give the label away.
    """

    name: str
    recipe: Recipe
    X: Floats
    y: Ints
    X_shifted: Floats
    y_shifted: Ints
    names: tuple[str, ...]
    blocks: dict[str, list[int]]
    offset: Floats
    scale: Floats
    table: pd.DataFrame
    table_shifted: pd.DataFrame

    @property
    def numeric(self) -> list[int]:
        return list(range(len(self.recipe.numeric)))

    def columns(self, features: tuple[str, ...]) -> list[int]:
        """The encoded columns of some features, such as ``recipe.frozen``."""
        return [j for name in features for j in self.blocks.get(name) or [self.names.index(name)]]


def load_dataset(name: str, scaling: str = "minmax", split: str | None = None, seed: int = 0) -> Dataset:
    """Load a data set, scaled by the statistics of its source rows.

    ``standard`` standardises the numeric columns, and ``standard-all`` the one-hot ones too. ``split`` is
    ``natural`` (the real shift, and the default where there is one), ``halves`` (shuffled by ``seed``, so no
    shift), or a comparison that is true of the shifted rows, such as ``"sex == F"`` or ``"age > 30"``.
    """
    if name not in RECIPES:
        raise unknown_name("dataset", name, RECIPES)
    if scaling not in SCALINGS:
        raise unknown_name("scaling", scaling, SCALINGS)
    recipe = RECIPES[name]
    try:
        table = recipe.read()
        features = table[[*recipe.numeric, *recipe.categorical]]
    except KeyError as error:
        raise InputError(f"the file of {name} differs from the published one: it lacks {error}") from None
    split = split or ("natural" if table["shifted"].any() else "halves")
    kept = ~table["shifted"].to_numpy() if recipe.same_people and split != "natural" else slice(None)
    table = table[kept]
    shifted = _shifted_rows(table, split, as_count(seed, "seed", least=0))
    if shifted.all() or not shifted.any():
        raise InputError(f"split {split!r} leaves one side of {name} without rows")

    encoded = pd.get_dummies(features, columns=list(recipe.categorical), prefix_sep="=")[kept]
    names = tuple(encoded.columns)
    blocks = {
        feature: [j for j, column in enumerate(names) if column.startswith(f"{feature}=")]
        for feature in recipe.categorical
    }
    X = as_matrix(encoded.apply(pd.to_numeric, errors="coerce").to_numpy(float), f"the table of {name}")
    offset, scale = _scaling(X[~shifted], scaling, len(recipe.numeric))
    X, y = (X - offset) / scale, table["label"].to_numpy(np.int64)
    sides = X[~shifted], y[~shifted], X[shifted], y[shifted]
    return Dataset(name, recipe, *sides, names, blocks, offset, scale, table[~shifted], table[shifted])


def _shifted_rows(table: pd.DataFrame, split: str, seed: int) -> Bools:
    if split == "natural":
        return table["shifted"].to_numpy(bool)
    if split == "halves":
        return np.random.default_rng(seed).permutation(len(table)) >= len(table) / 2
    column, relation, value = [*split.split(maxsplit=2), "", ""][:3]
    if relation not in _RELATIONS:
        raise unknown_name("split", split, [*SPLITS, "COLUMN > VALUE (or <, ==, !=)"])
    if column not in table:
        raise unknown_name("column in split", column, table.columns)
    numeric = pd.api.types.is_numeric_dtype(table[column])
    threshold = pd.to_numeric(value, errors="coerce") if numeric else value
    return _RELATIONS[relation](table[column], threshold).to_numpy(bool)


def _scaling(source: Floats, scaling: str, numeric: int) -> tuple[Floats, Floats]:
    if scaling == "minmax":
        offset, scale = source.min(axis=0), np.ptp(source, axis=0)
    else:
        offset, scale = source.mean(axis=0), source.std(axis=0)
    untouched = {"none": 0, "standard-all": len(scale)}.get(scaling, numeric)
    offset[untouched:], scale[untouched:] = 0.0, 1.0
    return offset, np.where(scale > 0, scale, 1.0)
