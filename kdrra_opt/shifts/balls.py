"""From training rows to the balls of future models."""

from dataclasses import replace
from typing import Any

import numpy as np

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import MAX_ATOMS, Bools, Floats, as_matrix, as_vector
from kdrra_opt.kernels.ball import MMDBall, Shift, build_balls
from kdrra_opt.kernels.kernel import Kernel
from kdrra_opt.shifts.atoms import correlations, lift_needed, scale_needed, stretched
from kdrra_opt.shifts.bayes import posterior_predictive
from kdrra_opt.shifts.radius import calibrated_radius, concentration_radius
from kdrra_opt.shifts.recipes import Recipes
from kdrra_opt.shifts.refits import Refit
from kdrra_opt.shifts.settings import ShiftSettings

# The score that the best point within the rows' range keeps on every atom of a recipe.
_ROOM = {"stress": 1.7, "weaken": 1.7, "evidence": 1.25}
_HINGE_ROOM = 1.25  # the hinge asks for a score near 1, which flat models cannot give to anyone
_ENOUGH_RECENT = 20  # to replace the stress


def future_balls(
    X: Any,
    y: Any,
    nominal: Floats,
    refit: Refit,
    settings: ShiftSettings | None = None,
    *,
    recent: Any = None,
    groups: Any = None,
    periods: Any = None,
    linear: bool = True,
) -> tuple[MMDBall, ...]:
    """The balls for ``Instance``. ``refit`` retrains on row numbers of ``X``; label 1 is the desired class.

    ``recent`` is a mask of the rows from after the shift. ``groups``, or ``periods`` if they have an order,
    label the other rows (recent ones may have any label). Each gives one ball, in sorted order, and
    ``recent`` the last. Models that are not ``linear`` may be any vectors that can be averaged.
    """
    settings = settings or ShiftSettings()
    X = as_matrix(X, "X")
    y = as_vector(y, "y", len(X)).astype(np.int64)
    recent = np.zeros(len(y), bool) if recent is None else as_vector(recent, "recent", len(y)) > 0
    if len(np.unique(y[~recent] == 1)) < 2:
        raise InputError("the rows that are not recent must hold both the desired class and another")
    evidence = _group_masks(groups, periods, ~recent, settings) + ([recent] if recent.any() else [])
    rng = np.random.default_rng(settings.seed)
    recipes = Recipes(X, y, np.flatnonzero(~recent), refit, len(nominal), linear, rng)
    # Fewer rows than columns cannot pin a model down, and neither can rows of one outcome.
    telling = recent.sum() >= max(_ENOUGH_RECENT, X.shape[1]) and len(np.unique(y[recent] == 1)) == 2
    auto = "evidence" if telling else "evidence+stress" if evidence else "stress"
    shifts = [
        (recipes.samples(settings.samples, settings.fraction, rows), rows) for rows in evidence or [None]
    ]
    before = []
    if settings.radius == "calibrated" and len(evidence) == 1:
        before = [recipes.samples(settings.samples, settings.fraction, None)]
    return _balls(recipes, nominal, shifts, settings, auto, before, ordered=groups is None)


def sampled_balls(
    X: Any, nominal: Floats, samples: Any, settings: ShiftSettings | None = None, *, linear: bool = True
) -> tuple[MMDBall, ...]:
    """The ball around models that the user has sampled. Nothing is retrained."""
    settings = settings or ShiftSettings()
    X, samples = as_matrix(X, "X"), as_matrix(samples, "samples", len(nominal))
    every = np.arange(len(X))
    recipes = Recipes(X, every[:0], every, None, len(nominal), linear, np.random.default_rng(settings.seed))
    return _balls(recipes, nominal, [(samples, None)], settings, "perturb", [], ordered=True)


