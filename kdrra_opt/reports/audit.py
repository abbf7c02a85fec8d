"""Audits as pages: of given advice, and of a population."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kdrra_opt.reports.document import Figure, Report, Section, Table
from kdrra_opt.reports.plots import COLORS, panels

_MOST_ROWS = 500
_MOST_BARS = 40
_CERTIFIED = "A certified action obeys the rules, is accepted today, and has a worst case of at most delta."


def actions_report(audit: pd.DataFrame, delta: float, certificate_text: str) -> Report:
    counts = {
        "audited": len(audit),
        "accepted today": audit["accepted"].sum(),
        "within the rules": (audit["broken_rules"] == "").sum(),
        "worst case at most δ": (audit["worst_case"] <= delta + 1e-12).sum(),
        "certified": audit["certified"].sum(),
    }
    rows = audit.head(_MOST_ROWS).rename_axis("applicant").reset_index()
    caption = "Each action." if len(audit) <= _MOST_ROWS else f"The first {_MOST_ROWS} actions."
    stress = "The stress test adds, for each sampled model, the nearest model that rejects the action."
    return Report(
        "Audit of advice",
        [
            Section("Overview", [Table("counts", "Numbers of actions.", pd.DataFrame([counts]))]),
            Section("Actions", [stress, Table("actions", caption, _titled(rows.astype({"applicant": str})))]),
        ],
        [_CERTIFIED, certificate_text],
    )


def population_report(groups: pd.DataFrame, changes: pd.DataFrame, certificate_text: str) -> Report:
    shares = dict.fromkeys(("share", "share low", "share high"), ".1%")
    caption = (
        "The share of rejected people who have advice, with its 95% Wilson interval, and the cost "
        "among those who have it. Infeasible is proved; undecided is not."
    )
    table = Table("groups", caption, _titled(groups.set_axis(groups.index.map(str)).reset_index()), shares)
    shown = groups.tail(_MOST_BARS) if len(groups) <= _MOST_BARS else groups.nlargest(_MOST_BARS, "rejected")
    size = (7.0, 1.2 + 0.25 * len(shown))
    figure = Figure("groups", "Recourse and its cost by group.", partial(_draw_groups, shown), size)
    asked = changes.groupby("column", sort=False)["cost"].agg(people="size", mean_cost="mean")
    asked = asked.sort_values("people", ascending=False).reset_index()
    return Report(
        "Who has recourse",
        [
            Section("By group", [figure, table]),
            Section(
                "What is asked", [Table("columns", "The columns that the advice changes.", _titled(asked))]
            ),
        ],
        [certificate_text],
    )


def _draw_groups(groups: pd.DataFrame, canvas: Any) -> None:
    left, right = panels(
        canvas, ["Share of the rejected with recourse", "Median cost, to the 90th percentile"], sharey=True
    )
    places = np.arange(len(groups))
    reach = np.abs([groups["share"] - groups["share_low"], groups["share_high"] - groups["share"]])
    left.barh(places, groups["share"], xerr=reach, color=COLORS[0])
    left.set(xlim=(0, 1.02), yticks=places, yticklabels=[str(name)[:40] for name in groups.index])
    left.invert_yaxis()
    above = [np.zeros(len(groups)), groups["p90_cost"] - groups["median_cost"]]
    right.barh(places, groups["median_cost"], xerr=above, color=COLORS[1])


def _titled(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=lambda name: name.replace("_", " "))
