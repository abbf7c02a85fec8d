"""The exact model (11): one binary for each atom that may reject."""

from typing import Any

import pyomo.environ as pyo

from kdrra_opt.formulations.duals import add_dual
from kdrra_opt.formulations.formulation import Formulation, Risk
from kdrra_opt.solvers.modelling import mark_indicator


def add_exact_bound(block: Any, risk: Risk) -> None:
    """The dual bound on the loss z, where ``z[i] = 0`` forces atom i to accept.

    Each row's big-M is the least that the bounds on the action allow: the margin minus the least score.
    """
    block.z = pyo.Var(range(len(risk.least)), within=pyo.Binary)

    @block.Constraint(list(risk.scores))
    def accepts(b: Any, i: int, r: int) -> Any:
        # An atom that accepts throughout the bounds needs no lifting.
        lift = risk.margin - min(float(risk.least[i, r]), pyo.value(risk.margin))
        return risk.scores[i, r] + lift * b.z[i] >= risk.margin

    if risk.settings.indicators:
        for (i, _), row in block.accepts.items():
            mark_indicator(row, block.z[i])
    add_dual(block, risk.ball, block.z, risk.settings.dual)


MIQCP = Formulation(add_exact_bound)
