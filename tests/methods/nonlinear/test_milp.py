from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog
from small_networks import random_network, rejected_region, square_grid

from kdrra_opt.classifiers.network import Networks
from kdrra_opt.core.errors import UnsupportedModelError
from kdrra_opt.core.settings import Settings
from kdrra_opt.methods.nonlinear.ladder import climb
from kdrra_opt.methods.nonlinear.milp import MilpLadder, nearest_counterfactual


def cost_by_enumeration(network, origin, margin):
    """The best of one linear program for each pattern of active units, in x and its moves."""
    size, best = len(origin), np.inf
    for pattern in product((0, 1), repeat=sum(network.widths[1:-1])):
        affine, rows, states = np.eye(size, size + 1), [], iter(pattern)
        for depth, (weights, biases) in enumerate(zip(network.weights, network.biases, strict=True)):
            affine = weights[0] @ affine + np.outer(biases[0], np.eye(size + 1)[-1])
            if depth < len(network.weights) - 1:
                active = np.array([next(states) for _ in affine])[:, None]
                rows.append((2 * active - 1) * affine)
                affine = active * affine
        rows = np.vstack([*rows, network.contrasts @ affine - margin * np.eye(size + 1)[-1]])
        eye = np.eye(size)
        left = np.block([[-rows[:, :-1], np.zeros((len(rows), size))], [eye, -eye], [-eye, -eye]])
        solved = linprog(np.repeat([0, 1], size), left, np.r_[rows[:, -1], origin, -origin], bounds=(0, 1))
        best = min(best, solved.fun if solved.success else np.inf)
    return best


@pytest.mark.parametrize("widths", [(3, 5, 1), (2, 3, 2, 1), (2, 4, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_milp_equals_enumeration_of_activation_patterns(seed, widths):
    network = random_network(seed, widths)
    region = rejected_region(network)
    result = nearest_counterfactual(network, region, 0.01)
    assert result.status == "optimal"
    assert result.cost == pytest.approx(cost_by_enumeration(network, region.origin, 0.01), abs=1e-5)
    assert network.scores(result.x) == pytest.approx(0.01, abs=1e-5)


def test_several_networks_and_a_euclidean_cost_match_a_grid():
    networks = Networks.joined([random_network(0), random_network(3)])
    region, grid = rejected_region(networks, cost="l2"), square_grid(301)
    best = np.linalg.norm(grid[networks.scores(grid).min(axis=0) >= 0.01] - region.origin, axis=1).min()
    assert nearest_counterfactual(networks, region, settings=Settings(solver="scip")).cost == pytest.approx(
        best, abs=0.01
    )


def test_impossible_margins_and_smooth_units_are_named():
    network = random_network(0)
    assert nearest_counterfactual(network, rejected_region(network), 1e3).status == "infeasible"
    with pytest.raises(UnsupportedModelError, match="tanh"):
        nearest_counterfactual(Networks(network.weights, network.biases, "tanh"), rejected_region(network))


def test_the_ladder_returns_the_first_pass_and_claims_no_proof():
    network = random_network(0)
    region, ladder = rejected_region(network), MilpLadder(network, rungs=4)
    costs = [ladder(rung, [region])[0].cost for rung in range(4)]
    assert costs == sorted(costs)
    [passed] = climb(ladder, [region], lambda x: abs(network.scores(x)[0] - 0.41) < 0.1)
    assert (passed.status, passed.cost, passed.bound, passed.details) == (
        "feasible",
        costs[2],
        None,
        {"rungs": 3},
    )
    [failed] = climb(ladder, [region], lambda x: False)
    assert (failed.status, failed.x) == ("no-solution", None)
    assert network.scores(failed.details["uncertified"]) == pytest.approx(0.61)
    [blocked] = climb(ladder, [region._replace(lower=region.origin, upper=region.origin)], lambda x: True)
    assert blocked.status == "no-solution"
