"""Interval arithmetic through networks."""

import numpy as np

from kdrra_opt.classifiers.network import ACTIVATIONS, Networks
from kdrra_opt.core.validation import Floats

Interval = tuple[Floats, Floats]


def unit_ranges(networks: Networks, lower: Floats, upper: Floats, slack: float = 0.0) -> list[Interval]:
    """Bounds on each layer's values before activation, as (networks, units).

    They hold for all inputs from ``lower`` to ``upper``, with every parameter off by up to ``slack``.
    """
    ranges = []
    ends = np.array([lower, upper])[:, None]
    for weights, biases in zip(networks.weights, networks.biases, strict=True):
        corners = np.concatenate([(weights + off) * ends[:, :, None] for off in (-slack, slack)])
        least = corners.min(axis=0).sum(axis=2) + biases - slack
        greatest = corners.max(axis=0).sum(axis=2) + biases + slack
        ranges.append((least, greatest))
        ends = ACTIVATIONS[networks.activation].apply(np.array([least, greatest]))
    return ranges


def score_range(networks: Networks, lower: Floats, upper: Floats, slack: float = 0.0) -> Interval:
    """Bounds on each network's score, under the conditions of :func:`unit_ranges`."""
    least, greatest = unit_ranges(networks, lower, upper, slack)[-1]
    plus, minus = networks.contrasts.clip(min=0).T, networks.contrasts.clip(max=0).T
    return (least @ plus + greatest @ minus).min(axis=1), (greatest @ plus + least @ minus).min(axis=1)
