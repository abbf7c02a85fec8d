"""What a fitted pipeline's structure says about the table's columns."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils import _safe_indexing

ENCODERS = (OneHotEncoder, OrdinalEncoder, TargetEncoder)


class Vocabulary(NamedTuple):
    """The levels that an encoder knows. ``fills`` came from an imputer, so they may not be real levels."""

    levels: list[Any]
    fills: tuple[Any, ...]
    ordered: bool


class _Source(NamedTuple):
    name: Hashable
    fills: tuple[Any, ...] = ()


def flat_steps(step: Any) -> list[Any]:
    """The steps of nested pipelines in one list, without those that do nothing."""
    if type(step) is Pipeline:  # a subclass may treat its steps otherwise, as resampling pipelines do
        return [inner for _, part in step.steps for inner in flat_steps(part)]
    idle = step in (None, "passthrough") or (isinstance(step, FunctionTransformer) and step.func is None)
    return [] if idle else [step]


def branches(step: ColumnTransformer) -> Iterator[tuple[Any, list[int], slice]]:
    """Each transformer that is in use, with the places of its inputs and outputs."""
    places = pd.DataFrame([range(step.n_features_in_)], columns=getattr(step, "feature_names_in_", None))
    for name, transformer, selection in step.transformers_:
        inputs = np.ravel(_safe_indexing(places, selection, axis=1)).astype(int).tolist()
        if transformer != "drop" and inputs:
            yield transformer, inputs, step.output_indices_[name]


def used_columns(core: Pipeline, names: Sequence[Hashable]) -> list[Hashable]:
    first = core.steps[0][1]
    if not isinstance(first, ColumnTransformer):
        return list(names)
    return [names[place] for place in sorted({place for _, inputs, _ in branches(first) for place in inputs})]


def vocabularies(core: Pipeline, names: Sequence[Hashable]) -> dict[Hashable, Vocabulary]:
    """The columns that reach an encoder unchanged, numeric codes among them."""
    found: dict[Hashable, Vocabulary] = {}

    def follow(part: Any, sources: dict[int, _Source]) -> dict[int, _Source]:
        for step in flat_steps(part):
            if isinstance(step, ColumnTransformer):
                sources = {
                    outputs.start + place: source
                    for transformer, inputs, outputs in branches(step)
                    for place, source in follow(transformer, _selected(sources, inputs)).items()
                }
            elif isinstance(step, SimpleImputer):
                kept = np.flatnonzero(step.keep_empty_features | pd.notna(step.statistics_)).tolist()
                filled = {j: one._replace(fills=(step.statistics_[j],)) for j, one in sources.items()}
                sources = _selected(filled, kept)
            else:
                for j, source in sources.items() if isinstance(step, ENCODERS) else ():
                    levels = [level for level in step.categories_[j].tolist() if pd.notna(level)]
                    ordered = isinstance(step, OrdinalEncoder) and not isinstance(step.categories, str)
                    found[source.name] = Vocabulary(levels, source.fills, ordered)
                return {}
        return sources

    follow(core, dict(enumerate(map(_Source, names))))
    return found


def _selected(sources: dict[int, _Source], places: list[int]) -> dict[int, _Source]:
    return {new: sources[old] for new, old in enumerate(places) if old in sources}
