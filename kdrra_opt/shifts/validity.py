"""How advice fares after a real shift."""

import numpy as np

from kdrra_opt.core.validation import Floats, Ints
from kdrra_opt.shifts.draws import subsamples
from kdrra_opt.shifts.refits import LogisticRefit


def shifted_models(X: Floats, y: Ints, seed: int = 0, count: int = 100, fraction: float = 0.2) -> Floats:
    """The paper's test: logistic regressions, each fitted to a ``fraction`` of the shifted rows."""
    return LogisticRefit(X, y)(subsamples(y, count, fraction, np.random.default_rng(seed)))


def validity(models: Floats, actions: Floats) -> Floats:
    """For each action, the share of linear ``models`` that accept it (M2). A row of NaN gets 0."""
    width = actions.shape[1] + 1
    rows = models.reshape(-1, width)
    accepted = actions @ rows[:, :-1].T + rows[:, -1] > 0
    return accepted.reshape(len(actions), len(models), len(rows) // len(models)).all(axis=2).mean(axis=1)
