"""A fitted model, with the means to train copies of it on other rows.

Only the last step of a pipeline is retrained. The steps before it stay as they were fitted.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from sklearn.neural_network import MLPClassifier

from kdrra_opt.classifiers.network import Networks
from kdrra_opt.classifiers.network_training import Rows, batch_size, train_networks
from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Floats
from kdrra_opt.methods.nonlinear.requirement import Encode, Stack, encoded

MAX_ROWS = 4_000  # for one copy. Copies of a larger table see samples of it, and so vary more, not less.


class Learner(Protocol):
    """Labels count the model's classes from 0, and ``desired`` is one of them."""

    @property
    def desired(self) -> int: ...

    @property
    def encode(self) -> Encode:
        """From actions to what ``current`` and its copies score."""

    @property
    def current(self) -> Stack: ...

    def refit(self, datasets: Iterable[Rows], seed: Any) -> Stack:
        """One copy for each ``(points, labels)``."""


@dataclass(frozen=True, eq=False)
class Affine:
    """Preprocessing that networks can absorb into their first layer."""

    matrix: Floats
    offset: Floats

    def __call__(self, points: Floats) -> Floats:
        return points @ self.matrix + self.offset


def absorbing(networks: Networks, prepare: Encode) -> Networks:
    return networks.after(prepare.matrix, prepare.offset) if isinstance(prepare, Affine) else networks


@dataclass(frozen=True, eq=False)
class NetworkLearner:
    """``network`` takes ``prepare(points)`` and was trained with the settings of ``template``.

    It accepts a point whose score is above ``bar``, which needs two classes unless it is 0. ``warm`` copies
    start from its weights, and others from scratch.
    """

    network: Networks
    template: MLPClassifier
    prepare: Encode = None
    bar: float = 0.0
    warm: bool = False

    @property
    def desired(self) -> int:
        return self.network.desired

    @property
    def encode(self) -> Encode:
        return None if isinstance(self.prepare, Affine) else self.prepare

    @property
    def current(self) -> Networks:
        return self._deciding(self.network)

    def refit(self, datasets: Iterable[Rows], seed: Any) -> Networks:
        prepared = ((encoded(self.prepare, points), labels) for points, labels in datasets)
        start, classes = self.network if self.warm else None, max(2, self.network.widths[-1])
        copies = train_networks(
            self.template, prepared, seed, start=start, classes=classes, desired=self.desired
        )
        if not np.isfinite(copies.parameters).all():
            raise InputError("retraining the network diverged: scale its inputs, or lower its learning rate")
        return self._deciding(copies)

    def fine_tuning(self, steps: int, rate: float, rows: int) -> "NetworkLearner":
        """Copies take ``steps`` gradient steps on all of ``rows`` rows, with the model's own weight decay."""
        rows = min(rows, MAX_ROWS)
        decay = self.template.alpha * rows / batch_size(self.template, rows)  # alpha is shared by a batch
        descent = MLPClassifier(
            self.template.hidden_layer_sizes,
            self.template.activation,
            solver="sgd",
            alpha=decay,
            batch_size=2 * MAX_ROWS,
            learning_rate_init=rate,
            momentum=0.0,
            max_iter=steps,
            n_iter_no_change=steps,
        )
        return replace(self, template=descent, warm=True)

    def _deciding(self, networks: Networks) -> Networks:
        last = networks.biases[-1] - self.bar * networks.contrasts[0]
        return absorbing(replace(networks, biases=(*networks.biases[:-1], last)), self.prepare)
