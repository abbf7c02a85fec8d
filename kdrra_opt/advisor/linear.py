"""The route for models whose score is linear in the encoding."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight

from kdrra_opt.advisor.route import Task
from kdrra_opt.certificates.check import Checker
from kdrra_opt.certificates.stress import stress_test
from kdrra_opt.classifiers.decision import NotLinearError
from kdrra_opt.classifiers.linear import PROBED, Probe, confirm, extended
from kdrra_opt.classifiers.retraining import ArrayRefit, PipelineRefit
from kdrra_opt.core.actions import ActionSet, Box
from kdrra_opt.core.result import Result, Status
from kdrra_opt.core.settings import Settings, SolverOptions
from kdrra_opt.core.validation import Floats, Ints
from kdrra_opt.instances.instance import Instance
from kdrra_opt.methods.batch import find_recourse
from kdrra_opt.shifts.balls import future_balls, sampled_balls
from kdrra_opt.shifts.refits import LogisticRefit, Refit, refit_each
from kdrra_opt.shifts.settings import DELTA

_CONFIRMED_ROWS = 20_000
_EXACT_SECONDS = 3.0  # a search for the least risk makes about ten such solves


class LinearRoute:
    """Raises NotLinearError unless the extracted score is the model's own, for every retrained copy too."""

    def __init__(self, task: Task) -> None:
        self.task, self.robust = task, task.settings.baseline is None
        self.delta = DELTA if task.delta is None else task.delta
        rows, labels, recent = task.stacked()
        probe = Probe(task.encoding, rows.points)
        self.nominal = nominal = probe.model(task.decision)
        every = slice(None, None, 1 + len(rows.points) // _CONFIRMED_ROWS)
        self._confirm(rows.points[every], rows.table[every])
        if task.models:
            samples = np.array([probe.model(model) for model in task.models])
            balls = sampled_balls(rows.points, nominal, samples, task.shift_settings())
        else:
            evidence: dict[str, Any] = {"recent": recent, "groups": task.groups, "periods": task.periods}
            balls = future_balls(rows.points, labels, nominal, self.refit, task.shift_settings(), **evidence)
        size = task.encoding.dimension
        box, nobody = Box(np.zeros(size), np.ones(size)), np.empty((0, size))
        rivals, reference = len(nominal) // (size + 1), task.source.points
        self.instance = Instance(
            nominal, balls, self.delta, box, nobody, task.encoding.names, rivals, reference
        )

    @property
    def refit(self) -> Refit:
        """Retrains on lists of row numbers: the source rows, then the recent ones."""
        task, rows = self.task, self.task.stacked()[0]
        if not ArrayRefit.suits(task.decision):
            return refit_each(PipelineRefit(task.decision, task.encoding, *rows), task.jobs)
        arrays = ArrayRefit(task.decision, task.encoding, rows.labels, rows.points)
        if not _is_ridge_logistic(arrays.classifier):
            return refit_each(arrays, task.jobs)
        newton = LogisticRefit(arrays.inputs, rows.labels == task.decision.classes[1], arrays.classifier.C)
        return refit_each(partial(_newton_refit, arrays, newton))

    def advise(
        self, actions: ActionSet, points: Floats, delta: float | None = None, exact: bool = False
    ) -> list[Result]:
        instance = replace(self.instance, actions=actions, points=points, delta=delta or self.delta)
        settings = self.task.settings
        if exact:
            seconds = min(settings.options.time_limit, _EXACT_SECONDS)
            settings = Settings("miqcp", options=SolverOptions(time_limit=seconds))
        results = find_recourse(instance, settings, jobs=self.task.jobs, progress=self.task.progress)
        return [self._confirmed(result) for result in results]

    def certify_all(self, points: Floats) -> list[list[float]]:
        return [self._checker.worst_case(x) for x in points]

    def stress(self, x: Floats) -> list[float]:
        return stress_test(self.instance, x)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_checker"}

    @cached_property
    def _checker(self) -> Checker:
        return Checker(self.instance)

    def _confirm(self, points: Floats, table: Any) -> None:
        decision, matrix = self.task.decision, self.nominal.reshape(-1, points.shape[1] + 1).T
        scores = decision.scores(table)
        # Models that compute in single precision are compared in double.
        confirm(extended(points), matrix, decision.scores(self.task.encoding.decode(points)))
        decision.confirm_link(table)
        clear = np.abs(scores).min(axis=1) > 1e-4
        if ((scores.min(axis=1) > 0) != decision.accepts(table))[clear].any():
            raise NotLinearError("the model's predictions do not follow the sign of its score")

    def _confirmed(self, result: Result) -> Result:
        """An answer beyond the probed range needs its own proof that the model is still linear there."""
        if result.x is not None and (result.x.min() < PROBED[0] or result.x.max() > PROBED[1]):
            try:
                self._confirm(result.x[None], self.task.encoding.decode(result.x[None]))
            except NotLinearError as error:
                return Result(Status.ERROR, message=f"this far from the training rows, {error}")
        return result


def _is_ridge_logistic(classifier: Any) -> bool:
    """Whether Newton's method finds what the classifier's own solver does."""
    if type(classifier) is not LogisticRegression:
        return False
    settings = classifier.get_params()
    return (
        settings.get("penalty", "l2") in ("l2", "deprecated")
        and not settings["l1_ratio"]
        and settings["solver"] != "liblinear"  # it also shrinks the intercept
        and settings["fit_intercept"]
        and settings["C"] < 1e6
        and len(classifier.classes_) == 2
        and np.max(getattr(classifier, "n_iter_", 0)) < settings["max_iter"]
    )


def _newton_refit(arrays: ArrayRefit, newton: LogisticRefit, rows: Ints) -> Floats:
    balance = arrays.classifier.class_weight
    shares = None if balance is None else compute_sample_weight(balance, arrays.labels[rows])
    weights = np.bincount(rows, shares, len(arrays.labels)).astype(float)
    # Stretching a column is the same as weakening its share of the penalty.
    model = newton.weighted(weights, arrays.rescaling(rows)[0] ** -2)
    return arrays.flat(model[None, :-1], model[-1:])
