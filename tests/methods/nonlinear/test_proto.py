import numpy as np
import pytest
from small_networks import random_network, rejected_region, square_grid

from kdrra_opt.classifiers.encoding import Encoding
from kdrra_opt.classifiers.network import Networks
from kdrra_opt.core.actions import Box
from kdrra_opt.methods.nonlinear.proto import Proto
from kdrra_opt.rules import RuleSet


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("widths", [(2, 1), (2, 4, 1)])
def test_proto_is_valid_and_near_the_optimum_where_that_is_the_only_local_one(seed, widths):
    network, grid = random_network(seed, widths), square_grid(201)
    region = rejected_region(network)
    [result] = Proto(network, grid[::97], pull=0.0, steps=200, rounds=8)(0, [region])
    assert np.tanh(network.scores(result.x)[0] / 2) > 0.1
    moves = np.abs(np.vstack([result.x, grid[np.tanh(network.scores(grid)[0] / 2) > 0.1]]) - region.origin)
    found, *others = (0.1 * moves + moves**2).sum(axis=1)
    assert found >= min(others) - 0.01
    assert len(widths) > 2 or found <= 1.1 * min(others)


def test_the_prototype_steers_the_change():
    network, rows = Networks.from_linear(np.array([[5.0, 5.0, -4.0]])), np.array([[0.0, 1.0]])
    [result] = Proto(network, rows, steps=100, rounds=2)(0, [Box([0, 0], [1, 1]).region(np.zeros(2), 0)])
    assert result.x == pytest.approx([0, 0.85], abs=0.05)


def test_categories_and_whole_numbers_stay_whole_and_failure_is_no_point():
    encoding = Encoding.of_matrix({"count": None, "kind": ["a", "b", "c"]})
    rows = np.array([[count, *level] for count in range(4) for level in np.eye(3)])
    network = Networks.from_linear(np.array([[1.0, 0, 0, 3, -4.5]]))
    regions = [
        RuleSet({"features": {"kind": {"frozen": frozen}}}, encoding, encoding.values(rows)).region(
            rows[0], 0
        )
        for frozen in (False, True)
    ]
    free, stuck = Proto(network, rows, [[1, 2, 3]], steps=200, rounds=4)(0, regions)
    assert free.x.tolist() == [2, 0, 0, 1]
    assert (stuck.status, stuck.x) == ("no-solution", None)
