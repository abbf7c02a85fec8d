"""Appendix B and (22) to (25): a kernel function that lies above the loss at every atom."""

from typing import Any

from kdrra_opt.formulations.duals import add_compact_dual
from kdrra_opt.formulations.formulation import Formulation, Risk
from kdrra_opt.formulations.hinge import add_surrogate_loss


def add_envelope_bound(block: Any, risk: Risk) -> None:
    """``bound = p'K a + radius * |R a|`` with ``K a >= loss``, in the variables ``w = R a``.

    That is the compact dual without its offset; ``a`` itself is not determined when K is singular.
    Departure: the printed constraints leave the action out, so here the envelope covers the hinge.
    """
    add_surrogate_loss(block, risk)
    add_compact_dual(block, risk.ball, block.loss, offset=False)


ENVELOPE = Formulation(add_envelope_bound)
