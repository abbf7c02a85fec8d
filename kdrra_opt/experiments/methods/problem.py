"""A data set with its current model, its applicants, and the models that judge advice after the shift."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kdrra_opt.classifiers.encoding import Column, Encoding
from kdrra_opt.classifiers.network import Networks
from kdrra_opt.core.actions import ActionSet, Box
from kdrra_opt.core.errors import InputError
from kdrra_opt.core.result import Result
from kdrra_opt.datasets import Dataset
from kdrra_opt.experiments.methods.method import Method
from kdrra_opt.instances.instance import Instance
from kdrra_opt.methods.batch import iterate_recourse
from kdrra_opt.rules import RuleSet
from kdrra_opt.shifts.examples import dataset_instance
from kdrra_opt.shifts.refits import LogisticRefit
from kdrra_opt.shifts.settings import ShiftSettings
from kdrra_opt.shifts.validity import shifted_models


class Architecture(NamedTuple):
    """An MLP's hidden layers and epochs. Each side of the shift is cut to at most ``rows`` rows."""

    hidden: tuple[int, ...]
    epochs: int
    rows: int


class Scenario(NamedTuple):
    """``actions`` is ``free`` or ``rules``. Without a ``network`` the model is a logistic regression."""

    dataset: str
    actions: str
    seed: int
    applicants: int
    network: Architecture | None


class Problem:
    """Methods get the source rows alone. Only ``shifted``, which judges them, has seen the others."""

    def __init__(self, scenario: Scenario, data: Dataset, current: Networks, shifted: Networks) -> None:
        self.current, self.shifted = current, shifted
        self.actions = (
            realistic_rules(data) if scenario.actions == "rules" else Box(data.X.min(0), data.X.max(0))
        )
        rejected = data.X[current.scores(data.X)[0] <= 0]
        if not len(rejected):
            raise InputError(f"the current model rejects no row of {data.name}")
        self.points = np.random.default_rng(scenario.seed).permutation(rejected)[: scenario.applicants]

    def solver(self, method: Method) -> Iterator[Result]:
        """Fit what the method needs now, and then solve each applicant as it is asked for."""
        raise NotImplementedError


class LinearProblem(Problem):
    def __init__(self, scenario: Scenario, data: Dataset) -> None:
        current = LogisticRefit(data.X, data.y).nominal[None]
        shifted = shifted_models(data.X_shifted, data.y_shifted, scenario.seed)
        super().__init__(scenario, data, Networks.from_linear(current), Networks.from_linear(shifted))
        self._data = data
        self._instances: dict[ShiftSettings, Instance] = {}

    def solver(self, method: Method) -> Iterator[Result]:
        if (shifts := method.shifts) not in self._instances:
            built = dataset_instance(self._data, shifts.seed, settings=shifts)
            self._instances[shifts] = replace(built, actions=self.actions, points=self.points)
        return iterate_recourse(self._instances[shifts].varied(**method.risk), method.settings)


def realistic_rules(data: Dataset) -> ActionSet:
    """The recipe's frozen, one-way and whole-number features, whole categories, and unit l1 cost."""
    recipe = data.recipe
    numbers = [
        Column(name, offset=data.offset[j], scale=data.scale[j]) for j, name in enumerate(recipe.numeric)
    ]
    blocks = [Column(name, tuple(data.names[j] for j in block)) for name, block in data.blocks.items()]
    features: dict[str, dict[str, object]] = {str(block.name): {"weight": 2.0} for block in blocks}
    for name, scale in zip(recipe.numeric, data.scale, strict=False):
        features[name] = {"weight": 1 / scale, "kind": "real" if name in recipe.real else "integer"}
    for name, rules in features.items():
        rules["frozen"] = name in recipe.frozen
        if name in recipe.rising + recipe.falling:
            rules["direction"] = "up" if name in recipe.rising else "down"
    encoding = Encoding(numbers + blocks)
    return RuleSet({"features": features}, encoding, encoding.values(data.X))
