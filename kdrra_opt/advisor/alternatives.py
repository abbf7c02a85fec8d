"""Other advice for one applicant: different options, and other levels of risk."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from kdrra_opt.advisor.advice import Advice
from kdrra_opt.advisor.export import Exporter
from kdrra_opt.rules import RuleSet
from kdrra_opt.rules.schema import overridden

DELTAS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)


def different_options(exporter: Exporter, applicant: pd.DataFrame, rules: RuleSet, count: int) -> Advice:
    """The cheapest advice, then the cheapest that does without the costliest change of each earlier option.

    Where that change is unavoidable, the next costliest is dropped instead.
    """
    own = rules.for_row(0).rules
    options = [exporter.advise_each(applicant, rules, [own])]
    while len(options) < count:
        for name in options[-1].changes.sort_values("cost", ascending=False)["column"]:
            # A link, because a frozen column would escape its own bounds.
            stricter = overridden(own, {"links": [{"then": {str(name): {"moves": "none"}}}]})
            if (option := exporter.advise_each(applicant, rules, [stricter])).found.all():
                break
        else:
            break
        own = stricter
        options.append(option)
    return Advice.joined(options, pd.RangeIndex(1, len(options) + 1, name="option"))


@dataclass(frozen=True, eq=False, repr=False)
class Tradeoff:
    """One applicant's advice at each level of risk, indexed by delta."""

    advice: Advice

    @property
    def table(self) -> pd.DataFrame:
        return self.advice.overview()

    def plot(self, axes: Any = None) -> Any:
        """Draw cost against risk on matplotlib ``axes``, by default those of a new pyplot figure."""
        from kdrra_opt.reports.advice import draw_tradeoff

        if axes is None:
            from matplotlib import pyplot

            axes = pyplot.subplots()[1]
        draw_tradeoff(axes, self.table)
        return axes

    def __repr__(self) -> str:
        return repr(self.advice)

    def write_report(self, path: str | Path) -> None:
        from kdrra_opt.reports.advice import tradeoff_report
        from kdrra_opt.reports.writing import write_report

        write_report(tradeoff_report(self.table), path)


def cost_against_risk(
    exporter: Exporter, applicant: pd.DataFrame, rules: RuleSet, deltas: Sequence[float]
) -> Tradeoff:
    parts = [exporter.advise(applicant, rules, delta) for delta in deltas]
    return Tradeoff(Advice.joined(parts, pd.Index(deltas, name="delta")))
