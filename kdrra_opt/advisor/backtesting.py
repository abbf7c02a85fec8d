"""Give advice as of an earlier time, retrain on what came later, and count what survives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from kdrra_opt.advisor import inputs
from kdrra_opt.advisor.estimator import RobustRecourse
from kdrra_opt.advisor.folds import LEAST_ROWS, choose_folds
from kdrra_opt.advisor.trial import Trial, varied
from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.core.validation import as_count, as_number, as_probability
from kdrra_opt.reports.backtest import backtest_report, backtest_text

STRENGTHS = (0.0, 0.5, 0.75, 1.0, 1.5)
MARGINS = (1.0, 2.0, 3.0, 5.0)


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """``folds`` has a row for each fold and setting, and ``summary`` their mean over the folds.

    ``shifts`` says how far each fold's retrained models lay from the ball. ``settings`` maps each setting's
    name to the parameters that it changes in ``advisor``.
    """

    advisor: RobustRecourse
    settings: dict[str, dict[str, Any]]
    folds: pd.DataFrame
    shifts: pd.DataFrame
    notes: list[str]

    @property
    def summary(self) -> pd.DataFrame:
        return self.folds.groupby("setting", sort=False).agg(
            kind=("kind", "first"),
            validity=("validity", "mean"),
            worst_fold=("validity", "min"),
            cost=("cost", "mean"),
            with_advice=("with_advice", "mean"),
        )

    def cheapest(self, validity: float) -> str | None:
        """The cheapest setting whose mean validity reaches ``validity``. The controls do not compete."""
        summary = self.summary
        enough = summary[(summary["kind"] == "advisor") & (summary["validity"] >= as_validity(validity))]
        return None if enough.empty else str(enough["cost"].idxmin())

    def choose(self, validity: float) -> RobustRecourse:
        """An unfitted copy of the advisor, with the cheapest setting that reaches ``validity``."""
        name = self.cheapest(validity)
        if name is None:
            best = self.summary.query("kind == 'advisor'")["validity"].max()
            raise InputError(f"no setting reaches a validity of {validity:g}: the highest is {best:.3f}")
        return varied(self.advisor, self.settings[name])

    def write_report(self, path: str | Path, validity: float | None = None) -> None:
        """A page that plots validity against cost."""
        from kdrra_opt.reports.writing import write_report

        write_report(
            backtest_report(self.summary, self.folds, self.shifts, self._notes(validity), validity), path
        )

    def text(self, validity: float | None = None) -> str:
        return backtest_text(self.summary, self.shifts, self._notes(validity))

    __repr__ = text

    def _notes(self, validity: float | None) -> list[str]:
        if validity is None:
            return self.notes
        name = self.cheapest(validity)
        verdict = "none of those tried" if name is None else name
        return [*self.notes, f"The cheapest setting with a validity of at least {validity:g}: {verdict}."]


def backtest(
    advisor: RobustRecourse,
    X: Any,
    y: Any,
    *,
    periods: Any = None,
    groups: Any = None,
    holdout: Any = None,
    folds: int = 5,
    history: bool = False,
    strengths: Sequence[float] = STRENGTHS,
    margins: Sequence[float] = MARGINS,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    applicants: int = 100,
    refits: int = 30,
    fraction: float = 0.8,
) -> Backtest:
    """How the advisor's advice would have fared, beside plain recourse and the margin control.

    In each fold a fresh copy of the model is trained on the earlier ``periods``, or the other ``groups``,
    and up to ``applicants`` of the rows that it rejects get advice. With ``history`` the advisor also sees
    those rows' labels of period or group. The advice is judged by ``refits`` copies, each trained on a
    ``fraction`` of the held-out rows. ``settings`` names further parameters of the advisor to try.
    """
    if (periods is None) == (groups is None):
        raise InputError("a backtest needs either periods or groups")
    for name, count in [("folds", folds), ("applicants", applicants), ("refits", refits)]:
        as_count(count, name)
    as_probability(fraction, "fraction")
    tried, controls = _settings(advisor, strengths, settings or {}), _controls(margins)
    if clash := tried.keys() & controls.keys():
        raise InputError(f"settings names {clash.pop()!r}, which is the name of a control")
    table = inputs.training_table(X, advisor.model)
    labels, field = inputs.as_labels(y, "y", table), "groups" if periods is None else "periods"
    marks = inputs.row_labels(groups if periods is None else periods, field, table)
    assert marks is not None
    chosen, skipped = choose_folds(marks, labels, periods is not None, holdout, folds)
    notes = [
        f"Passed over, with fewer than {LEAST_ROWS} rows or two of a class: {'; '.join(skipped[:20])}."
    ] * bool(skipped)
    trial = Trial(advisor, table, labels, applicants, refits, fraction)
    rows, shifts = [], []
    for fold in tqdm(chosen, unit="fold", delay=2, leave=False, disable=None if advisor.progress else True):
        known = {field: marks[fold.before]} if history and len(pd.unique(marks[fold.before])) > 1 else {}
        try:
            outcomes, shift = trial.run(fold, tried, controls, known)
        except InputError as error:
            raise InputError(f"with {fold.name} held out: {error}") from error
        rows += outcomes
        shifts += [shift] * bool(outcomes)
        notes += [f"With {fold.name} held out the model rejects nobody."] * (not outcomes)
    if not rows:
        raise InputError("the model rejects nobody in any fold, so there is no advice to test")
    return Backtest(advisor, tried | controls, pd.DataFrame(rows), pd.DataFrame(shifts), notes)


def as_validity(value: Any) -> float:
    if as_number(value, "validity", above=0) > 1:
        raise InputError(f"validity must be a share of at most 1, not {value!r}")
    return float(value)


def _settings(
    advisor: RobustRecourse, strengths: Sequence[float], further: Mapping[str, Mapping[str, Any]]
) -> dict[str, dict[str, Any]]:
    """The advisor at its own strength and at the others, then the user's further settings."""
    shifts = dict(advisor.shifts or {})
    tried: dict[str, dict[str, Any]] = {advisor.method: {}}
    if advisor.method in ("kdrra", "bkdrra"):
        levels = {
            as_number(one, "each of strengths", least=0) for one in [*strengths, shifts.get("strength", 1)]
        }
        tried = {f"strength {one:g}": {"shifts": shifts | {"strength": one}} for one in sorted(levels)}
    for name, changes in further.items():
        for parameter in changes.keys() - (known := advisor.get_params(deep=False).keys() - {"model"}):
            raise unknown_name(f"parameter in the setting {name!r}:", parameter, sorted(known))
    return tried | {str(name): dict(changes) for name, changes in further.items()}


def _controls(margins: Sequence[float]) -> dict[str, dict[str, Any]]:
    # A control does not use the ball, so it gets the smallest there is.
    unused = {"shifts": {"samples": 1, "synthetic": 0}, "radius": None}
    return {
        f"margin {one:g}" if one else "plain": {"method": "margin", "parameters": {"margin": one}, **unused}
        for one in sorted({0.0, *(as_number(one, "each of margins", least=0) for one in margins)})
    }
