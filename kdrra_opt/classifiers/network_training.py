"""Train many copies of an ``MLPClassifier`` at once.

Small networks spend nearly all of scikit-learn's time in Python. Here one array operation takes a step of
the same algorithm for a whole stack: the same start, loss, update and stopping rule, in single
precision. Every network has its own start and its own order of rows, so the networks are independent.
"""

import warnings
from collections.abc import Iterable, Iterator
from itertools import groupby, islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from kdrra_opt.classifiers.network import ACTIVATIONS, Networks
from kdrra_opt.core.validation import Floats, Ints

Singles = NDArray[np.float32]
Rows = tuple[Floats, Ints]

_UNITS_AT_ONCE = 200_000  # networks × units × rows in one step: about what the processor's cache holds
_CELLS_AT_ONCE = 20_000_000  # training data in memory
_AUTO_BATCH = 200
_NO_UNDERFLOW = 1e-15  # added to gradients: a dead unit's would decay to subnormal numbers, which are slow


def train_networks(
    template: MLPClassifier,
    datasets: Iterable[Rows],
    seed: Any = 0,
    *,
    start: Networks | None = None,
    classes: int = 2,
    desired: int = 1,
) -> Networks:
    """One network for each ``(rows, labels)``, with the template's settings. Labels count from 0.

    Training begins at random weights, or at the one network of ``start``. Neighbouring data sets of equal
    length are trained together, and ``datasets`` is read lazily.
    """
    rng = np.random.default_rng(seed)
    hidden = [int(width) for width in np.atleast_1d(template.hidden_layer_sizes)]
    stacks = []
    for group in _groups(datasets, template, sum(hidden)):
        widths = [group[0][0].shape[1], *hidden, 1 if classes == 2 else classes]
        if start is None:
            first = _random_networks(len(group), widths, template.activation, desired, rng)
        else:
            first = start[np.zeros(len(group), int)]
        plain_sgd = template.solver == "sgd" and template.learning_rate == "constant"
        if (template.solver == "adam" or plain_sgd) and not template.early_stopping:
            stacks.append(_train_together(template, first, group, rng))
        else:
            stacks += [_train_alone(template, first[i], rows, rng) for i, rows in enumerate(group)]
    return Networks.joined(stacks)


def as_classifier(network: Networks, template: MLPClassifier) -> MLPClassifier:
    """A fitted copy of ``template`` with the weights of the stack's first network. Classes count from 0."""
    classes = np.arange(max(2, network.widths[-1]))
    # Only fitting sets up a classifier's private state, so take one step and replace its result.
    classifier = clone(template).set_params(solver="adam", early_stopping=False, batch_size="auto")
    classifier.partial_fit(np.zeros((len(classes), network.widths[0])), classes, classes=classes)
    classifier.coefs_ = [layer[0].T.copy() for layer in network.weights]
    classifier.intercepts_ = [layer[0].copy() for layer in network.biases]
    return classifier.set_params(**template.get_params())


def batch_size(template: MLPClassifier, rows: int) -> int:
    if template.solver == "lbfgs":
        return rows
    return min(rows, _AUTO_BATCH if template.batch_size == "auto" else template.batch_size)


