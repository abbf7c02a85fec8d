"""An applicant's region as Pyomo variables, rows and cost, for every formulation and baseline."""

import math
from typing import Any

import numpy as np
import pyomo.environ as pyo

from kdrra_opt.core.region import Region
from kdrra_opt.core.validation import Floats
from kdrra_opt.solvers.modelling import dot, second_order_cone

_STEP_ROUNDING = 1e-9


def action_model(region: Region, name: str = "recourse") -> Any:
    """A model that minimises ``model.cost`` over the allowed actions ``model.x`` and ``model.helper``."""
    model = pyo.ConcreteModel(name)
    bounds = dict(enumerate(zip(region.lower.tolist(), region.upper.tolist(), strict=True)))
    # A variable that no row mentions never reaches the solver, and keeps this value.
    start = region.snap(region.origin).tolist()
    for label, columns in (("x", range(region.dimension)), ("helper", range(region.dimension, len(start)))):
        model.add_component(
            label, pyo.Var(columns, bounds=lambda _, j: bounds[j], initialize=lambda _, j: start[j])
        )
    variables = _variables(model)
    _add_steps(model, region, variables)

    @model.Constraint(range(len(region.rows)))
    def rules(_: Any, i: int) -> Any:
        return float(region.row_lower[i]), dot(region.rows[i], variables), float(region.row_upper[i])

    _add_cost(model, region, variables)
    model.objective = pyo.Objective(expr=model.cost)
    return model


def score(linear_model: Floats, x: Any) -> Any:
    """The score of ``(weights, intercept)`` at the variables ``x``."""
    return dot(linear_model[:-1], x, linear_model[-1])


def action_values(model: Any) -> Floats:
    """The solved values of all the region's variables, with the solver's noise still on them."""
    return np.array([variable.value for variable in _variables(model)], dtype=float)


def _variables(model: Any) -> list[Any]:
    return [*model.x.values(), *model.helper.values()]


def _add_steps(model: Any, region: Region, variables: list[Any]) -> None:
    stepped = np.flatnonzero(region.step).tolist()
    step, anchor = region.step.tolist(), region.anchor.tolist()

    def counts(_: Any, j: int) -> tuple[int, int]:
        least, most = ((side[j] - anchor[j]) / step[j] for side in (region.lower, region.upper))
        return math.ceil(least - _STEP_ROUNDING), math.floor(most + _STEP_ROUNDING)

    model.steps = pyo.Var(stepped, within=pyo.Integers, bounds=counts)
    model.on_step = pyo.Constraint(
        stepped, rule=lambda m, j: variables[j] == anchor[j] + step[j] * m.steps[j]
    )


def _add_cost(model: Any, region: Region, variables: list[Any]) -> None:
    priced = np.flatnonzero(np.maximum(region.up, region.down)).tolist()
    origin, up, down = region.origin.tolist(), region.up.tolist(), region.down.tolist()
    model.move = pyo.Var(priced, within=pyo.NonNegativeReals)
    model.rise = pyo.Constraint(priced, rule=lambda m, j: m.move[j] >= up[j] * (variables[j] - origin[j]))
    model.fall = pyo.Constraint(priced, rule=lambda m, j: m.move[j] >= down[j] * (origin[j] - variables[j]))
    if region.euclidean and priced:
        model.length = pyo.Var(within=pyo.NonNegativeReals)
        model.length_cone = second_order_cone(model.move.values(), model.length)
        model.cost = pyo.Expression(expr=model.length)
    else:
        model.cost = pyo.Expression(expr=pyo.quicksum(model.move.values()))
