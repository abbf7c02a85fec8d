"""What the solver and formulation tests share."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from kdrra_opt import Settings, SolverOptions, find_recourse
from kdrra_opt.core.region import Region
from kdrra_opt.instances.generated import random_instance
from kdrra_opt.instances.instance import Instance
from kdrra_opt.kernels.ball import Shift
from kdrra_opt.solvers import SOLVERS
from kdrra_opt.solvers.backend import Capability, Licence


@cache
def _obstacle(solver):
    if not SOLVERS[solver].installed():
        return f"{solver} is not installed"
    return f"{solver} has no licence" if SOLVERS[solver].licence() is Licence.MISSING else None


def require(solver):
    if reason := _obstacle(solver):
        pytest.skip(reason)


def able(needs=Capability.LINEAR):
    return [name for name in SOLVERS if needs in SOLVERS[name].capabilities]


def small(seed=0, **changes):
    return random_instance(seed, **{"features": 3, "atoms": 8, "points": 1, "delta": 0.35, **changes})


def direct(instance, formulation, solver="auto", options=None, **variants):
    """The first point's checked result from a direct solve."""
    settings = Settings(formulation, solver, "direct", options=options or SolverOptions(), **variants)
    return find_recourse(instance, settings)[0]


def with_shifts(instance, change):
    """The instance with ``change(samples, synthetic)`` as each shift's atoms."""
    shifts = [Shift(*change(ball.samples, ball.synthetic), ball.radius) for ball in instance.balls]
    kernel = instance.balls[0].kernel
    return Instance.from_shifts(
        instance.nominal, shifts, instance.actions, instance.points, instance.delta, kernel
    )


def on_the_boundary(instance):
    """The instance with its point moved along the current weights until half of the first shift rejects."""
    atoms, direction = instance.balls[0].atoms, instance.nominal[: instance.dimension]
    line = instance.points[0] + np.linspace(-3, 3, 3001)[:, None] * direction / np.linalg.norm(direction)
    shares = np.array([np.mean(instance.scores(atoms, point) <= 0) for point in line])
    return replace(instance, points=line[[np.abs(shares - 0.5).argmin()]])


def with_rivals(instance):
    """Three classes: each model gains a second, perturbed score that must be positive too."""
    rng, ball = np.random.default_rng(0), instance.balls[0]
    tilt = np.r_[1.5 * rng.normal(size=instance.dimension), 0]
    tilt[-1] = -tilt.sum() / 2

    def doubled(models):
        return np.concatenate([models, models + tilt + 0.1 * rng.normal(size=models.shape)], axis=-1)

    shift = Shift(doubled(ball.samples), doubled(ball.synthetic), ball.radius)
    return Instance.from_shifts(
        doubled(instance.nominal), [shift], instance.actions, instance.points, instance.delta, rivals=2
    )


class Rules:
    """Three features: the first moves in quarters, the second only if a priced switch is on."""

    dimension = 3

    def region(self, point, index):
        origin = np.r_[point, 0.0]
        rows = np.array([[0, 1, 0, -1], [0, 1, 0, 1], [1, 0, 1, 0]], dtype=float)
        sides = np.array([-np.inf, point[1], 0.1]), np.array([point[1], np.inf, 1.9])
        step, up, down = np.array([[0.25, 0, 0, 1], [1, 0.2, 2, 0.05], [0.5, 0.3, 1, 0]])
        return Region(3, origin, np.zeros(4), np.ones(4), step, origin, rows, *sides, up, down, False)
