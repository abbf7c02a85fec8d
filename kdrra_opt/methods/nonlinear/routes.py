"""The ball on retrained networks in one call, for rows that are encoded already."""

from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier

from kdrra_opt.classifiers.network import Networks
from kdrra_opt.classifiers.network_training import Rows
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import Floats, Ints
from kdrra_opt.methods.nonlinear.anchors import Anchors
from kdrra_opt.methods.nonlinear.futures import COPIES, future_ensemble
from kdrra_opt.methods.nonlinear.learners import NetworkLearner
from kdrra_opt.methods.nonlinear.search import BallSearch
from kdrra_opt.shifts.settings import DELTA, ShiftSettings


def network_search(
    current: Networks,
    template: MLPClassifier,
    X: Floats,
    y: Ints,
    *,
    delta: float = DELTA,
    recent: Rows | None = None,
    settings: Settings | None = None,
    **shifts: Any,
) -> BallSearch:
    """Retrain ``current``, which ``template`` trained on ``X, y``. ``shifts`` go to ShiftSettings."""
    is_recent = None
    if recent is not None:
        is_recent = np.arange(len(X) + len(recent[0])) >= len(X)
        X, y = np.vstack([X, recent[0]]), np.concatenate([y, recent[1]])
    learner = NetworkLearner(current, template)
    ensemble = future_ensemble(learner, X, y, ShiftSettings(**COPIES | shifts), recent=is_recent)
    return BallSearch(ensemble, Anchors(ensemble, X), delta, settings or Settings())
