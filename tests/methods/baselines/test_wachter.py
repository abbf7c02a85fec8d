import numpy as np
import pytest

from kdrra_opt.core.actions import Box
from kdrra_opt.instances.generated import random_instance


def test_it_stops_at_the_first_accepted_iterate(advise, linear):
    # Adam moves every feature alike by at most 0.01, so the score gains at most 0.03 a step.
    instance = linear([2.0, 1.0, -11.0], Box([0, 10], [1, 11]), [0, 10])
    found = {
        steps: advise(instance, "wachter", tradeoff=0, steps=steps, restarts=0)[0] for steps in range(33, 41)
    }
    first = min(steps for steps, result in found.items() if result.status.found)
    assert first > 34
    assert found[first - 1].status == "no-solution"
    assert found[first].x == pytest.approx(found[40].x)
    assert 0 < found[first].x @ [2, 1] - 11 < 0.03
    assert found[first].x[0] == pytest.approx(found[first].x[1] - 10)


def test_it_is_valid_and_never_cheaper_than_the_linear_program(advise):
    instance = random_instance(2, points=15)
    for result, best in zip(advise(instance, "wachter"), advise(instance, "margin", margin=0), strict=True):
        assert result.status == "feasible"
        assert result.x @ instance.nominal[:-1] + instance.nominal[-1] > 0
        assert result.cost >= best.cost - 1e-9


def test_restarts_lower_a_tradeoff_that_holds_the_point_back(advise, linear):
    instance = linear([1.0, -0.8], Box([0], [1]), [0])
    assert advise(instance, "wachter", tradeoff=3, restarts=0)[0].status == "no-solution"
    assert advise(instance, "wachter", tradeoff=3)[0].x == pytest.approx(np.array([0.8]), abs=0.011)
