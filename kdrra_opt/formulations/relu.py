"""A ReLU network as mixed-integer rows (Mohammadi, Karimi, Barthe and Valera, 2021).

Each unit's big-M comes from interval arithmetic, and a unit whose sign that settles needs no binary.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyomo.environ as pyo

from kdrra_opt.classifiers.network import Networks
from kdrra_opt.classifiers.network_bounds import unit_ranges
from kdrra_opt.core.errors import UnsupportedModelError
from kdrra_opt.core.region import Region
from kdrra_opt.core.validation import Floats
from kdrra_opt.formulations.action import action_model
from kdrra_opt.solvers.modelling import dot


def require_relu(networks: Networks) -> None:
    if networks.activation != "relu" and len(networks.weights) > 1:
        raise UnsupportedModelError(f"the MILP needs ReLU units, not {networks.activation}")


def counterfactual_model(networks: Networks, region: Region, margin: float) -> Any:
    """The cheapest allowed action ``model.x`` to which every network gives a score of at least ``margin``."""
    model, size = action_model(region, "counterfactual"), region.dimension
    model.network, model.accepts = pyo.Block(range(len(networks))), pyo.ConstraintList()
    for index, block in model.network.items():
        logits = _add_network(block, networks[index], model.x, region.lower[:size], region.upper[:size])
        for contrast in networks.contrasts:
            model.accepts.add(dot(contrast, logits) >= margin)
    return model


def worst_weights_model(network: Networks, point: Floats, slack: float, rival: int = 0) -> Any:
    """The least lead over one rival class at ``point``, when every parameter may be off by ``slack``."""
    model = pyo.ConcreteModel("worst weights")
    model.x = pyo.Var(range(len(point)), bounds=lambda _, j: (float(point[j]), float(point[j])))
    model.network = pyo.Block()
    logits = _add_network(model.network, network, model.x, point, point, slack)
    model.objective = pyo.Objective(expr=dot(network.contrasts[rival], logits))
    return model


def _add_network(
    block: Any, network: Networks, inputs: Any, lower: Floats, upper: Floats, slack: float = 0.0
) -> Sequence[Any]:
    """The variables that hold the logits. A ``slack`` needs inputs that keep their sign."""
    require_relu(network)
    block.units, block.switches = pyo.VarList(), pyo.VarList(within=pyo.Binary)
    block.rows = pyo.ConstraintList()
    signs, ranges = np.sign(lower), unit_ranges(network, lower, upper, slack)
    for depth, (least, greatest) in enumerate(ranges):
        outputs = []
        for weights, bias, low, high in zip(
            network.weights[depth][0],
            network.biases[depth][0],
            least[0].tolist(),
            greatest[0].tolist(),
            strict=True,
        ):
            value = _variable(block, low, high)
            below, above = (dot(weights + off * signs, inputs, bias + off) for off in (-slack, slack))
            for row in (value >= below, value <= above) if slack else (value == below,):
                block.rows.add(row)
            outputs.append(value if depth == len(ranges) - 1 else _rectified(block, value, low, high))
        inputs, signs = outputs, np.ones(len(outputs))
    return inputs


def _rectified(block: Any, value: Any, low: float, high: float) -> Any:
    if low >= 0:
        return value
    output = _variable(block, 0.0, max(high, 0.0))
    if high > 0:
        active = block.switches.add()
        for row in (output >= value, output <= high * active, output <= value - low * (1 - active)):
            block.rows.add(row)
    return output


def _variable(block: Any, low: float, high: float) -> Any:
    variable = block.units.add()
    variable.bounds = low, high
    return variable
