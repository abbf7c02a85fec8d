"""Judge advice from any source, and measure who has recourse."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import binomtest

from kdrra_opt.advisor.advice import Advice
from kdrra_opt.advisor.export import Exporter
from kdrra_opt.core.errors import InputError, unknown_name

EVERYONE = "(everyone)"


def audit_actions(
    exporter: Exporter, applicants: pd.DataFrame, actions: pd.DataFrame, overrides: Any
) -> pd.DataFrame:
    """A row for each action. Columns that ``actions`` lacks stay as the applicant has them."""
    encoding, route = exporter.rule_set.encoding, exporter.route
    applicants = _paired(applicants, actions)
    before = encoding.read(applicants)
    names = [column.name for column in encoding.columns]
    if not actions.columns.isin(names).any():
        raise unknown_name("column", names[0], actions.columns)
    absent = applicants[[name for name in names if name not in actions]]
    whole = pd.concat([actions.reset_index(drop=True), absent.reset_index(drop=True)], axis=1)
    after = encoding.read(whole.set_axis(actions.index))
    rules, points = exporter.rules_for(applicants.astype(object), overrides), encoding.points(after)
    accepted = exporter.decision.accepts(encoding.frame(after))
    worst = np.array([max(bounds, default=np.nan) for bounds in route.certify_all(points)])
    broken = rules.broken(before, after)
    obeys = np.array([not names for names in broken], dtype=bool)
    audit = {
        "certified": accepted & obeys & (worst <= route.delta + 1e-12),
        "accepted": accepted,
        "worst_case": worst,
        "stress": np.array([max(route.stress(x), default=np.nan) for x in points]),
        "cost": rules.cost(before, after),
        "changes": (np.abs(after - before) > 0).sum(axis=1),
        "broken_rules": [", ".join(names) for names in broken],
    }
    return pd.DataFrame(audit, applicants.index)


def _paired(applicants: pd.DataFrame, actions: pd.DataFrame) -> pd.DataFrame:
    """The applicant of each action: the only one, the one in the same place, or the one of the same label."""
    if len(applicants) == 1:
        return applicants.iloc[[0] * len(actions)]
    unlabelled = actions.index.name is None and actions.index.equals(pd.RangeIndex(len(actions)))
    if actions.index.equals(applicants.index) or (unlabelled and len(actions) == len(applicants)):
        return applicants
    if not unlabelled and applicants.index.is_unique and actions.index.isin(applicants.index).all():
        return applicants.loc[actions.index]
    raise InputError(
        f"cannot tell whose the {len(actions)} actions are: give one for each of the {len(applicants)} "
        "applicants in order, or label each with its applicant's own, unique ID"
    )


@dataclass(frozen=True, eq=False, repr=False)
class PopulationAudit:
    """``groups`` has a row for each group and one for everyone. ``advice`` is for the rejected people."""

    groups: pd.DataFrame
    advice: Advice
    certificate_text: str

    def write_report(self, path: str | Path) -> None:
        from kdrra_opt.reports.audit import population_report
        from kdrra_opt.reports.writing import write_report

        write_report(population_report(self.groups, self.advice.changes, self.certificate_text), path)

    def __repr__(self) -> str:
        return self.groups.to_string(float_format="{:.3g}".format, na_rep="")


def audit_population(
    exporter: Exporter,
    people: pd.DataFrame,
    labels: NDArray[Any] | None,
    overrides: Any,
    certificate_text: str,
) -> PopulationAudit:
    exporter.rule_set.encoding.read(people)  # names a bad cell before the model meets it
    rejected = ~exporter.decision.accepts(people)
    everyone = exporter.rules_for(people, overrides)
    personal = {new: everyone.for_row(old) for new, old in enumerate(np.flatnonzero(rejected).tolist())}
    own = {row: one.rules for row, one in personal.items() if one is not everyone}
    advice = exporter.advise(people[rejected], everyone.replaced(everyone.rules, own))
    outcome = pd.DataFrame({"rejected": rejected, "cost": np.nan, "infeasible": False})
    outcome.loc[rejected, "cost"] = advice.summary["cost"].to_numpy()
    outcome.loc[rejected, "infeasible"] = (advice.summary["status"] == "infeasible").to_numpy()
    codes, names = pd.factorize(pd.Series(labels), sort=True, use_na_sentinel=False)
    parts = [(name, outcome[codes == code]) for code, name in enumerate(names)]
    rows = {name: _measures(part) for name, part in [*parts, (EVERYONE, outcome)]}
    groups = pd.DataFrame(list(rows.values()), pd.Index(list(rows), object, name="group"))
    return PopulationAudit(groups, advice, certificate_text)


def _measures(outcome: pd.DataFrame) -> dict[str, float]:
    rejected, costs = int(outcome["rejected"].sum()), outcome["cost"].dropna()
    infeasible = int(outcome["infeasible"].sum())
    low, high = (
        binomtest(len(costs), rejected).proportion_ci(method="wilson") if rejected else (np.nan, np.nan)
    )
    return {
        "people": len(outcome),
        "rejected": rejected,
        "with_recourse": len(costs),
        "infeasible": infeasible,
        "undecided": rejected - len(costs) - infeasible,
        "share": len(costs) / rejected if rejected else np.nan,
        "share_low": low,
        "share_high": high,
        "mean_cost": costs.mean(),
        "median_cost": costs.median(),
        "p90_cost": costs.quantile(0.9),
    }
