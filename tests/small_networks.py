"""Networks and regions small enough to enumerate."""

from itertools import pairwise

import numpy as np

from kdrra_opt.classifiers.network import Networks
from kdrra_opt.core.actions import Box


def random_network(seed, widths=(2, 4, 1)):
    """One network whose score is 0 at the median of the unit box."""
    rng = np.random.default_rng(seed)
    weights = tuple(2 * rng.normal(size=(1, units, inputs)) for inputs, units in pairwise(widths))
    biases = [-layer.sum(axis=2) * rng.uniform(0.2, 0.8, layer.shape[1]) for layer in weights]
    middle = np.median(Networks(weights, tuple(biases)).scores(rng.random((200, widths[0]))))
    biases[-1][0, min(1, widths[-1] - 1)] -= middle
    return Networks(weights, tuple(biases))


def rejected_region(network, **options):
    """The unit box, for the worst-off of some random applicants."""
    size = network.widths[0]
    points = np.random.default_rng(0).random((30, size))
    return Box(np.zeros(size), np.ones(size), **options).region(points[network.scores(points)[0].argmin()], 0)


def curved_rows(count=200, seed=0):
    """Points of the unit square, desired mostly outside a circle around the origin."""
    rng = np.random.default_rng(seed)
    points = rng.random((count, 2))
    return points, (np.hypot(*points.T) + 0.05 * rng.normal(size=count) > 0.8).astype(int)


def square_grid(count=101):
    return np.stack(np.meshgrid(*[np.linspace(0, 1, count)] * 2), axis=-1).reshape(-1, 2)
