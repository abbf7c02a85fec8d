"""Classifiers of any type, scored and retrained by scikit-learn itself."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from kdrra_opt.classifiers.decision import Decision
from kdrra_opt.classifiers.linear import dense
from kdrra_opt.classifiers.network import Networks
from kdrra_opt.classifiers.network_training import Rows
from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Floats
from kdrra_opt.methods.nonlinear.learners import Affine, absorbing
from kdrra_opt.methods.nonlinear.requirement import Encode, Stack, encoded

_SMOOTHING = 0.01  # keeps the log odds of a unanimous vote finite


@dataclass(frozen=True, eq=False)
class Estimators:
    """Fitted classifiers of any type, each judged as ``decision`` judges its own."""

    fitted: tuple[Any, ...]
    decision: Decision

    @classmethod
    def joined(cls, stacks: Sequence["Estimators"]) -> "Estimators":
        return cls(tuple(each for stack in stacks for each in stack.fitted), stacks[0].decision)

    def __len__(self) -> int:
        return len(self.fitted)

    def __getitem__(self, chosen: Any) -> "Estimators":
        places = np.atleast_1d(chosen)
        return Estimators(tuple(self.fitted[place] for place in places), self.decision)

    def scores(self, points: Any) -> Floats:
        return np.array([self._score(each, points) for each in self.fitted])

    def _score(self, classifier: Any, inputs: Any) -> Floats:
        decision = self.decision
        if decision.threshold is None and hasattr(classifier, "decision_function"):
            return decision.leads(classifier.decision_function(inputs)).min(axis=1)
        if not hasattr(classifier, "predict_proba"):
            return np.where(classifier.predict(inputs) == decision.desired, 1.0, -1.0)
        chances = _chances(classifier, inputs)
        others = np.delete(chances, decision.index, axis=1).max(axis=1)
        odds = (chances[:, decision.index] + _SMOOTHING) / ((decision.threshold or others) + _SMOOTHING)
        return np.log(odds).round(12)  # a tied vote is a rejection, however the order of a sum rounds it


def _chances(classifier: Any, inputs: Any) -> Floats:
    if type(classifier) not in (RandomForestClassifier, ExtraTreesClassifier):
        return classifier.predict_proba(inputs)
    # A forest's own method checks its input again for each tree, which takes longer than a small batch.
    rows = np.ascontiguousarray(inputs, dtype=np.float32)
    votes: Any = sum(tree.tree_.predict(rows) for tree in classifier.estimators_)
    return votes / len(classifier.estimators_)


@dataclass(frozen=True, eq=False)
class EstimatorLearner:
    """Copies of the last step of ``decision``, which takes ``prepare(points)``, trained by scikit-learn."""

    decision: Decision
    prepare: Encode
    jobs: int = 1

    @property
    def desired(self) -> int:
        return self.decision.index

    @property
    def encode(self) -> Encode:
        return self.prepare

    @property
    def current(self) -> Stack:
        return self._stack([self.decision.core[-1]])

    def refit(self, datasets: Iterable[Rows], seed: Any) -> Stack:
        rng, last = np.random.default_rng(seed), self.decision.core[-1]
        fits = (
            delayed(_fit)(
                last, encoded(self.prepare, points), last.classes_[labels], int(rng.integers(2**31))
            )
            for points, labels in datasets
        )
        return self._stack(Parallel(self.jobs)(fits))

    def _stack(self, fitted: list[Any]) -> Stack:
        return Estimators(tuple(fitted), self.decision)


class LinearLearner(EstimatorLearner):
    """For a last step with ``coef_``, whose copies become networks without a hidden layer."""

    @property
    def encode(self) -> Encode:
        return None if isinstance(self.prepare, Affine) else self.prepare

    def _stack(self, fitted: list[Any]) -> Stack:
        models = []
        for each in fitted:
            weights = np.atleast_2d(dense(each.coef_)).T
            leads = self.decision.leads(np.vstack([weights, np.zeros(weights.shape[1])]) + each.intercept_)
            models.append(np.vstack([leads[:-1] - leads[-1], leads[-1]]).T)
        return absorbing(Networks.from_linear(np.array(models), len(models[0])), self.prepare)


def _fit(estimator: Any, inputs: Any, labels: Any, seed: int) -> Any:
    copy = clone(estimator)
    copy.set_params(**{name: seed for name in copy.get_params() if name.endswith("random_state")})
    try:
        with warnings.catch_warnings(action="ignore"):
            return copy.fit(inputs, labels)
    except ValueError as error:
        raise InputError(f"cannot retrain {type(copy).__name__} on {len(labels)} rows: {error}") from None
