"""From training rows to the balls of future models."""

from typing import Any

import numpy as np

from kdrra_opt.core.validation import Floats, Ints
from kdrra_opt.kernels.ball import MMDBall, Shift, build_balls
from kdrra_opt.kernels.kernel import Kernel
from kdrra_opt.shifts.draws import future_draws
from kdrra_opt.shifts.refits import Refit
from kdrra_opt.shifts.settings import ShiftSettings


def future_balls(
    X: Floats,
    y: Ints,
    nominal: Floats,
    refit: Refit,
    settings: ShiftSettings | None = None,
    *,
    recent: Any = None,
    groups: Any = None,
) -> tuple[MMDBall, ...]:
    """The balls for ``Instance``. ``refit`` retrains on row numbers of ``X``; label 1 is the desired class.

    ``recent`` is a mask of the rows from after the shift, and ``groups`` each row's period or group.
    """
    settings = settings or ShiftSettings()
    [draws] = future_draws(X, y, settings, recent=recent, groups=groups)
    samples, synthetic = refit(draws.samples), refit(draws.synthetic)
    rivals = len(nominal) // (X.shape[1] + 1)
    transform = score_transform(X, rivals) if settings.geometry == "scores" else None
    kernel = Kernel(settings.kernel, settings.gamma, transform)
    return build_balls([Shift(samples, synthetic, float(settings.radius))], kernel, len(nominal))


def score_transform(X: Floats, rivals: int = 1) -> Floats:
    """T such that ``|T (a - b)|`` is the root mean square gap between two models' scores on the rows."""
    mean = X.mean(axis=0)
    factor = np.linalg.qr(X - mean, mode="r") / np.sqrt(len(X))
    block = np.block([[factor, np.zeros((len(factor), 1))], [mean, 1.0]])
    return np.kron(np.eye(rivals), block)
