from itertools import product

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier
from small_networks import curved_rows, random_network

from kdrra_opt.certificates.wilks import Wilks
from kdrra_opt.classifiers.network import Networks
from kdrra_opt.classifiers.network_bounds import score_range
from kdrra_opt.methods.nonlinear.weight_box import SampledBox, survives_box, update_size, worst_score


def corners(network, slack):
    signs = np.array(list(product((-1, 1), repeat=network.parameters.shape[1])))
    return network.with_parameters(network.parameters + slack * signs)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("widths", [(2, 2, 1), (1, 2, 2, 1), (1, 2, 3)])
def test_rf_is_the_least_score_over_the_corners(seed, widths):
    network, point = random_network(seed, widths), np.array([0.7, -0.4])[: widths[0]]
    assert worst_score(network, point, 0) == pytest.approx(network.scores(point)[0])
    least, exact = corners(network, 0.05).scores(point).min(), worst_score(network, point, 0.05)
    assert score_range(network, point, point, 0.05)[0][0] <= exact + 1e-7
    assert exact == pytest.approx(least, abs=1e-6)
    assert survives_box(network, point, 0.05) == (least > 0)


def test_intervals_hold_every_score_in_the_box():
    network = random_network(1, (3, 5, 4, 3))
    scores = network.scores(np.random.default_rng(0).uniform(-0.2, 0.1, (2000, 3)))
    least, greatest = score_range(network, np.full(3, -0.2), np.full(3, 0.1))
    assert least <= scores.min() < scores.max() <= greatest


def test_apds_passes_whatever_rf_passes_and_more():
    network = random_network(0)
    box, points = SampledBox(network), np.random.default_rng(0).random((200, 2))
    exact, sampled = (
        np.array([test(x, 0.02) for x in points])
        for test in (lambda *a: survives_box(network, *a), box.passes)
    )
    assert (sampled >= exact).all()
    assert 0 < exact.sum() < sampled.sum() < 200


def test_the_largest_box_of_a_constant_is_that_constant():
    box = SampledBox(Networks.from_linear(np.array([[1.0, 0.3]])), Wilks(), 0)
    assert box.largest_slack(np.zeros(1)) == pytest.approx(0.3, abs=0.002)
    assert box.largest_slack(-np.ones(1)) == 0


def test_one_adam_step_moves_a_parameter_by_the_learning_rate():
    template = MLPClassifier(4, learning_rate_init=0.03)
    assert update_size(random_network(0), template, [curved_rows(50)]) == pytest.approx(0.03, rel=1e-3)
