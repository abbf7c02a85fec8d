"""The same protocol on an MLP (section 6.2 of Bissu et al.)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from zlib import crc32

import numpy as np
from sklearn.neural_network import MLPClassifier

from kdrra_opt.classifiers.lime import Lime
from kdrra_opt.classifiers.network import Networks
from kdrra_opt.classifiers.network_training import train_networks
from kdrra_opt.core.result import Result
from kdrra_opt.core.validation import Floats, Ints
from kdrra_opt.datasets import Dataset
from kdrra_opt.experiments.methods.method import Method
from kdrra_opt.experiments.methods.problem import Architecture, Problem, Scenario
from kdrra_opt.methods.baselines.local import LocalModel
from kdrra_opt.methods.nonlinear.routes import network_search
from kdrra_opt.shifts.balls import future_balls
from kdrra_opt.shifts.draws import subsamples
from kdrra_opt.shifts.settings import DELTA

_SHIFTED_MODELS, _SHIFTED_SHARE = 100, 0.2
_NEIGHBOURHOODS = 10


class NetworkProblem(Problem):
    def __init__(self, scenario: Scenario, data: Dataset, network: Architecture) -> None:
        rng, self._seed = np.random.default_rng(scenario.seed), scenario.seed
        self._template = MLPClassifier(network.hidden, max_iter=network.epochs)
        source, later = (rng.permutation(len(y))[: network.rows] for y in (data.y, data.y_shifted))
        self._X, self._y = data.X[source], data.y[source]
        current = train_networks(self._template, [(self._X, self._y)], rng)
        draws = (
            later[rows] for rows in subsamples(data.y_shifted[later], _SHIFTED_MODELS, _SHIFTED_SHARE, rng)
        )
        shifted = train_networks(self._template, ((data.X_shifted[i], data.y_shifted[i]) for i in draws), rng)
        super().__init__(scenario, data, current, shifted)
        self._local = LocalModel(current, self._X, scenario.seed)
        self._limes = [
            Lime(self._X.std(axis=0), seed, fits=1) for seed in rng.integers(2**31, size=_NEIGHBOURHOODS)
        ]
        self._retrained: dict[bytes, Networks] = {}

    def solver(self, method: Method) -> Iterator[Result]:
        if method.route == "network":
            options = {"settings": method.settings, **method.risk, **method.future}
            search = network_search(self.current, self._template, self._X, self._y, **options)
            return (search(self.actions, point[None])[0] for point in self.points)
        self._through_lime(method, 0)  # trains the networks that every applicant's ball will linearise
        return (self._through_lime(method, index) for index in range(len(self.points)))

    def _through_lime(self, method: Method, index: int) -> Result:
        point = self.points[index]
        instance = self._local.instance(self.actions.region(point, index))
        if not method.settings.baseline:
            refit = partial(self._surrogates, point)
            balls = future_balls(self._X, self._y, instance.nominal, refit, method.shifts)
            instance = replace(instance, balls=balls, **{"delta": DELTA, **method.risk})
        return self._local.solve(instance, method.settings)

    def _surrogates(self, point: Floats, draws: Sequence[Ints]) -> Floats:
        """One LIME fit at ``point`` for the network of each draw. The neighbourhoods take turns."""
        models = np.empty((len(draws), len(point) + 1))
        key = b",".join(rows.tobytes() for rows in draws)
        if len(draws) and key not in self._retrained:
            datasets = ((self._X[rows], self._y[rows]) for rows in draws)
            self._retrained[key] = train_networks(self._template, datasets, [self._seed, crc32(key)])
        for turn, lime in enumerate(self._limes[: len(draws)]):
            chosen = slice(turn, None, _NEIGHBOURHOODS)
            models[chosen] = lime(self._retrained[key][chosen].scores, point)[:, 0]
        return models
