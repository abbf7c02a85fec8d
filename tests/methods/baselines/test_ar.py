import itertools

import numpy as np
import pytest

from kdrra_opt.core.actions import Box


@pytest.mark.parametrize("objective", ["log-percentile", "max-percentile", "cost"])
@pytest.mark.parametrize("seed", range(4))
def test_the_optimum_equals_enumeration_of_the_grid(advise, linear, objective, seed):
    rng = np.random.default_rng(seed)
    rows = np.vstack([rng.binomial(10, [0.3, 0.5, 0.6], (60, 3)), np.tile(np.arange(11), (3, 1)).T]).astype(
        float
    )
    weights, point = rng.uniform(0.5, 1.5, 3) * [1, -1, 1], np.array([2.0, 7.0, 4.0])
    nominal = np.append(weights, -weights @ point - rng.uniform(3, 8))
    instance = linear(nominal, Box([0] * 3, [10] * 3), point, reference=rows)
    [result] = advise(instance, "ar", objective=objective, step=0.1)

    def price(x):
        before, after = ((rows <= at).mean(axis=0).clip(1e-6, 1 - 1e-6) for at in (point, x))
        return {
            "log-percentile": np.abs(np.log((1 - after) / (1 - before))).sum(),
            "max-percentile": np.abs(after - before).max(),
            "cost": np.abs(x - point).sum(),
        }[objective]

    grid = np.array(list(itertools.product(range(11), repeat=3)))
    assert result.status == "feasible"
    assert result.x == pytest.approx(result.x.round())
    assert price(result.x.round()) == pytest.approx(min(map(price, grid[grid @ weights + nominal[-1] > 0])))


def test_a_binary_feature_flips_whole_and_outliers_do_not_widen_the_grid(advise, linear):
    rows = np.column_stack([np.append(np.linspace(0, 1, 299), 100), np.arange(300) == 0])
    box = Box([0, 0], [100, 1])
    [flipped] = advise(linear([0.0, 1.0, -0.1], box, [0, 0], reference=rows), "ar")
    [beyond] = advise(linear([1.0, 0.0, -2.0], box, [0, 0], reference=rows), "ar")
    assert flipped.x.tolist() == [0, 1]
    assert (beyond.status, "grid" in beyond.message) == ("infeasible", True)
