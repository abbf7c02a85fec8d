"""The convex models in CVXPY, compiled once with the applicant as a parameter."""

import cvxpy as cp
import numpy as np

from kdrra_opt import Instance
from kdrra_opt.core.settings import MARGIN
from kdrra_opt.core.validation import Floats


class ConicRecourse:
    """The same compact dual and triangular factor as the package's own direct models."""

    def __init__(self, instance: Instance, formulation: str) -> None:
        region = instance.region(0)
        x = cp.Variable(instance.dimension)
        self._point = cp.Parameter(instance.dimension)
        rows = [
            x >= region.lower,
            x <= region.upper,
            instance.nominal[:-1] @ x + instance.nominal[-1] >= MARGIN,
        ]
        for ball in instance.balls:
            factor, scores = ball.gram_factor, ball.atoms[:, :-1] @ x + ball.atoms[:, -1]
            w = cp.Variable(len(factor))
            offset = 0 if formulation == "envelope" else cp.Variable()
            scale = cp.Variable(nonneg=True) if formulation == "cvar" else 1
            height = scale + MARGIN if formulation == "cvar" else 1
            rows += [
                offset + factor.T @ w >= cp.pos(height - scores),
                offset + (factor @ ball.center) @ w + ball.radius * cp.norm(w) <= instance.delta * scale,
            ]
        cost = cp.norm(cp.multiply(region.up, x - self._point), 2 if region.euclidean else 1)
        self._problem = cp.Problem(cp.Minimize(cost), rows)

    def __call__(self, point: Floats, solver: str) -> float:
        """The optimal cost: infinite if there is none, and NaN if the solver fails."""
        self._point.value = point
        try:
            return float(self._problem.solve(solver=solver))
        except cp.SolverError:
            return np.nan


class ConicWorstCase:
    def __init__(self, instance: Instance) -> None:
        self._instance, (ball,) = instance, instance.balls
        weights = cp.Variable(len(ball.atoms), nonneg=True)
        self._rejects = cp.Parameter(len(ball.atoms))
        inside = cp.norm(ball.gram_factor @ (weights - ball.center)) <= ball.radius
        self._problem = cp.Problem(cp.Maximize(self._rejects @ weights), [cp.sum(weights) == 1, inside])

    def __call__(self, point: Floats, solver: str) -> float:
        self._rejects.value = 1.0 * (self._instance.scores(self._instance.balls[0].atoms, point) <= 0)
        return float(self._problem.solve(solver=solver))
