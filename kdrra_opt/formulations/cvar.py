"""Conditional value at risk: the hinge at its best scale. It is not in the paper."""

from typing import Any

import pyomo.environ as pyo

from kdrra_opt.formulations.duals import add_dual
from kdrra_opt.formulations.formulation import Formulation, Risk


def add_cvar_bound(block: Any, risk: Risk) -> None:
    """The worst-case mean of ``max(0, scale + margin - score)``, held to at most ``delta * scale``."""
    block.scale = pyo.Var(within=pyo.NonNegativeReals)
    block.loss = pyo.Var(range(len(risk.least)), within=pyo.NonNegativeReals)
    block.shortfall = pyo.Constraint(
        list(risk.scores), rule=lambda b, i, r: risk.scores[i, r] + b.loss[i] - b.scale >= risk.margin
    )
    add_dual(block, risk.ball, block.loss, risk.settings.dual)


CVAR = Formulation(add_cvar_bound)
