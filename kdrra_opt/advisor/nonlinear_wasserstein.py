"""The route of ``method="wasserstein"``, for linear models and networks."""

from dataclasses import replace

import numpy as np

from kdrra_opt.advisor.nonlinear_models import choose_learner, class_numbers
from kdrra_opt.advisor.route import Task
from kdrra_opt.certificates.wilks import Wilks
from kdrra_opt.core.actions import ActionSet
from kdrra_opt.core.errors import InputError, UnsupportedModelError
from kdrra_opt.core.result import Result
from kdrra_opt.core.validation import Floats, as_number
from kdrra_opt.formulations.relu import require_relu
from kdrra_opt.methods.baselines.parameters import Parameters
from kdrra_opt.methods.nonlinear.ladder import Generator
from kdrra_opt.methods.nonlinear.learners import Learner, NetworkLearner
from kdrra_opt.methods.nonlinear.milp import MilpLadder
from kdrra_opt.methods.nonlinear.proto import Proto
from kdrra_opt.methods.nonlinear.search import batches
from kdrra_opt.methods.nonlinear.wasserstein import DataShiftCertificate, ScoutLadder, ShiftedCopies
from kdrra_opt.shifts.wasserstein import GaussianSampler, MixtureSampler, Sampler, transport_radius

ROUNDINGS = 4  # the exporter may test this many versions of an action, and each is a trial
_DELTA = 0.005
_DEFAULTS = {
    "confidence": Wilks.confidence,
    "drift": 0.0,
    "generator": "scouts",
    "sampler": "mixture",
    "start": "scratch",
    "steps": 0,
    "rate": 0.1,
}


class WassersteinRoute:
    """``radius`` bounds a row's mean squared move, and ``delta`` the share of copies that may reject."""

    robust, reported = True, ("radius", "draws", "confidence", "least_score")

    def __init__(self, task: Task) -> None:
        self.task, self.delta = task, _DELTA if task.delta is None else task.delta
        _refuse_unused(task)
        parameters = Parameters(replace(task.settings, baseline=task.method), _DEFAULTS)
        confidence, sampler = parameters.probability("confidence"), _sampler(task, parameters)
        copies = ShiftedCopies(_learner(task, parameters), sampler, seed=[task.seed, 1])
        self._generator = _generator(task, parameters.choice("generator", "scouts", "milp", "proto"), copies)
        wilks = Wilks(confidence, 1 - self.delta, ROUNDINGS * self._generator.rungs)
        self.certificate = DataShiftCertificate(copies, wilks, task.progress)

    def advise(
        self, actions: ActionSet, points: Floats, delta: float | None = None, exact: bool = False
    ) -> list[Result]:
        return [
            result
            for regions in batches(actions, points, self.task.progress)
            for result in self.certificate.search(self._generator, regions, delta)
        ]

    def certify_all(self, points: Floats) -> list[list[float]]:
        return [[self.certificate.risk(point)] for point in points]

    def stress(self, x: Floats) -> list[float]:
        return []


def _refuse_unused(task: Task) -> None:
    given = {
        "groups": task.groups is not None,
        "periods": task.periods is not None,
        "models": bool(task.models),
        "gamma": task.gamma is not None,
        **dict.fromkeys(task.future, True),
    }
    for name in filter(given.get, given):
        raise InputError(f"{name} describes a kernel ball, which method 'wasserstein' does not have")


def _sampler(task: Task, parameters: Parameters) -> Sampler:
    points, numeric = task.source.points, np.zeros(task.encoding.dimension, dtype=bool)
    numeric[[column.start for column in task.encoding.columns if not column.levels]] = True
    numeric &= np.ptp(points, axis=0) > 0
    if not numeric.any():
        raise InputError("the Wasserstein method moves numeric columns, and this table has none: use kdrra")
    labels, drift = class_numbers(task.decision, task.source.labels), parameters.number("drift", least=0)
    radius = None if task.radius is None else as_number(task.radius, "radius", least=0)
    recent = task.recent and (task.recent.points, class_numbers(task.decision, task.recent.labels))
    if parameters.choice("sampler", "mixture", "gaussian") == "mixture":
        return MixtureSampler(points, labels, numeric, recent, radius, drift, task.seed)
    if radius is None:
        radius = transport_radius(points[:, numeric], recent and recent[0][:, numeric], task.seed)
    return GaussianSampler(points, labels, numeric, radius, drift)


def _learner(task: Task, parameters: Parameters) -> Learner:
    learner = choose_learner(task)
    warm, steps = parameters.choice("start", "scratch", "current") == "current", parameters.count("steps", 0)
    if not warm and not steps:
        return learner
    if not isinstance(learner, NetworkLearner):
        raise InputError(
            "the parameters start and steps fine-tune an MLPClassifier; other models are refitted"
        )
    if steps:
        return learner.fine_tuning(steps, parameters.number("rate", above=0), len(task.source.labels))
    return replace(learner, warm=True)


def _generator(task: Task, name: str, copies: ShiftedCopies) -> Generator:
    if name == "scouts":
        return ScoutLadder(copies, task.settings)
    if copies.learner.encode is not None:
        raise UnsupportedModelError(
            f"generator {name!r} needs linear preprocessing, such as scalers and encoders"
        )
    if name == "milp":
        require_relu(copies.current)
        return MilpLadder(copies.current, task.settings)
    columns = [column for column in task.encoding.columns if column.levels]
    blocks = [range(one.start, one.start + one.width) for one in columns]
    return Proto(copies.current, copies.sampler.points, blocks)
