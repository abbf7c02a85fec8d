"""Validity and cost for each set of shifts."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kdrra_opt.experiments.study import Study
from kdrra_opt.reports.document import Block, Figure, Section, Table
from kdrra_opt.reports.plots import legend, style

_CASE = ["method", "shift", "scaling"]
_FORMATS = {
    **dict.fromkeys(["validity", "lowest validity", "mean validity", "with advice"], ".3f"),
    **dict.fromkeys(["cost", "mean ℓ1", "worst seed", "MMD"], ".2f"),
}
_READING = (
    "Validity is the share of 100 models, each fitted to 20% of the shifted rows, that accept the advice; "
    "an applicant without advice counts as 0. Cost is mean ℓ1 cost over that of the limit, the cheapest "
    "action that the worst tenth of those models accepts on average, for the applicants who have both. "
    "Validities are averaged over seeds; costs are geometric means over seeds and cases. "
    "MMD is the distance of those models from the centre of the ball. "
    "A case without figures has no applicants: its source model rejects nobody."
)


def sections(study: Study, rows: pd.DataFrame) -> Iterator[Section]:
    yield Section("How to read this", [_READING], summary=True)
    numbers = ["m2", "l1", "limit", "mmd"]
    rows = rows.reindex(columns=["set", *_CASE, "seed", *numbers]).astype(dict.fromkeys(numbers, float))
    for number, (name, own) in enumerate(rows.groupby("set", sort=False)):
        targets = study.parameters["sets"][name].get("targets", {})
        cases = _cases(own)
        overall = _overall(cases, targets)
        blocks: list[Block] = [
            Table(f"overall-{number}", "Over all shifts and scalings.", overall, _FORMATS, summary=True)
        ]
        aimed = cases["method"].isin(list(targets)) | (not targets)
        for part, caption, summary in [
            (aimed, "Each shift and scaling.", True),
            (~aimed, "The other methods.", False),
        ]:
            if part.any():
                blocks.append(Table(f"cases-{number}-{len(blocks)}", caption, cases[part], _FORMATS, summary))
        caption = "The lowest validity against cost: up and to the left is better."
        blocks.append(Figure(f"frontier-{number}", caption, partial(_draw, overall), (7, 4), not number))
        yield Section(str(name), blocks)


def _geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values).mean()))


def _cases(rows: pd.DataFrame) -> pd.DataFrame:
    both = rows["l1"].notna() & rows["limit"].notna()
    rows = rows.assign(
        found=rows["l1"].notna().astype(float).where(rows["m2"].notna()),
        paid=rows["l1"].where(both),
        least=rows["limit"].where(both),
    )
    seeds = rows.groupby([*_CASE, "seed"], sort=False).mean(numeric_only=True)
    columns = {
        "validity": ("m2", "mean"),
        "worst seed": ("m2", "min"),
        "cost": ("ratio", _geometric_mean),
        "mean ℓ1": ("l1", "mean"),
        "with advice": ("found", "mean"),
        "MMD": ("mmd", "mean"),
    }
    cases = (
        seeds.assign(ratio=seeds["paid"] / seeds["least"])
        .groupby(_CASE, sort=False)
        .agg(**columns)
        .reset_index()
    )
    return cases.iloc[np.argsort(pd.factorize(cases["method"])[0], kind="stable")]


def _overall(cases: pd.DataFrame, targets: dict[str, dict[str, float]]) -> pd.DataFrame:
    columns = {
        "lowest validity": ("validity", "min"),
        "mean validity": ("validity", "mean"),
        "cost": ("cost", _geometric_mean),
        "with advice": ("with advice", "mean"),
    }
    overall = cases.groupby("method", sort=False).agg(**columns)
    for method in overall.index.intersection(list(targets)):
        validity, cost = targets[method].get("validity", 0), targets[method].get("cost", np.inf)
        overall.loc[method, "target"] = f"validity ≥ {validity:g}, cost ≤ {cost:g}"
        met = overall.loc[method, "lowest validity"] >= validity and overall.loc[method, "cost"] <= cost
        overall.loc[method, "verdict"] = "met" if met else "missed"
    return overall.reset_index()


def _draw(overall: pd.DataFrame, canvas: Any) -> None:
    axes = canvas.subplots()
    for index, row in overall.iterrows():
        axes.plot(
            row["cost"],
            row["lowest validity"],
            label=row["method"],
            **style(index) | {"linestyle": "", "markersize": 6},
        )
    axes.set(xlabel="cost, as a multiple of the limit", ylabel="lowest validity", ylim=(-0.03, 1.03))
    legend(canvas, 6)