def score_transform(X: Floats, rivals: int = 1) -> Floats:
    """T such that ``|T (a - b)|`` is the root mean square gap between two models' scores on the rows."""
    mean, (spread, correlation) = X.mean(axis=0), correlations(X)
    # The symmetric root is unique, so the Laplacian kernel is free of units too.
    values, vectors = np.linalg.eigh(correlation)
    root = (vectors * np.sqrt(np.where(values > 1e-12, values, 0.0))) @ vectors.T
    return np.kron(np.eye(rivals), np.block([[root * spread, np.zeros((len(root), 1))], [mean, 1.0]]))


def _balls(
    recipes: Recipes,
    nominal: Floats,
    shifts: list[tuple[Floats, Bools | None]],
    settings: ShiftSettings,
    auto: str,
    before: list[Floats],
    ordered: bool,
) -> tuple[MMDBall, ...]:
    """``shifts`` pairs samples with their evidence; ``before`` is any history that has no ball."""
    X, names = recipes.X, settings.atoms.replace("auto", auto).split("+")
    by_scores = recipes.linear and settings.geometry == "scores"
    transform = score_transform(X, len(nominal) // (X.shape[1] + 1)) if by_scores else None
    kernel = Kernel(settings.kernel, settings.gamma, transform)
    synthetic = [
        recipes.synthetic(names, settings.synthetic, samples, evidence) for samples, evidence in shifts
    ]
    if recipes.linear and settings.synthetic and (room := max(_ROOM.get(name, 0) for name in names)):
        lift = lift_needed(np.vstack(synthetic), nominal, X[recipes.source], room)
        synthetic = [atoms + lift for atoms in synthetic]
    scale = 1.0
    if recipes.linear and settings.gamma is None:  # the median rule gives the same ball at any scale
        models = np.vstack([*(samples for samples, _ in shifts), *synthetic])
        scale = scale_needed(models, X[recipes.source], _HINGE_ROOM)
    parts = [
        Shift(scale * samples, scale * stretched(atoms, samples, settings.strength))
        for (samples, _), atoms in zip(shifts, synthetic, strict=True)
    ]
    if settings.center == "bayes":
        predictive = [
            posterior_predictive(part.samples, kernel, settings.samples, recipes.rng) for part in parts
        ]
        parts = [part._replace(samples=drawn) for part, drawn in zip(parts, predictive, strict=True)]
    balls = build_balls(parts, kernel, len(nominal))

    radius = settings.radius
    if radius == "calibrated":
        history = [*(scale * samples for samples in before), *(ball.samples for ball in balls)]
        radius = calibrated_radius(history, balls[0].kernel, settings.confidence, ordered)
    elif isinstance(radius, str):
        at_once = len(balls) if radius == "corollary-4.9" else 1
        radius = concentration_radius(balls[0].n_samples, settings.confidence, at_once)
    return tuple(replace(ball, radius=float(radius)) for ball in balls)


def _group_masks(groups: Any, periods: Any, source: Bools, settings: ShiftSettings) -> list[Any]:
    if groups is not None and periods is not None:
        raise InputError("give groups or periods, not both")
    field, labels = ("periods", periods) if groups is None else ("groups", groups)
    if labels is None:
        return []
    labels = np.asarray(labels)
    if labels.shape not in (source.shape, (np.count_nonzero(source),)):
        raise InputError(f"{field} needs one label for each row, not shape {labels.shape}")
    codes = np.full(len(source), -1)
    codes[source], names = ordered_labels(labels[source] if len(labels) == len(source) else labels, field)
    most = MAX_ATOMS // (settings.samples + settings.synthetic) - (not source.all())
    if not 2 <= len(names) <= most:
        raise InputError(f"{field} must have between 2 and {most} different labels, not {len(names):,}")
    return [codes == code for code in range(len(names))]


def ordered_labels(labels: Any, field: str) -> tuple[Any, list[Any]]:
    """Each label's rank, and the distinct labels in that order."""
    import pandas as pd

    codes, names = pd.factorize(pd.Series(labels), sort=True)
    if (codes < 0).any():
        raise InputError(f"{field} is missing in row {codes.argmin()}")
    return codes, names.tolist()
