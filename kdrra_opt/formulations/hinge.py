"""Corollary 4.6: a convex surrogate in place of the indicator."""

from typing import Any

import pyomo.environ as pyo

from kdrra_opt.formulations.duals import add_dual
from kdrra_opt.formulations.formulation import Formulation, Risk


def add_surrogate_loss(block: Any, risk: Risk) -> None:
    """Add ``block.loss``, at least the surrogate of each atom's least score.

    Departure: Section 6.1 prints the hinge as max(1, 1 - t), which no action can satisfy.
    """
    surrogate, atoms = risk.settings.surrogate, range(len(risk.least))
    block.loss = linear = pyo.Var(atoms, within=pyo.NonNegativeReals)
    if surrogate.squared:
        block.root = linear = pyo.Var(atoms, within=pyo.NonNegativeReals)
        block.square = pyo.Constraint(atoms, rule=lambda b, i: b.root[i] ** 2 <= b.loss[i])

    @block.Constraint(list(risk.scores), range(len(surrogate.pieces)))
    def pieces(_: Any, i: int, r: int, piece: int) -> Any:
        height, slope = surrogate.pieces[piece]
        return slope * risk.scores[i, r] + linear[i] >= height


def add_hinge_bound(block: Any, risk: Risk) -> None:
    add_surrogate_loss(block, risk)
    add_dual(block, risk.ball, block.loss, risk.settings.dual)


HINGE = Formulation(add_hinge_bound)
