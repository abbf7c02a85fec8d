"""A fitted scikit-learn classifier, with what counts as acceptance."""

from collections.abc import Hashable, Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from kdrra_opt.classifiers.encoding import find_level
from kdrra_opt.classifiers.pipelines import flat_steps
from kdrra_opt.core.errors import InputError, UnsupportedModelError
from kdrra_opt.core.validation import Bools, Floats, as_probability


class NotLinearError(UnsupportedModelError):
    """The model's score is not linear in the encoding, so it needs the route for other models."""


class Decision:
    """Accepts a row when ``model`` predicts ``desired``, or gives it a probability of at least ``threshold``.

    ``example`` is a row of the table: it gives the order of the columns, and stands in for the ones that a
    frame lacks because the model ignores them. ``core`` is the model as a pipeline without the wrappers that
    tune or threshold it; copies of it are what gets retrained.
    """

    def __init__(self, model: Any, desired: Any, threshold: float | None, example: pd.DataFrame) -> None:
        self.model, self.example = model, example.iloc[:1]
        self.classes = np.asarray(model.classes_).tolist()
        self.index = find_label(desired, self.classes)
        self.desired = self.classes[self.index]
        self.threshold = None if threshold is None else as_probability(threshold, "threshold")
        self._by_predict = threshold is None
        if threshold is not None and not hasattr(model, "predict_proba"):
            raise InputError("threshold is a probability, but the model has no predict_proba")
        self.cutoff = 0.0  # on the binary decision function, in the desired direction
        self.core = Pipeline([(f"step{i}", step) for i, step in enumerate(self._unwrap(model))])

    def with_core(self, core: Any) -> "Decision":
        """The same decision, made by a retrained copy of ``core``."""
        other = copy(self)
        other.model = other.core = core
        other._by_predict = self.threshold is None and not self.cutoff
        return other

    def inputs(self, table: pd.DataFrame) -> Any:
        """``table`` as the model takes it."""
        table = self.complete(table)
        return table if all(isinstance(name, str) for name in table) and self._named else table.to_numpy()

    def complete(self, table: pd.DataFrame) -> pd.DataFrame:
        """The model's columns, in its order."""
        absent: Mapping[Hashable, Any] = {
            name: self.example[name].array.repeat(len(table)) for name in self.example if name not in table
        }
        if absent:
            table = pd.concat([table, pd.DataFrame(absent, index=table.index)], axis=1)
        table = table[self.example.columns].copy(deep=False)
        for name, dtype in table.dtypes.items():
            # A column of gaps has no type of its own, and a model takes only the kind of gap that it knows.
            known = self.example[name].dtype
            if dtype.kind in "fO" and dtype != known and table[name].isna().all():
                whole = isinstance(known, np.dtype) and known.kind in "iub"
                table[name] = pd.Series(np.nan, table.index).astype(float if whole else known)
        return table

    def accepts(self, table: pd.DataFrame) -> Bools:
        if not len(table):
            return np.zeros(0, dtype=bool)
        if self._by_predict:
            return np.asarray(self.model.predict(self.inputs(table)) == self.desired)
        return self.margin(table) >= 0

    def margin(self, table: pd.DataFrame) -> Floats:
        """A score for any classifier, above 0 for acceptance: the lead in probability, where there is one."""
        if not hasattr(self.core, "predict_proba") or self.cutoff:
            return self.scores(table).min(axis=1)
        chances = self.core.predict_proba(self.inputs(table))
        others = np.delete(chances, self.index, axis=1).max(axis=1)
        return chances[:, self.index] - (others if self.threshold is None else self.threshold)

    def scores(self, table: pd.DataFrame) -> Floats:
        """The lead of the desired class over each rival, by the decision function."""
        if not hasattr(self.core, "decision_function"):
            raise NotLinearError("the model has no decision function")
        return self.leads(self.core.decision_function(self.inputs(table)))

    def leads(self, raw: Floats) -> Floats:
        """:meth:`scores`, from the decision function's own output."""
        if len(self.classes) == 2:
            bar = self.cutoff if self.threshold is None else logit(self.threshold)
            return (raw if self.index else -raw).reshape(-1, 1) - bar
        if self.threshold is not None or raw.shape[1:] != (len(self.classes),):
            raise NotLinearError("acceptance is not a comparison of one score for each class")
        return raw[:, [self.index]] - np.delete(raw, self.index, axis=1)

    def confirm_link(self, table: pd.DataFrame) -> None:
        """A threshold is a bar on the score only if the probability is the score's logistic function."""
        if self.threshold is not None:
            expected = expit(self.scores(table)[:, 0] + logit(self.threshold)) - self.threshold
            if not np.allclose(self.margin(table), expected, atol=1e-6):
                raise NotLinearError("the model's probability is not the logistic function of its score")

    @property
    def _named(self) -> bool:
        first = self.core.steps[0][1]
        return hasattr(first, "feature_names_in_") or not hasattr(first, "n_features_in_")

    def _unwrap(self, model: Any) -> list[Any]:
        if type(model) is Pipeline:
            steps = flat_steps(model)
            return [*steps[:-1], *self._unwrap(steps[-1])]
        if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
            if self._by_predict:
                self._adopt_threshold(model)
            return self._unwrap(getattr(model, "estimator_", model.estimator))
        if isinstance(model, FrozenEstimator):
            return self._unwrap(model.estimator)
        return self._unwrap(model.best_estimator_) if hasattr(model, "best_estimator_") else [model]

    def _adopt_threshold(self, model: Any) -> None:
        bar = model.best_threshold_ if isinstance(model, TunedThresholdClassifierCV) else model.threshold
        if bar == "auto":
            return
        positive = getattr(model, "pos_label", None)
        if hasattr(model, "_curve_scorer"):
            positive = model._curve_scorer._get_pos_label()
        ours = self.desired == (self.classes[1] if positive is None else positive)
        if model.response_method != "decision_function" and hasattr(model, "predict_proba"):
            self.threshold = float(bar if ours else 1 - bar)
        else:
            self.cutoff = float(bar if ours else -bar)


def find_label(label: Any, classes: list[Any]) -> int:
    """The place of ``label``, which a command line spells as text. None means the second of two classes."""
    if label is None and len(classes) == 2 and classes in ([0, 1], [-1, 1]):
        return 1
    if label is None:
        raise InputError(
            f"say which label is desired (desired_class, or --desired): {', '.join(map(repr, classes))}"
        )
    return find_level("label", classes, label)
