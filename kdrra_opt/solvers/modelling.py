"""Pyomo building blocks that the back ends render natively, and that stay ordinary Pyomo elsewhere."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import LinearExpression, MonomialTermExpression

from kdrra_opt.core.errors import InputError

INDICATORS = "indicator_binaries"


def dot(coefficients: Any, variables: Any, constant: Any = 0.0) -> Any:
    """``coefficients @ variables + constant``, for an indexed ``Var`` or a list of variables."""
    members = variables.values() if isinstance(variables, pyo.Var) else variables
    pairs = zip(np.asarray(coefficients, dtype=float).tolist(), members, strict=True)
    return LinearExpression([float(constant), *(MonomialTermExpression(pair) for pair in pairs if pair[0])])


def second_order_cone(members: Iterable[Any], axis: Any) -> Any:
    """The constraint ``norm(members) <= axis`` on variables. The axis needs a lower bound of 0 or more."""
    if axis.lb is None or axis.lb < 0:
        raise InputError(f"the axis {axis.name} of a cone needs a lower bound of at least 0")
    return pyo.Constraint(expr=pyo.quicksum(member**2 for member in members) <= axis**2)


def mark_indicator(row: Any, binary: Any) -> None:
    """Send the big-M inequality ``row`` as a native indicator, which binds only while ``binary`` is 0.

    Its big-M must still be valid: relaxations, exported files and the recheck read the row as written.
    """
    block = row.parent_block()
    if block.component(INDICATORS) is None:
        block.add_component(INDICATORS, pyo.Suffix(direction=pyo.Suffix.LOCAL, datatype=None))
    block.component(INDICATORS)[row] = binary
