import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

from kdrra_opt.core.actions import Box
from kdrra_opt.instances.generated import random_instance


def test_the_optimum_that_calculus_gives(advise, linear):
    # The worst score is 1.9 x - 1.1, and the loss's slope equals the cost's where that is ln 18.
    [result] = advise(linear([2.0, 1.0, -1.0], Box([-99, -99], [99, 99]), [0, 0]), "roar")
    assert (result.status, result.bound) == ("feasible", None)
    assert result.x == pytest.approx([(np.log(18) + 1.1) / 1.9, 0], abs=1e-3)


def test_the_hard_form_equals_a_program_over_every_corner_of_the_box(advise, linear):
    nominal, point = np.array([2.0, -1.5, 0.7, -2.0]), np.array([-0.5, 0.4, -0.2])
    [result] = advise(linear(nominal, Box([-1] * 3, [1] * 3), point), "roar", form="hard", radius=0.3)
    corners = nominal + 0.3 * np.array(list(itertools.product([-1, 1], repeat=4)))
    moves, room = np.hstack([corners[:, :-1], -corners[:, :-1]]), np.append(1 - point, 1 + point)
    best = linprog(np.ones(6), -moves, corners @ np.append(point, 1), bounds=[(0, most) for most in room])
    assert result.status == "optimal"
    assert result.cost == pytest.approx(best.fun, abs=1e-5)


@pytest.mark.parametrize(("shape", "order"), [("box", 1), ("ball", 2)])
@pytest.mark.parametrize("tradeoff", [1.0, 0.1, 0.001])
def test_no_point_of_a_fine_grid_has_a_lower_objective(advise, shape, order, tradeoff):
    instance = random_instance(5, features=2, points=1)
    [result] = advise(instance, "roar", set=shape, radius=0.2, tradeoff=tradeoff)
    grid = np.vstack([result.x, np.mgrid[0:1:301j, 0:1:301j].reshape(2, -1).T])
    lifted = np.column_stack([grid, np.ones(len(grid))])
    worst = lifted @ instance.nominal - 0.2 * np.linalg.norm(lifted, order, axis=1)
    objective = np.logaddexp(0, -worst) + tradeoff * np.abs(grid - instance.points[0]).sum(axis=1)
    assert objective[0] <= objective[1:][lifted[1:] @ instance.nominal > 0].min() + 1e-5


def test_a_heavy_tradeoff_still_gives_accepted_advice(advise, linear):
    [result] = advise(linear([1.0, -0.5], Box([0], [1]), [0]), "roar", tradeoff=100)
    assert result.x == pytest.approx(np.array([0.5]), abs=1e-4)
