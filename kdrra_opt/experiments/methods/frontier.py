"""Validity against cost as each method's own robustness setting is swept."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from kdrra_opt.core.validation import Floats
from kdrra_opt.reports.document import Figure, Section, Table
from kdrra_opt.reports.plots import legend, panels, style

_TITLES = {"free": "Free continuous features", "rules": "Realistic rules"}
_LEAST_ADVISED = 0.5  # below this a mean cost describes only the easiest applicants


def cost_at(validity: Floats, cost: Floats, target: float) -> float:
    """The least cost at which a sweep reaches ``target``, interpolated between neighbours; else NaN."""
    reached = [cost[validity >= target]]
    for low, high in ((slice(-1), slice(1, None)), (slice(1, None), slice(-1))):
        crossing = (validity[low] < target) & (validity[high] >= target)
        share = (target - validity[low][crossing]) / (validity[high] - validity[low])[crossing]
        reached.append(cost[low][crossing] + share * (cost[high] - cost[low])[crossing])
    return float(np.fmin.reduce(np.concatenate(reached), initial=np.nan))


def half_width(values: pd.Series) -> float:
    """Half of the 95% Student interval for the mean."""
    return float(values.sem() * stats.t.ppf(0.975, values.count() - 1)) if values.count() > 1 else np.nan


def frontier_sections(rows: pd.DataFrame, targets: Sequence[float]) -> Iterator[Section]:
    several = rows.groupby("method")["setting"].transform("nunique") > 1
    rows = rows.assign(method=rows["method"].where(~several, rows["method"] + " by " + rows["setting"]))
    keys = ["actions", "dataset", "method", "seed", "value"]
    curves = rows.groupby(keys, sort=False)[["m2", "l1", "advice"]].mean().reset_index()
    for actions, part in curves.groupby("actions", sort=False):
        costs = pd.DataFrame(
            {
                key: {
                    f"M2 = {t:.2f}": cost_at(curve["m2"].to_numpy(), curve["l1"].to_numpy(), t)
                    for t in targets
                }
                for key, curve in part.groupby(["dataset", "method", "seed"], sort=False)
            }
        ).T.rename_axis(["Data set", "Method", "seed"])
        caption = (
            f"{_TITLES[actions]}: mean M2 against mean cost along each sweep, with 95% intervals for M2 over "
            "the seeds. Applicants without advice lower a curve, and it ends where they are half."
        )
        size = (7.0, 0.8 + 2.7 * ((part["dataset"].nunique() + 1) // 2))
        figure = Figure(f"frontier-{actions}", caption, partial(_curves, part), size, summary=True)
        yield Section(_TITLES[actions], [figure, _winners(actions, costs), _costs(actions, costs)])


def _costs(actions: str, costs: pd.DataFrame) -> Table:
    frame = costs.groupby(["Data set", "Method"], sort=False).agg(_interval).reset_index()
    caption = (
        "The ℓ1 cost at which each method reaches a validity: mean ± 95% interval over the seeds that "
        "reach it, counted in brackets unless all do. Each seed's setting is picked with hindsight, for "
        "every method alike."
    )
    return Table(f"costs-{actions}", caption, frame, summary=True)


def _interval(values: pd.Series) -> str | None:
    if not values.count():
        return None
    spread = f" ± {half_width(values):.2f}" * int(values.count() > 1)
    return f"{values.mean():.2f}{spread}" + f" ({values.count()} of {len(values)})" * int(values.hasnans)


def _winners(actions: str, costs: pd.DataFrame) -> Table:
    lines = []
    for dataset, part in costs.groupby("Data set", sort=False):
        by_method = {target: part[target].droplevel(0).unstack("Method").dropna(axis=1) for target in part}
        lines.append({"Data set": dataset} | {target: _winner(table) for target, table in by_method.items()})
    caption = (
        "The cheapest method among those that reach the validity on every seed. In brackets are those "
        "that it does not beat by a paired 95% interval."
    )
    return Table(f"winners-{actions}", caption, pd.DataFrame(lines), summary=True)


def _winner(costs: pd.DataFrame) -> str | None:
    """``costs`` has a row for each seed and a column for each method."""
    if costs.empty:
        return None
    best, *others = costs.mean().sort_values(kind="stable").index
    close = [name for name in others if not (gap := costs[name] - costs[best]).mean() > half_width(gap)]
    return best + f" ({', '.join(close)})" * bool(close)


def _curves(curves: pd.DataFrame, canvas: Any) -> None:
    methods, datasets = list(curves["method"].unique()), list(curves["dataset"].unique())
    points = curves.groupby(["dataset", "method", "value"], sort=False).agg(
        l1=("l1", "mean"), m2=("m2", "mean"), error=("m2", half_width), advice=("advice", "mean")
    )
    axes = dict(zip(datasets, panels(canvas, datasets, columns=2, sharey=True), strict=True))
    shown = points[(points["advice"] >= _LEAST_ADVISED) & (points["l1"] > 0)]
    for (dataset, method), line in shown.groupby(["dataset", "method"], sort=False):
        look = style(methods.index(method))
        axes[dataset].errorbar(
            line["l1"], line["m2"], line["error"], fmt="none", color=look["color"], alpha=0.25
        )
        axes[dataset].plot(line["l1"], line["m2"], label=method, **look)
        axes[dataset].set(xscale="log", xlabel="ℓ1 cost", ylabel="M2", ylim=(-0.04, 1.04))
    legend(canvas, 5)