def _groups(datasets: Iterable[Rows], template: MLPClassifier, units: int) -> Iterator[list[Rows]]:
    for (rows, features), alike in groupby(datasets, key=lambda dataset: dataset[0].shape):
        by_cache = _UNITS_AT_ONCE // ((units + features) * batch_size(template, rows))
        size = max(1, min(by_cache, _CELLS_AT_ONCE // (rows * features)))
        while group := list(islice(alike, size)):
            yield group


def _random_networks(
    count: int, widths: list[int], activation: str, desired: int, rng: np.random.Generator
) -> Networks:
    """Glorot's uniform start, which scikit-learn also gives the biases."""
    gain = 2 if activation == "logistic" else 6
    layers = [
        np.sqrt(gain / (inputs + units)) * rng.uniform(-1, 1, (count, units, inputs + 1))
        for inputs, units in pairwise(widths)
    ]
    return _unpacked(layers, activation, desired)


def _unpacked(layers: list[Any], activation: str, desired: int) -> Networks:
    weights = tuple(layer[..., :-1].astype(float, order="C") for layer in layers)
    return Networks(weights, tuple(layer[..., -1].astype(float) for layer in layers), activation, desired)


def _train_alone(template: MLPClassifier, first: Networks, data: Rows, rng: np.random.Generator) -> Networks:
    """L-BFGS, falling learning rates and validation splits are left to scikit-learn."""
    classifier = as_classifier(first, template)
    classifier.set_params(warm_start=True, verbose=False, random_state=int(rng.integers(2**31)))
    classifier.best_loss_, classifier.best_validation_score_ = np.inf, -np.inf
    classifier.validation_scores_ = []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return Networks.from_classifiers([classifier.fit(*data)], first.desired)


def _train_together(
    template: MLPClassifier, first: Networks, group: list[Rows], rng: np.random.Generator
) -> Networks:
    count, (rows, features), outputs = len(group), group[0][0].shape, first.widths[-1]
    codes = np.eye(max(2, outputs))[:, -outputs:]
    # A row holds its features, a 1 for the bias, and its target, so that one gather fetches a batch.
    table = np.ones((count, rows, features + 1 + outputs), np.float32)
    for part, (points, labels) in zip(table, group, strict=True):
        part[:, :features], part[:, features + 1 :] = points, codes[labels]
    table = table.reshape(count * rows, -1)
    order = np.arange(count * rows).reshape(count, rows)
    stack, size = _Stack(first, template), batch_size(template, rows)
    trained, running = stack.parameters.copy(), np.arange(count)
    best, stalled = np.full(count, np.inf), np.zeros(count, int)
    for _ in range(template.max_iter):
        if template.shuffle and size < rows:
            rng.permuted(order, axis=1, out=order)
        batches = (table.take(order[:, at : at + size], axis=0).mT for at in range(0, rows, size))
        loss = sum(stack.step(batch[:, : features + 1], batch[:, features + 1 :]) for batch in batches) / rows
        stalled, best = np.where(loss > best - template.tol, stalled + 1, 0), np.minimum(best, loss)
        trained[running] = stack.parameters
        going = stalled <= template.n_iter_no_change
        if not going.any():
            break
        if not going.all():
            running, order, best, stalled = running[going], order[going], best[going], stalled[going]
            stack.keep(going)
    return _unpacked(stack.layers_of(trained), first.activation, first.desired)


class _Stack:
    """Networks in training: a row of parameters each, with every bias as a last column of its weights."""

    def __init__(self, first: Networks, template: MLPClassifier) -> None:
        layers = [np.dstack(pair) for pair in zip(first.weights, first.biases, strict=True)]
        self.template, self.activation = template, ACTIVATIONS[first.activation]
        self.shapes = [layer.shape[1:] for layer in layers]
        self.parameters = np.hstack([layer.reshape(len(first), -1) for layer in layers]).astype(np.float32)
        self.mean, self.square = np.zeros_like(self.parameters), np.zeros_like(self.parameters)
        self.decay = np.full_like(self.parameters[:1], template.alpha)
        for layer in self.layers_of(self.decay):
            layer[..., -1] = 0
        self.steps = 0
        self.keep(slice(None))

    def layers_of(self, flat: Singles) -> list[Singles]:
        parts = np.split(flat, np.cumsum([units * inputs for units, inputs in self.shapes])[:-1], axis=1)
        return [part.reshape(len(flat), *shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def keep(self, chosen: Any) -> None:
        self.parameters, self.mean, self.square = (
            part[chosen] for part in (self.parameters, self.mean, self.square)
        )
        self.gradient = np.empty_like(self.parameters)
        self.layers, self.layer_gradients = self.layers_of(self.parameters), self.layers_of(self.gradient)
        self.buffers: dict[int, list[Singles]] = {}

    def step(self, inputs: Singles, targets: Singles) -> Singles:
        """One step on (networks, columns, rows). Returns each network's loss, summed over the rows."""
        count, _, rows = inputs.shape
        if rows not in self.buffers:
            self.buffers[rows] = [np.ones((count, width, rows), np.float32) for _, width in self.shapes[1:]]
        values = [inputs, *self.buffers[rows]]
        for layer, (before, after) in zip(self.layers, pairwise(values), strict=False):
            self.activation.apply(np.matmul(layer, before, out=after[:, :-1]))
        loss, error = _cross_entropy(self.layers[-1] @ values[-1], targets)
        for depth in reversed(range(len(self.layers))):
            np.matmul(error, values[depth].mT, out=self.layer_gradients[depth])
            if depth:
                back = self.layers[depth][..., :-1].mT
                error = back * error if back.shape[2] == 1 else back @ error
                error *= self.activation.slope(values[depth][:, :-1])
        pull = self.decay * self.parameters
        loss += np.vecdot(pull, self.parameters) / 2
        update = self._adam if self.template.solver == "adam" else self._momentum
        update((self.gradient + pull) / rows + _NO_UNDERFLOW)
        return loss

    def _momentum(self, gradient: Singles) -> None:
        momentum, push = self.template.momentum, self.template.learning_rate_init * gradient
        self.mean = momentum * self.mean - push
        self.parameters += momentum * self.mean - push if self.template.nesterovs_momentum else self.mean

    def _adam(self, gradient: Singles) -> None:
        first, second = self.template.beta_1, self.template.beta_2
        self.steps += 1
        self.mean += (1 - first) * (gradient - self.mean)
        self.square += (1 - second) * (gradient * gradient - self.square)
        rate = self.template.learning_rate_init * (1 - second**self.steps) ** 0.5 / (1 - first**self.steps)
        self.parameters -= rate * self.mean / (np.sqrt(self.square) + self.template.epsilon)


def _cross_entropy(logits: Singles, targets: Singles) -> tuple[Singles, Singles]:
    """Each network's summed loss, and its derivative in the logits."""
    if logits.shape[1] == 1:
        normaliser = np.maximum(logits, 0) + np.log(1 + np.exp(-np.abs(logits)))
    else:
        top = logits.max(axis=1, keepdims=True)
        normaliser = top + np.log(np.exp(logits - top).sum(axis=1, keepdims=True))
    loss = normaliser.sum(axis=(1, 2)) - np.vecdot(logits, targets).sum(axis=1)
    return loss, np.exp(logits - normaliser) - targets
