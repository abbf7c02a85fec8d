"""A user's pipeline as models that the non-linear searches can score and retrain."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit
from sklearn.neural_network import MLPClassifier

from kdrra_opt.advisor.route import Task
from kdrra_opt.classifiers.decision import Decision, NotLinearError
from kdrra_opt.classifiers.encoding import Encoding
from kdrra_opt.classifiers.linear import affine_inputs
from kdrra_opt.classifiers.network import Networks
from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Floats, Ints
from kdrra_opt.methods.nonlinear.anchors import spread_rows
from kdrra_opt.methods.nonlinear.estimators import EstimatorLearner, LinearLearner
from kdrra_opt.methods.nonlinear.futures import REFERENCE_ROWS
from kdrra_opt.methods.nonlinear.learners import Affine, Learner, NetworkLearner
from kdrra_opt.methods.nonlinear.requirement import Encode, encoded

_CLEAR = 1e-4  # single precision can move a smaller score across 0


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """From points to the input of the model's last step, by the pipeline's own steps."""

    decision: Decision
    encoding: Encoding
    as_array: bool = False

    def __call__(self, points: Floats) -> Any:
        inputs, steps = self.decision.inputs(self.encoding.decode(points)), self.decision.core[:-1]
        try:
            inputs = steps.transform(inputs) if len(steps) else inputs
        except ValueError as error:
            raise InputError(f"the pipeline fails on a row near the table's: {error}") from None
        inputs = inputs.toarray() if sparse.issparse(inputs) else inputs
        return np.asarray(inputs, dtype=float) if self.as_array else inputs


def choose_learner(task: Task) -> Learner:
    """Networks for a model that is one, or is linear in its last step; otherwise scikit-learn's own fits."""
    decision, last = task.decision, task.decision.core[-1]
    with suppress(NotLinearError):
        if type(last) is MLPClassifier and (decision.threshold is None or len(decision.classes) == 2):
            bar = 0.0 if decision.threshold is None else float(logit(decision.threshold))
            network = Networks.from_classifiers([last], decision.index)
            return NetworkLearner(network, last, _array_inputs(task), bar)
        if hasattr(last, "coef_") and hasattr(last, "decision_function"):
            linear = LinearLearner(decision, _array_inputs(task), task.jobs)
            if _decides_alike(linear, task):
                return linear
    return EstimatorLearner(decision, Preprocessing(decision, task.encoding), task.jobs)


def class_numbers(decision: Decision, labels: Any) -> Ints:
    return pd.Index(decision.classes).get_indexer(labels)


def _array_inputs(task: Task) -> Encode:
    try:
        matrix = affine_inputs(task.decision, task.encoding, task.source.points)
    except NotLinearError:
        return Preprocessing(task.decision, task.encoding, as_array=True)
    return Affine(matrix[:-1], matrix[-1])


def _decides_alike(learner: Learner, task: Task) -> bool:
    points = spread_rows(task.source.points, REFERENCE_ROWS)
    [scores] = learner.current.scores(encoded(learner.encode, points))
    differs = (scores > 0) != task.decision.accepts(task.encoding.decode(points))
    return not differs[np.abs(scores) > _CLEAR].any()


@dataclass(frozen=True, eq=False)
class Decisions:
    """Whole pipelines that score frames: the user's own future models."""

    each: tuple[Decision, ...]

    @classmethod
    def joined(cls, stacks: Sequence["Decisions"]) -> "Decisions":
        return cls(tuple(one for stack in stacks for one in stack.each))

    def __len__(self) -> int:
        return len(self.each)

    def __getitem__(self, chosen: Any) -> "Decisions":
        return Decisions(tuple(self.each[place] for place in np.atleast_1d(chosen)))

    def scores(self, points: pd.DataFrame) -> Floats:
        return np.array([one.margin(points) for one in self.each])


@dataclass(frozen=True, eq=False)
class CurrentModel:
    """The current model as a function of points, for the baselines."""

    learner: Learner

    def scores(self, points: Floats) -> Floats:
        return self.learner.current.scores(encoded(self.learner.encode, points))
