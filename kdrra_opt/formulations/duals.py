"""Interchangeable duals of (8): ``block.bound`` can fall to the worst-case mean of a loss, and no lower.

Throughout, R'R = K is the Gram matrix and p the centre. ``loss[i]`` is a number or an expression.
"""

from typing import Any

import pyomo.environ as pyo

from kdrra_opt.kernels.ball import MMDBall
from kdrra_opt.solvers.modelling import dot, second_order_cone


def add_dual(block: Any, ball: MMDBall, loss: Any, form: str = "compact") -> None:
    """Add the dual that ``Settings.dual`` names."""
    (add_compact_dual if form == "compact" else add_paper_dual)(block, ball, loss)


def add_compact_dual(block: Any, ball: MMDBall, loss: Any, *, offset: bool = True) -> None:
    """``bound = offset + (R p)'w + radius * norm``, with ``offset + R'w >= loss`` and ``|w| <= norm``."""
    if not ball.radius:
        return _add_mean(block, ball, loss)
    R = ball.gram_factor
    block.offset = pyo.Var() if offset else 0.0
    block.w = pyo.Var(range(len(R)))
    block.norm = pyo.Var(within=pyo.NonNegativeReals)
    block.cone = second_order_cone(block.w.values(), block.norm)
    block.covers = pyo.Constraint(
        range(R.shape[1]), rule=lambda b, i: dot(R[:, i], b.w) + b.offset - loss[i] >= 0
    )
    block.bound = pyo.Expression(expr=dot(R @ ball.center, block.w) + block.offset + ball.radius * block.norm)


def add_paper_dual(block: Any, ball: MMDBall, loss: Any, *, reduced: bool = True) -> None:
    """The paper's (10), or (9) with its slacks rho. With k = K p and q = (p'K p - radius^2) / 2::

        bound = -(q + 1/2) a1 - (q - 1/2) a2 - lam
        k a1 + k a2 + lam + R'w + rho = -loss,   rho >= 0,   |(w, a1)| <= a2

    Departure: the paper squares the cone and leaves a2 free, which makes the bound unbounded below.
    """
    if not ball.radius:
        return _add_mean(block, ball, loss)
    R, k = ball.gram_factor, ball.gram @ ball.center
    q = (ball.center @ k - ball.radius**2) / 2
    block.w, block.a1, block.lam = pyo.Var(range(len(R))), pyo.Var(), pyo.Var()
    block.a2 = pyo.Var(within=pyo.NonNegativeReals)
    block.cone = second_order_cone([*block.w.values(), block.a1], block.a2)
    scalars = [block.a1, block.a2, block.lam]
    if not reduced:
        block.rho = pyo.Var(range(len(k)), within=pyo.NonNegativeReals)

    @block.Constraint(range(len(k)))
    def covers(b: Any, i: int) -> Any:
        spare = dot(-R[:, i], b.w) + dot([-k[i], -k[i], -1], scalars) - loss[i]
        return spare >= 0 if reduced else spare - b.rho[i] == 0

    block.bound = pyo.Expression(expr=dot([-q - 0.5, 0.5 - q, -1], scalars))


def _add_mean(block: Any, ball: MMDBall, loss: Any) -> None:
    """At radius 0 the ball is its centre. The conic duals reach that value only in the limit."""
    block.level = pyo.Var(range(len(ball.center)))
    block.covers = pyo.Constraint(range(len(ball.center)), rule=lambda b, i: b.level[i] - loss[i] >= 0)
    block.bound = pyo.Expression(expr=dot(ball.center, block.level))
