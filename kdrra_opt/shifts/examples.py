"""Ready-made instances: the generated loan example and the public data sets."""

from dataclasses import replace

import numpy as np

from kdrra_opt.core.actions import Box
from kdrra_opt.core.validation import Floats, Ints
from kdrra_opt.datasets import Dataset, load_dataset
from kdrra_opt.instances.instance import Instance
from kdrra_opt.shifts.balls import future_balls
from kdrra_opt.shifts.refits import LogisticRefit
from kdrra_opt.shifts.settings import DELTA, ShiftSettings

_LOAN_APPLICANTS = 5


def loan_instance(
    seed: int = 0, center: str | None = None, *, settings: ShiftSettings | None = None
) -> Instance:
    """Five rejected applicants of the generated loan table, in dollars, months and points.

    A change of one standard deviation in any column costs 1.
    """
    data = load_dataset("loans", "standard")
    columns = data.numeric
    X, offset, scale = data.X[:, columns], data.offset[columns], data.scale[columns]
    logistic = LogisticRefit(X, data.y)

    def in_natural_units(models: Floats) -> Floats:
        weights = models[..., :-1] / scale
        return np.concatenate([weights, models[..., -1:] - weights @ offset[:, None]], axis=-1)

    rows, nominal = np.round(X * scale + offset), in_natural_units(logistic.nominal)
    settings = _varied(settings, seed, center)
    balls = future_balls(rows, data.y, nominal, lambda draws: in_natural_units(logistic(draws)), settings)
    box = Box(rows.min(axis=0), rows.max(axis=0), weights=1 / scale)
    points = _rejected(rows, nominal)[:_LOAN_APPLICANTS]
    return Instance(nominal, balls, DELTA, box, points, data.recipe.numeric, reference=rows)


def dataset_instance(
    data: str | Dataset,
    seed: int = 0,
    center: str | None = None,
    *,
    settings: ShiftSettings | None = None,
    recent: tuple[Floats, Ints] | None = None,
    cost: str = "l1",
) -> Instance:
    """The paper's setting: a logistic regression on the source rows, and those of them that it rejects.

    Every feature is continuous within its source range, at unit cost. ``seed`` and ``center`` replace
    those of ``settings``. The only shifted rows used are the ones given as ``recent``.
    """
    if isinstance(data, str):
        data = load_dataset(data, seed=seed)
    X, y, mask = data.X, data.y, None
    refit = LogisticRefit(X, y)
    nominal = refit.nominal
    if recent is not None:
        X, y = np.vstack([X, recent[0]]), np.concatenate([y, recent[1]])
        refit, mask = LogisticRefit(X, y), np.arange(len(y)) >= len(data.y)
    balls = future_balls(X, y, nominal, refit, _varied(settings, seed, center), recent=mask)
    box = Box(data.X.min(axis=0), data.X.max(axis=0), cost)
    return Instance(nominal, balls, DELTA, box, _rejected(data.X, nominal), data.names, reference=data.X)


def _rejected(X: Floats, model: Floats) -> Floats:
    return X[X @ model[:-1] + model[-1] <= 0]


def _varied(settings: ShiftSettings | None, seed: int, center: str | None) -> ShiftSettings:
    settings = settings or ShiftSettings()
    return replace(settings, seed=seed, center=center or settings.center)
