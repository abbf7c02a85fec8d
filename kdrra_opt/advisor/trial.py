"""One fold of a backtest. Nothing fitted to the held-out rows reaches the advisor."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray

from kdrra_opt.advisor import inputs
from kdrra_opt.advisor.estimator import RobustRecourse
from kdrra_opt.advisor.folds import Fold
from kdrra_opt.advisor.linear import LinearRoute
from kdrra_opt.classifiers.decision import Decision, NotLinearError
from kdrra_opt.classifiers.linear import Probe
from kdrra_opt.classifiers.retraining import retrain, seeded_clone
from kdrra_opt.shifts.draws import subsamples

Row = dict[str, Any]


def varied(advisor: RobustRecourse, changes: Mapping[str, Any]) -> RobustRecourse:
    """An unfitted advisor. Unlike scikit-learn's clone, it keeps a fitted model as it is."""
    return type(advisor)(**{**advisor.get_params(deep=False), **changes})


class Trial:
    def __init__(
        self,
        advisor: RobustRecourse,
        table: pd.DataFrame,
        labels: NDArray[Any],
        applicants: int,
        refits: int,
        fraction: float,
    ) -> None:
        self.advisor, self.table, self.labels = advisor, table.reset_index(drop=True), labels
        self.applicants, self.refits, self.fraction = applicants, refits, fraction
        self.seed = advisor._seed()
        # The judges' encoders come from all rows, so that they know every level that advice can name.
        whole = inputs.fitted(advisor.model, self.table, labels, self.seed)
        self.columns = inputs.model_columns(whole, self.table)
        self.judge = self._decision(np.ones(len(labels), bool))

    def run(
        self, fold: Fold, tried: Mapping[str, Row], controls: Mapping[str, Row], history: Row
    ) -> tuple[list[Row], Row]:
        """A row for each setting, none if nobody is rejected, and a row that describes the shift."""
        rng = np.random.default_rng(self.seed)
        current, table, labels = (
            self._decision(fold.before),
            self.table[fold.before],
            self.labels[fold.before],
        )
        rejected = table[~current.accepts(table)]
        people = rejected.iloc[np.sort(rng.permutation(len(rejected))[: self.applicants])]
        if people.empty:
            return [], {}
        later = np.flatnonzero(fold.after)
        judges = Parallel(n_jobs=self.advisor.jobs)(
            delayed(retrain)(self.judge, self.columns, self.labels, later[rows])
            for rows in subsamples(self.labels[later], self.refits, self.fraction, rng)
        )
        common = {"model": current.model, "random_state": self.seed, "progress": False}
        advice, distances = {}, {}
        for name, changes in {**tried, **controls}.items():
            advisor = varied(self.advisor, {**changes, **common})
            advisor.fit(table, labels, **(history if name in tried else {}))
            advice[name] = advisor.recourse(people)
            if name in tried and name == _own_setting(self.advisor, tried):
                distances = _distance(advisor, judges)
        actions = pd.concat([one.actions for one in advice.values()], ignore_index=True)
        survival = np.mean([judge.accepts(actions) for judge in judges], axis=0).reshape(len(advice), -1)
        outcomes = [
            {
                "fold": fold.name,
                "setting": name,
                "kind": "advisor" if name in tried else "control",
                "validity": (share * one.found.to_numpy()).mean(),
                "cost": one.summary["cost"].mean(),
                "with_advice": one.found.mean(),
            }
            for (name, one), share in zip(advice.items(), survival, strict=True)
        ]
        desired = self.labels == current.desired
        sizes = {"rows_before": len(table), "rows_after": len(later), "applicants": len(people)}
        shares = {"desired_before": desired[fold.before].mean(), "desired_after": desired[later].mean()}
        return outcomes, {"fold": fold.name, **sizes, **shares, **distances}

    def _decision(self, rows: NDArray[Any]) -> Decision:
        columns, advisor = self.columns[rows], self.advisor
        model = inputs.fitted(seeded_clone(advisor.model, self.seed), columns, self.labels[rows], self.seed)
        return Decision(model, advisor.desired_class, advisor.threshold, columns)


def _own_setting(advisor: RobustRecourse, tried: Mapping[str, Row]) -> str:
    name = f"strength {(advisor.shifts or {}).get('strength', 1):g}"
    return name if name in tried else next(iter(tried))


def _distance(advisor: RobustRecourse, judges: list[Decision]) -> Row:
    """The MMD of the retrained models from the centre of the nearest ball, and that ball's radius."""
    route, task = advisor.route_, advisor.task_
    if not isinstance(route, LinearRoute):
        return {}
    probe = Probe(task.encoding, task.source.points)
    try:
        models = np.array([probe.model(judge) for judge in judges])
    except NotLinearError:
        return {}
    mmd, radius = min((ball.kernel.mmd(ball.samples, models), ball.radius) for ball in route.instance.balls)
    return {"mmd": mmd, "radius": radius}
