"""Retrain copies of a user's model on some of the rows."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)

from kdrra_opt.classifiers.decision import Decision
from kdrra_opt.classifiers.encoding import Encoding
from kdrra_opt.classifiers.linear import Probe, affine_inputs, extended
from kdrra_opt.classifiers.pipelines import branches, flat_steps
from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Floats, Ints

_SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)
_KEPT = (OneHotEncoder, OrdinalEncoder, SimpleImputer)


def seeded_clone(model: Any, seed: int) -> Any:
    """An unfitted copy in which every random state that was left open is ``seed``."""
    copy = clone(model)
    open_states = [
        name
        for name, value in copy.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    ]
    return copy.set_params(**dict.fromkeys(open_states, seed))


def retrain(decision: Decision, table: pd.DataFrame, labels: NDArray[Any], rows: Ints) -> Decision:
    """The decision of a copy trained on ``rows``. Its encoders keep their levels, so none becomes unknown."""
    core = _with_levels_kept(decision.core)
    return decision.with_core(_trained(core, decision.inputs(table.iloc[rows]), labels, rows))


class PipelineRefit:
    """Maps row numbers to the flat model of a copy of any linear pipeline that was trained on them."""

    def __init__(
        self,
        decision: Decision,
        encoding: Encoding,
        table: pd.DataFrame,
        labels: NDArray[Any],
        points: Floats,
    ) -> None:
        self._arguments, self._probe = (decision, table, labels), Probe(encoding, points)

    def __call__(self, rows: Ints) -> Floats:
        return self._probe.model(retrain(*self._arguments, rows))


class ArrayRefit:
    """The same, much faster, for imputers and encoders followed by scalers and a classifier with ``coef_``.

    The table is transformed once. A scaler refitted on scaled columns gives what it would on the raw ones,
    so only the scalers and the classifier are trained again; imputers keep their fill values.
    """

    def __init__(self, decision: Decision, encoding: Encoding, labels: NDArray[Any], points: Floats) -> None:
        self.decision, self.labels, self.classifier = decision, labels, decision.core[-1]
        self._matrix = affine_inputs(decision, encoding, points)
        self._matrix[np.abs(self._matrix) < 1e-12 * np.abs(self._matrix).max(axis=0)] = 0.0
        self.inputs = extended(points) @ self._matrix
        self._scalers = _last_scalers(decision.core[:-1], 0, self.inputs.shape[1]) or []

    @staticmethod
    def suits(decision: Decision) -> bool:
        last = decision.core[-1]
        plain = type(last).__module__.startswith("sklearn.") and hasattr(last, "coef_")
        return plain and _last_scalers(decision.core[:-1], 0, last.n_features_in_) is not None

    def __call__(self, rows: Ints) -> Floats:
        stretch, shift = self.rescaling(rows)
        classifier = _trained(self.classifier, self.inputs[rows] * stretch + shift, self.labels, rows)
        weights = np.atleast_2d(classifier.coef_)
        return self.flat(weights * stretch, classifier.intercept_ + weights @ shift)

    def rescaling(self, rows: Ints) -> tuple[Floats, Floats]:
        """The factor and the constant that scalers fitted to ``rows`` apply to each of ``inputs``."""
        stretch, shift = np.ones(self.inputs.shape[1]), np.zeros(self.inputs.shape[1])
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for scaler, span in self._scalers:
                columns = (self.inputs[:, span] * stretch[span] + shift[span])[rows]
                ends = np.array([shift[span], shift[span] + stretch[span]])
                at_zero, at_one = np.asarray(clone(scaler).fit(columns).transform(ends))
                stretch[span], shift[span] = at_one - at_zero, at_zero
        return stretch, shift

    def flat(self, weights: Floats, intercepts: Floats) -> Floats:
        """The flat model of a last step with these coefficients on ``inputs``."""
        raw = self._matrix @ weights.T
        raw[-1] += intercepts
        leads = self.decision.leads(raw)
        leads[:-1] -= self.decision.leads(np.zeros_like(raw[:1]))  # a threshold moves only the intercept
        return leads.T.ravel()


def _trained(model: Any, inputs: Any, labels: NDArray[Any], rows: Ints) -> Any:
    """A copy seeded by its rows, so neither order nor workers matter. The first fit gave any warnings."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return seeded_clone(model, int(rows.sum() % 2**31)).fit(inputs, labels[rows])
    except ValueError as error:
        raise InputError(
            f"a copy of the model cannot be retrained on {len(rows):,} of the rows: {error}"
        ) from error


def _last_scalers(part: Any, start: int, stop: int) -> list[tuple[Any, slice]] | None:
    """The scalers that end ``part`` with the outputs they cover, or None if it has any other shape."""
    steps = flat_steps(part)
    scalers: list[tuple[Any, slice]] = []
    while steps and type(steps[-1]) in _SCALERS:
        scalers.insert(0, (steps.pop(), slice(start, stop)))
    if steps and isinstance(last := steps[-1], ColumnTransformer) and not last.transformer_weights:
        for transformer, _, outputs in branches(steps.pop()):
            inner = _last_scalers(transformer, start + outputs.start, start + outputs.stop)
            if inner is None:
                return None
            scalers = inner + scalers
    return scalers if all(type(step) in _KEPT for step in steps) else None


def _with_levels_kept(step: Any) -> Any:
    if isinstance(step, OneHotEncoder | OrdinalEncoder):
        return FrozenEstimator(step)
    if type(step) is Pipeline:
        return Pipeline([(name, _with_levels_kept(part)) for name, part in step.steps])
    if isinstance(step, ColumnTransformer):
        fitted = {
            name: _with_levels_kept(part) for name, part, _ in step.transformers_ if hasattr(part, "fit")
        }
        return clone(step).set_params(**fitted)
    return step
