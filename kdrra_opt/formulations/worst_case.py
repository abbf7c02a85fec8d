"""The inner problem (8), with the Gram quadratic (7)."""

from typing import Any

import pyomo.environ as pyo

from kdrra_opt.formulations.formulation import Evaluation, Rejection
from kdrra_opt.solvers.modelling import dot


def add_weights(block: Any, rejection: Rejection) -> None:
    """A distribution ``block.weights`` on the atoms, and its chance of rejection ``block.bound``."""
    ball, loss = rejection
    # At radius 0 the ball is its centre, and a cone without an interior would stall the solvers.
    limits = [(0, None) if ball.radius else (mass, mass) for mass in ball.center.tolist()]
    block.weights = pyo.Var(range(len(loss)), bounds=lambda _, i: limits[i])
    block.total = pyo.Constraint(expr=pyo.quicksum(block.weights.values()) == 1)
    block.bound = pyo.Expression(expr=dot(loss, block.weights))


def add_gram_quadratic(block: Any, rejection: Rejection) -> None:
    """``c'K c - 2 (K p)'c + p'K p <= radius^2`` for the weights c and the centre p."""
    add_weights(block, rejection)
    K, p, c, radius = rejection.ball.gram, rejection.ball.center, block.weights, rejection.ball.radius
    if radius:
        square = pyo.quicksum(c[i] * dot(row, c) for i, row in enumerate(K))
        # Divided through, so that a solver's tolerance is on the distance and not on its square.
        block.in_ball = pyo.Constraint(expr=(square + dot(-2 * K @ p, c, p @ K @ p)) / radius <= radius)


WORST_CASE = Evaluation(add_gram_quadratic, primal=True)
