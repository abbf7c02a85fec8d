"""Why an applicant has no advice: how low the risk can go, and which rules stand in the way."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kdrra_opt.advisor.advice import Advice, risk_text
from kdrra_opt.advisor.export import Exporter
from kdrra_opt.core.result import Status
from kdrra_opt.rules import RuleSet
from kdrra_opt.rules.dummies import DUMMY_LINK
from kdrra_opt.rules.numbers import Number
from kdrra_opt.rules.schema import Rules

_RESOLUTION = 1e-3
_UNPROVED_RESOLUTION = 0.05  # searches that fail without a proof are slow, and a finer answer would be luck
_LIMITS = ("frozen", "direction", "min", "max", "max_move", "step", "allowed")

# A rule that can be dropped: its name, its section of the rules, and its place and key there.
Relaxation = tuple[str, str, str | int, str]


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """``safest`` is the least risky allowed action that was found, and ``least_risk`` its worst case.

    No allowed action has a worst case below ``risk_bound``. ``relaxations`` has the advice that each way of
    dropping rules would give, cheapest first; it is empty if there is advice already.
    """

    safest: Advice
    least_risk: float
    risk_bound: float
    relaxations: pd.DataFrame

    def __repr__(self) -> str:
        if self.safest.found.all():
            lines = [
                f"The least worst case found within the rules is {risk_text(self.least_risk)} "
                f"(none is below {np.floor(self.risk_bound * 1e4) / 1e4:.4f}): "
                f"{self.safest.sentences.iloc[0]}"
            ]
        elif self.risk_bound == 1:
            lines = ["Every change within the rules is rejected today, or has a worst case of 1."]
        else:
            lines = ["The search found no advice within the rules at any risk, but some may exist."]
        for row in self.relaxations.itertuples():
            lines.append(f"Without {row.rule}, at cost {row.cost:.4g}: {row.advice}")
        return "\n".join(lines)


def diagnose(exporter: Exporter, applicant: pd.DataFrame, rules: RuleSet) -> Diagnosis:
    safest, bound = _least_risk(exporter, applicant, rules)
    risk = float(safest.summary["worst_case"].iloc[0])
    return Diagnosis(safest, risk, bound, _helpful_relaxations(exporter, applicant, rules.for_row(0)))


def _least_risk(exporter: Exporter, applicant: pd.DataFrame, rules: RuleSet) -> tuple[Advice, float]:
    """Bisect on delta with the exact formulation. A solve that times out proves no bound."""
    safest = exporter.advise(applicant, rules, 1 - 1e-9, exact=True)
    if not safest.found.all():
        return safest, float(safest.results[0].status is Status.INFEASIBLE)
    proved = failed = 0.0
    delta, resolution = 1e-9, _RESOLUTION
    while (reached := safest.summary["worst_case"].iloc[0]) > failed + resolution:
        attempt = exporter.advise(applicant, rules, delta, exact=True)
        if attempt.found.all():
            safest, reached = attempt, attempt.summary["worst_case"].iloc[0]
        elif attempt.results[0].status is Status.INFEASIBLE:
            proved = failed = delta
        else:
            failed, resolution = delta, _UNPROVED_RESOLUTION
        delta = (failed + reached) / 2
    return safest, proved


def _helpful_relaxations(exporter: Exporter, applicant: pd.DataFrame, rules: RuleSet) -> pd.DataFrame:
    """Each rule whose removal alone gives advice, or else a set from which none can be spared."""

    def solve(choices: list[list[Relaxation]]) -> pd.DataFrame:
        advice = exporter.advise_each(applicant, rules, [_without(rules, dropped) for dropped in choices])
        names = [" and ".join(one[0] for one in dropped) for dropped in choices]
        table = advice.overview().drop(columns="status").assign(rule=names).reset_index(drop=True)
        return table.loc[advice.found.to_numpy(), ["rule", "cost", "worst_case", "advice"]]

    every = list(_relaxations(rules))
    if len(as_it_is := solve([[]])) or not every:
        return as_it_is.iloc[:0]
    helpful = solve([[one] for one in every])
    if helpful.empty and len(helpful := solve([every])):
        needed = every
        # The data's range comes first, so that it is the first to be put back.
        for one in every:
            fewer = [other for other in needed if other != one]
            if len(found := solve([fewer])):
                needed, helpful = fewer, found
    return helpful.sort_values("cost", kind="stable", ignore_index=True)


def _relaxations(rules: RuleSet) -> Iterable[Relaxation]:
    for feature in rules.features:
        if (
            isinstance(feature, Number)
            and not feature.frozen
            and not {"min", "max"} <= feature.entries.keys()
        ):
            yield f"the data's range of {feature.column.name}", "range", str(feature.column.name), ""
    for feature in rules.features:
        for key in _LIMITS:
            if key in feature.entries and (key != "frozen" or feature.frozen):
                yield f"{feature.where}.{key}", "features", str(feature.column.name), key
    for number, name in enumerate(rules.links):
        if DUMMY_LINK not in name:
            yield name, "links", number, ""
    if "max_changes" in rules.rules:
        yield "max_changes", "max_changes", "", ""


def _without(rules: RuleSet, dropped: list[Relaxation]) -> Rules:
    gone = {one[1:] for one in dropped}
    features = {}
    for feature in rules.features:
        name, seen = str(feature.column.name), feature.seen
        entries = {
            key: value for key, value in feature.entries.items() if ("features", name, key) not in gone
        }
        if ("range", name, "") in gone:
            # One more range on each side, but a column that was never negative stays so.
            low = seen.low - feature.column.scale
            low = min(max(low, 0.0) if seen.low >= 0 else low, feature.max)
            entries = {"min": low, "max": max(seen.high + feature.column.scale, feature.min)} | entries
        features[name] = entries
    links = [link for number, link in enumerate(rules.rules["links"]) if ("links", number, "") not in gone]
    kept = {key: value for key, value in rules.rules.items() if (key, "", "") not in gone}
    return kept | {"features": features, "links": links}
