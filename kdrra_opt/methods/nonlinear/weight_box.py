"""Certifiers for a box around a network's parameters, which Zhao et al. compare with."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier

from kdrra_opt.certificates.wilks import Wilks
from kdrra_opt.classifiers.network import Networks
from kdrra_opt.classifiers.network_bounds import score_range
from kdrra_opt.classifiers.network_training import Rows, train_networks
from kdrra_opt.core.validation import Floats, as_number
from kdrra_opt.formulations.relu import worst_weights_model
from kdrra_opt.solvers.run import optimize

_RESOLUTION = 1e-4
_WIDEST = 1e6


def one_epoch(network: Networks, template: MLPClassifier, updates: Iterable[Rows], seed: Any = 0) -> Networks:
    """The network after one more epoch on each of the ``updates``."""
    short, classes = clone(template).set_params(max_iter=1), max(2, network.widths[-1])
    return train_networks(short, updates, seed, start=network, classes=classes, desired=network.desired)


def update_size(network: Networks, template: MLPClassifier, updates: Iterable[Rows], seed: Any = 0) -> float:
    """The box's usual half-width: the most that one epoch on any of the ``updates`` moves a parameter."""
    return float(np.abs(one_epoch(network, template, updates, seed).parameters - network.parameters).max())


def worst_score(network: Networks, point: Floats, slack: float) -> float:
    """RF (Jiang, Leofante, Rago and Toni, 2023): the least score if each parameter may move ``slack``."""
    as_number(slack, "slack", least=0)
    if len(network.weights) == 1 or network.widths[2:] == [
        1
    ]:  # no path is counted twice, so intervals are exact
        return float(score_range(network, point, point, slack)[0][0])
    models = (worst_weights_model(network, point, slack, rival) for rival in range(len(network.contrasts)))
    bounds = [optimize(model).bound for model in models]
    return min(-np.inf if bound is None else bound for bound in bounds)


def survives_box(network: Networks, point: Floats, slack: float) -> bool:
    """Whether every network in the box accepts ``point``. A solver runs only if intervals leave it open."""
    return bool(score_range(network, point, point, slack)[0][0] > 0 or worst_score(network, point, slack) > 0)


class SampledBox:
    """APΔS (Marzari, Leofante, Cicalese and Farinelli, 2024): Wilks' test on uniform draws from the box.

    The claim is about that uniform law, not about retraining. The noise is drawn once and scaled to each box.
    """

    def __init__(self, network: Networks, wilks: Wilks | None = None, seed: Any = 0) -> None:
        self._network, self.wilks = network, wilks or Wilks()
        shape = self.wilks.draws, network.parameters.shape[1]
        self._noise = network.with_parameters(np.random.default_rng(seed).uniform(-1, 1, shape))

    def passes(self, point: Floats, slack: float) -> bool:
        network, noise = self._network, self._noise
        weights = tuple(own + slack * off for own, off in zip(network.weights, noise.weights, strict=True))
        biases = tuple(own + slack * off for own, off in zip(network.biases, noise.biases, strict=True))
        return self.wilks.passes(Networks(weights, biases, network.activation, network.desired).scores(point))

    def largest_slack(self, point: Floats) -> float:
        """The widest box that ``point`` passes, by doubling and then bisection."""
        passed, failed = 0.0, _RESOLUTION
        while failed < _WIDEST and self.passes(point, failed):
            passed, failed = failed, 2 * failed
        while failed - passed > _RESOLUTION:
            middle = (passed + failed) / 2
            passed, failed = (middle, failed) if self.passes(point, middle) else (passed, middle)
        return passed
