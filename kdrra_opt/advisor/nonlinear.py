"""The route for models whose score is not linear in the encoding: a ball on the retrained models."""

from dataclasses import replace

from kdrra_opt.advisor.nonlinear_models import CurrentModel, Decisions, choose_learner, class_numbers
from kdrra_opt.advisor.route import Task
from kdrra_opt.core.actions import ActionSet
from kdrra_opt.core.errors import InputError, UnsupportedModelError
from kdrra_opt.core.result import Result
from kdrra_opt.core.settings import Settings, SolverOptions
from kdrra_opt.core.validation import Floats
from kdrra_opt.methods.baselines.local import local_recourse
from kdrra_opt.methods.nonlinear.anchors import Anchors
from kdrra_opt.methods.nonlinear.futures import COPIES, future_ensemble, sampled_ensemble
from kdrra_opt.methods.nonlinear.requirement import Requirement, certified
from kdrra_opt.methods.nonlinear.search import FORMULATIONS, BallSearch
from kdrra_opt.shifts.settings import DELTA


class NonlinearRoute:
    def __init__(self, task: Task) -> None:
        self.task, self.robust = task, task.settings.baseline is None
        self.delta = DELTA if task.delta is None else task.delta
        if task.settings.formulation not in FORMULATIONS:
            raise UnsupportedModelError(
                f"formulation {task.settings.formulation!r} needs a linear model. This one takes "
                f"{', '.join(FORMULATIONS)}, and audit evaluates given points"
            )
        if self.robust and task.settings.parameters:
            raise InputError(f"method {task.method!r} has no parameter {min(task.settings.parameters)!r}")
        settings = replace(task, future={**COPIES, **task.future}).shift_settings()
        rows, _, recent = task.stacked()
        self.learner = choose_learner(task)
        if task.models:
            members = Decisions((task.decision, *task.models))
            self.ensemble = sampled_ensemble(members, task.encoding.decode, rows.points, settings)
        else:
            labels = class_numbers(task.decision, rows.labels)
            evidence = {"recent": recent, "groups": task.groups, "periods": task.periods}
            self.ensemble = future_ensemble(self.learner, rows.points, labels, settings, **evidence)
        self._anchors = Anchors(self.ensemble, rows.points)
        self._requirement = Requirement(self.ensemble, self.delta)

    def advise(
        self, actions: ActionSet, points: Floats, delta: float | None = None, exact: bool = False
    ) -> list[Result]:
        settings = self.task.settings
        if exact:
            settings = Settings("miqcp", options=SolverOptions(time_limit=settings.options.time_limit))
        if settings.baseline:
            model = self.learner.current if self.learner.encode is None else CurrentModel(self.learner)
            results = local_recourse(model, self.task.source.points, actions, points, settings)
            return certified(self._requirement, results, robust=False)
        search = BallSearch(self.ensemble, self._anchors, delta or self.delta, settings)
        return search(actions, points, self.task.progress)

    def certify_all(self, points: Floats) -> list[list[float]]:
        if not len(points):
            return []
        return [self._requirement.worst_case(column) for column in self.ensemble.scores(points).T]

    def stress(self, x: Floats) -> list[float]:
        return []
