"""The inner problem through the Lorentz cone of Lemma 4.3."""

from typing import Any

import pyomo.environ as pyo

from kdrra_opt.formulations.formulation import Evaluation, Rejection
from kdrra_opt.formulations.worst_case import add_weights
from kdrra_opt.solvers.modelling import dot, second_order_cone


def add_lorentz_cone(block: Any, rejection: Rejection) -> None:
    """``|(R c, k'c - q - 1/2)| <= k'c - q + 1/2``, with k = K p and q = (p'K p - radius^2) / 2.

    Departure: the lemma's product of the ones vector, the cross Gram matrix and c is transposed.
    """
    add_weights(block, rejection)
    ball, c = rejection.ball, block.weights
    if not ball.radius:
        return
    k = ball.gram @ ball.center
    q = (ball.center @ k - ball.radius**2) / 2
    entries = [*(dot(row, c) for row in ball.gram_factor), dot(k, c, -q - 0.5)]
    block.entry = pyo.Var(range(len(entries)))
    block.axis = pyo.Var(within=pyo.NonNegativeReals)
    block.entry_is = pyo.Constraint(range(len(entries)), rule=lambda b, i: b.entry[i] == entries[i])
    block.axis_is = pyo.Constraint(expr=block.axis == dot(k, c, 0.5 - q))
    block.cone = second_order_cone(block.entry.values(), block.axis)


PRIMAL_SOCP = Evaluation(add_lorentz_cone, primal=True)
