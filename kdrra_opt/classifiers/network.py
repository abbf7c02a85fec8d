"""Feed-forward networks of one shape, stacked so that a few array operations score them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.neural_network import MLPClassifier

from kdrra_opt.core.validation import Floats

_UNITS_AT_ONCE = 250_000  # networks × units × points in one pass: about what the processor's cache holds


class Activation(NamedTuple):
    """``apply`` works in place, and ``slope`` is the derivative as a function of the output."""

    apply: Callable[[Any], Any]
    slope: Callable[[Any], Any]


ACTIVATIONS = {
    "relu": Activation(lambda z: np.maximum(z, 0, out=z), lambda h: h > 0),
    "tanh": Activation(lambda z: np.tanh(z, out=z), lambda h: 1 - h * h),
    "logistic": Activation(lambda z: expit(z, out=z), lambda h: h * (1 - h)),
    "identity": Activation(lambda z: z, np.ones_like),
}


@dataclass(frozen=True, eq=False)
class Networks:
    """Each layer has ``weights`` (networks, units, inputs) and ``biases`` (networks, units).

    The last layer gives one logit for two classes, else one for each class. A network's score is the logit
    of class number ``desired`` minus the largest other, so it accepts a point when its score is above 0.
    """

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    activation: str = "relu"
    desired: int = 1

    @classmethod
    def from_classifiers(cls, classifiers: Sequence[MLPClassifier], desired: int = 1) -> "Networks":
        weights = zip(*([w.T for w in each.coefs_] for each in classifiers), strict=True)
        biases = zip(*(each.intercepts_ for each in classifiers), strict=True)
        return cls(
            tuple(np.array(layer, float, order="C") for layer in weights),
            tuple(np.array(layer, float) for layer in biases),
            classifiers[0].activation,
            desired,
        )

    @classmethod
    def from_linear(cls, models: Floats, rivals: int = 1) -> "Networks":
        """Rows of weights and intercept, as an instance has them, as networks without a hidden layer."""
        rows = models.reshape(len(models), rivals, -1)
        if rivals > 1:
            rows = np.concatenate([np.zeros_like(rows[:, :1]), -rows], axis=1)
        return cls((rows[..., :-1].copy(),), (rows[..., -1].copy(),), desired=int(rivals == 1))

    @classmethod
    def joined(cls, stacks: Sequence["Networks"]) -> "Networks":
        weights = tuple(map(np.concatenate, zip(*(stack.weights for stack in stacks), strict=True)))
        biases = tuple(map(np.concatenate, zip(*(stack.biases for stack in stacks), strict=True)))
        return replace(stacks[0], weights=weights, biases=biases)

    def __len__(self) -> int:
        return len(self.weights[0])

    def __getitem__(self, chosen: Any) -> "Networks":
        """The networks at an index, a slice or an array of indices, again as a stack."""
        chosen = chosen if isinstance(chosen, slice) else np.atleast_1d(chosen)
        weights, biases = (tuple(layer[chosen] for layer in part) for part in (self.weights, self.biases))
        return replace(self, weights=weights, biases=biases)

    @property
    def widths(self) -> list[int]:
        """The number of features, then each layer's number of units."""
        return [self.weights[0].shape[2], *(layer.shape[1] for layer in self.biases)]

    @cached_property
    def contrasts(self) -> Floats:
        """One row for each rival class, which turns the logits into the desired class's lead over it."""
        identity = np.eye(self.widths[-1])
        if len(identity) == 1:
            return identity if self.desired else -identity
        return identity[self.desired] - np.delete(identity, self.desired, axis=0)

    @property
    def parameters(self) -> Floats:
        """Each network's weights, then its biases, in one row."""
        return np.hstack([part.reshape(len(self), -1) for part in self.weights + self.biases])

    def with_parameters(self, parameters: Floats) -> "Networks":
        """Networks of this shape, one for each row of ``parameters``."""
        shapes = [part.shape[1:] for part in self.weights + self.biases]
        ends = pairwise(np.cumsum([0, *map(np.prod, shapes)]))
        parts = [
            np.ascontiguousarray(parameters[:, start:end]).reshape(-1, *shape)
            for (start, end), shape in zip(ends, shapes, strict=True)
        ]
        depth = len(self.weights)
        return replace(self, weights=tuple(parts[:depth]), biases=tuple(parts[depth:]))

    def scores(self, points: Floats) -> Floats:
        """Scores as (networks, points), or as (networks,) for a single point."""
        if points.ndim == 1:
            return self._leads(self._outputs(points[None])[-1]).min(axis=1)[:, 0]
        scores = np.empty((len(self), len(points)))
        size = max(32, _UNITS_AT_ONCE // (len(self) * max(self.widths[1:])))
        for start in range(0, len(points), size):
            logits = self._outputs(points[start : start + size])[-1]
            scores[:, start : start + size] = self._leads(logits).min(axis=1)
        return scores

    def gradients(self, points: Floats) -> tuple[Floats, Floats]:
        """Scores (networks, points) and their gradients (networks, points, features)."""
        outputs = self._outputs(points)
        leads = self._leads(outputs[-1])
        slopes = self.contrasts[leads.argmin(axis=1)]
        for weights, hidden in zip(self.weights[:0:-1], outputs[-2::-1], strict=True):
            slopes = (slopes @ weights) * ACTIVATIONS[self.activation].slope(hidden).mT
        return leads.min(axis=1), slopes @ self.weights[0]

    def linearised(self, point: Floats) -> Floats:
        """Each network's tangent at ``point``, as a row of weights and intercept."""
        scores, slopes = self.gradients(point[None])
        return np.hstack([slopes[:, 0], scores - slopes @ point])

    def after(self, matrix: Floats, offset: Floats) -> "Networks":
        """These networks as functions of x, when their input is ``x @ matrix + offset``."""
        weights, biases = self.weights[0] @ matrix.T, self.biases[0] + self.weights[0] @ offset
        return replace(self, weights=(weights, *self.weights[1:]), biases=(biases, *self.biases[1:]))

    def _outputs(self, points: Floats) -> list[Floats]:
        """Every layer's output, as (networks, units, points)."""
        first = self.weights[0]
        outputs = [(first.reshape(-1, first.shape[2]) @ points.T).reshape(*first.shape[:2], len(points))]
        outputs[0] += self.biases[0][..., None]
        for weights, biases in zip(self.weights[1:], self.biases[1:], strict=True):
            outputs.append(weights @ ACTIVATIONS[self.activation].apply(outputs[-1]) + biases[..., None])
        return outputs

    def _leads(self, logits: Floats) -> Floats:
        return logits * self.contrasts if self.contrasts.size == 1 else self.contrasts @ logits
