"""Robust recourse for a scikit-learn model, with scikit-learn's conventions."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state

from kdrra_opt.advisor import inputs
from kdrra_opt.advisor.advice import Advice
from kdrra_opt.advisor.alternatives import DELTAS, Tradeoff, cost_against_risk, different_options
from kdrra_opt.advisor.audit import PopulationAudit, audit_actions, audit_population
from kdrra_opt.advisor.diagnosis import Diagnosis, diagnose
from kdrra_opt.advisor.export import Exporter
from kdrra_opt.advisor.layout import bind_rules
from kdrra_opt.advisor.linear import LinearRoute
from kdrra_opt.advisor.route import Route, Rows, Task
from kdrra_opt.classifiers.decision import Decision, NotLinearError
from kdrra_opt.classifiers.encoding import require_columns
from kdrra_opt.core.errors import InputError
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import as_count, as_probability
from kdrra_opt.methods.baselines import BASELINES
from kdrra_opt.rules import RuleSet, load_rules
from kdrra_opt.rules.schema import as_choice, as_table
from kdrra_opt.rules.template import rules_text
from kdrra_opt.shifts.settings import ShiftSettings

OWN_METHODS = ("kdrra", "bkdrra", "wasserstein")
_BALL_CLAIM = (
    "The worst case bounds the chance of rejection under every distribution on the listed future models "
    "that lies in the ball."
)
_WILKS_CLAIM = (
    "The worst case bounds, at the chosen confidence, the share of rejections among copies of the model "
    "retrained on rows perturbed within the radius."
)


class RobustRecourse(BaseEstimator):
    """The cheapest allowed change that ``model`` accepts, and that its retrained copies very likely will.

    A fitted ``model`` is the current one and is never altered; an unfitted one is copied and fitted.
    A parameter that is None takes its default.

    Parameters
    ----------
    model : a scikit-learn classifier or pipeline.
    desired_class : the label to reach; with labels 0 and 1 it may be left out for 1.
    rules : a dictionary, or the path of a TOML file of the same shape.
    method : ``kdrra``, ``bkdrra``, ``wasserstein`` or a baseline; ``parameters`` holds its own settings.
    threshold : accept at this probability of the desired class, instead of by ``predict``.
    delta : the largest chance of rejection allowed.
    radius, gamma : the MMD ball's size and bandwidth; ``shifts`` holds any other field of ShiftSettings.
    formulation, solver, algorithm, time_limit : how to solve; ``settings``, a Settings, holds the rest.
    jobs, progress : worker processes, and whether a long batch shows a bar.
    """

    def __init__(
        self,
        model: Any,
        desired_class: Any = None,
        *,
        rules: Any = None,
        method: str = "kdrra",
        parameters: Mapping[str, Any] | None = None,
        threshold: float | None = None,
        delta: float | None = None,
        radius: float | str | None = None,
        gamma: float | None = None,
        shifts: Mapping[str, Any] | None = None,
        formulation: str | None = None,
        solver: str | None = None,
        algorithm: str | None = None,
        time_limit: float | None = None,
        settings: Settings | None = None,
        jobs: int = 1,
        progress: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.model, self.desired_class, self.rules, self.threshold = model, desired_class, rules, threshold
        self.method, self.parameters = method, parameters
        self.delta, self.radius, self.gamma, self.shifts = delta, radius, gamma, shifts
        self.formulation, self.solver, self.algorithm = formulation, solver, algorithm
        self.time_limit, self.settings = time_limit, settings
        self.jobs, self.progress, self.random_state = jobs, progress, random_state

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        recent: Any = None,
        groups: Any = None,
        periods: Any = None,
        models: Any = None,
    ) -> "RobustRecourse":
        """Build the future models by retraining on ``X`` and ``y``, or take the user's own ``models``.

        ``recent`` is a pair ``(X, y)`` from after a shift. ``groups``, or ``periods`` if they have an order,
        is a label for each row or the name of a column; each label gives one shift.
        """
        task, rule_set = self._prepare(X, y, recent, groups, periods, models)
        self.route_ = _choose_route(task)
        self.task_, self.rule_set_, self.model_ = task, rule_set, task.decision.model
        self.n_features_in_ = task.decision.example.shape[1]
        self.feature_names_in_ = task.decision.example.columns.to_numpy(object)
        return self

    def recourse(self, applicants: Any, overrides: Mapping[Any, Any] | None = None) -> Advice:
        """Advice for each row. ``overrides`` maps an applicant's index label to rules of their own."""
        return self._exporter.advise(*self._batch(applicants, overrides))

    def options(self, applicant: Any, count: int = 3, rules: Any = None) -> Advice:
        """Up to ``count`` really different options for one person, who may have their own ``rules``."""
        return different_options(self._exporter, *self._one(applicant, rules), as_count(count, "count"))

    def explain(self, applicant: Any, rules: Any = None) -> Diagnosis:
        """For someone without advice: the least risk within reach, and which rules to relax."""
        return diagnose(self._exporter, *self._one(applicant, rules))

    def tradeoff(self, applicant: Any, deltas: Sequence[float] = DELTAS, rules: Any = None) -> Tradeoff:
        """One person's cost at each level of risk."""
        levels = sorted({as_probability(delta, "each of deltas") for delta in deltas})
        as_count(len(levels), "the number of deltas")
        return cost_against_risk(self._exporter, *self._one(applicant, rules), levels)

    def audit(
        self, applicants: Any, actions: Any, overrides: Mapping[Any, Any] | None = None
    ) -> pd.DataFrame:
        """The certificate, stress test, cost and broken rules of advice from any source."""
        return audit_actions(
            self._exporter, self._table(applicants), self._table(actions, "actions"), overrides
        )

    def audit_population(self, people: Any, by: Any = None, overrides: Any = None) -> PopulationAudit:
        """The share of rejected ``people`` with recourse, and its cost, ``by`` a column or a label a row."""
        table = self._table(people, "people")
        labels = inputs.row_labels(by, "by", table, complete=False)
        return audit_population(self._exporter, table, labels, overrides, self.certificate_text())

    def rules_text(self) -> str:
        """The rules in force with the defaults inferred from the data, as TOML to edit."""
        return rules_text(self._exporter.rule_set)

    def certificate_text(self) -> str:
        """What a worst case promises under the fitted method, and what it does not."""
        route = self._exporter.route
        claim = _WILKS_CLAIM if self.task_.method == "wasserstein" else _BALL_CLAIM
        demand = "Advice keeps it" if route.robust else "This baseline's advice need not keep it"
        return f"{claim} It says nothing of other models. {demand} at or below delta = {route.delta:g}."

    @property
    def _exporter(self) -> Exporter:
        check_is_fitted(self)
        return Exporter(self.task_.decision, self.rule_set_, self.route_)

    def _table(self, rows: Any, field: str = "applicants") -> pd.DataFrame:
        return inputs.as_table(rows, field, self._exporter.decision.example)

    def _batch(self, applicants: Any, overrides: Any) -> tuple[pd.DataFrame, RuleSet]:
        table = self._table(applicants)
        require_columns(table, [column.name for column in self.rule_set_.encoding.columns])
        return table, self._exporter.rules_for(table, overrides)

    def _one(self, applicant: Any, rules: Any) -> tuple[pd.DataFrame, RuleSet]:
        if len(table := self._table(applicant)) != 1:
            raise InputError(f"applicant must be one row, not {len(table)}")
        return self._batch(table, None if rules is None else {table.index[0]: rules})

    def _prepare(
        self, X: Any, y: Any, recent: Any, groups: Any, periods: Any, models: Any
    ) -> tuple[Task, RuleSet]:
        settings, rules, seed = self._settings(), load_rules(self.rules), self._seed()
        table = inputs.training_table(X, self.model)
        labels = None if y is None else inputs.as_labels(y, "y", table)
        if models is None and labels is None:
            raise InputError("fit needs y to retrain the model, or models of your own")
        if models is not None and (
            not len(models) or any(one is not None for one in (recent, groups, periods))
        ):
            raise InputError(
                "models replaces retraining, so give at least one, and no recent, groups or periods"
            )
        model = inputs.fitted(self.model, table, labels, seed)
        decision = Decision(model, self.desired_class, self.threshold, inputs.model_columns(model, table))
        new_table, new_labels = inputs.recent_rows(recent, decision)
        rule_set = bind_rules(rules, decision, table, new_table)

        def rows(part: pd.DataFrame, part_labels: Any, field: str) -> Rows:
            inputs.check_classes(part_labels, field, decision.classes, every=field == "y" and models is None)
            return Rows(decision.complete(part), part_labels, rule_set.encoding.encode(part))

        task = Task(
            decision=decision,
            encoding=rule_set.encoding,
            source=rows(table, np.full(len(table), decision.desired) if labels is None else labels, "y"),
            recent=None if new_table is None else rows(new_table, new_labels, "recent"),
            groups=inputs.row_labels(groups, "groups", table),
            periods=inputs.row_labels(periods, "periods", table),
            models=[
                inputs.sampled_decision(one, decision, self.threshold, table)
                for one in ([] if models is None else models)
            ],
            method=self.method,
            settings=settings,
            delta=None if self.delta is None else as_probability(self.delta, "delta"),
            radius=self.radius,
            gamma=self.gamma,
            future=as_table(self.shifts or {}, "shifts", [field.name for field in fields(ShiftSettings)]),
            seed=seed,
            jobs=as_count(self.jobs, "jobs"),
            progress=self.progress,
        )
        return task, rule_set

    def _settings(self) -> Settings:
        method = as_choice(self.method, "method", (*OWN_METHODS, *BASELINES))
        base = self.settings or Settings()
        names = ("formulation", "solver", "algorithm", "parameters")
        chosen = {name: value for name in names if (value := getattr(self, name)) is not None}
        if self.time_limit is not None:
            chosen["options"] = replace(base.options, time_limit=self.time_limit)
        return replace(base, baseline=None if method in OWN_METHODS else method, **chosen)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return as_count(self.random_state, "random_state", least=0)
        return int(check_random_state(self.random_state).randint(2**31 - 1))


def _choose_route(task: Task) -> Route:
    """The other routes import compiled code and optimal transport, so they load only when needed."""
    if task.method == "wasserstein":
        from kdrra_opt.advisor.nonlinear_wasserstein import WassersteinRoute

        return WassersteinRoute(task)
    with suppress(NotLinearError):
        return LinearRoute(task)
    from kdrra_opt.advisor.nonlinear import NonlinearRoute

    return NonlinearRoute(task)
