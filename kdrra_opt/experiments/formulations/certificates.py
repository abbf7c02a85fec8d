"""The certificate beside its stress test, and a picture of one worst case."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kdrra_opt.experiments.formulations.tightness import pooled
from kdrra_opt.experiments.study import Row
from kdrra_opt.reports.document import Block, Figure, Table
from kdrra_opt.reports.plots import COLORS, legend, panels

_LARGEST_AREA = 400  # in square points, for the heaviest atom


def blocks(grids: list[tuple[Row, pd.DataFrame]]) -> list[Block]:
    answers = pooled(grids).dropna(subset="stress")
    if answers.empty:
        return []
    table = (
        answers.assign(above=answers.stress > answers.delta)
        .groupby("problem", sort=False)
        .agg(
            actions=("stress", "size"),
            certificate=("worst_case", "mean"),
            **{"stress test": ("stress", "mean"), "stress test above δ": ("above", "mean")},
        )
        .reset_index(names="formulation")
    )
    formats = {"certificate": ".3f", "stress test": ".3f", "stress test above δ": ".0%"}
    parts: list[Block] = [
        "The certificate says that no distribution on the instance's atoms, within MMD ε of the centre, "
        "rejects the action with probability above δ. It is not a bound over all models. The stress test "
        "adds each sample's nearest rejecting model to the atoms and takes the worst case again, which "
        "gives a lower bound on the worst case over all models.",
        Table("stress", "The mean certified worst case beside the mean stress test.", table, formats, True),
    ]
    if len(pictured := answers.dropna(subset="_atoms")):
        row = pictured.loc[pictured.worst_case.idxmax()]
        caption = (
            f"Where the worst case puts its mass, for the {row.problem} action of applicant {row.point} of "
            f"{row.instance} (first shift). Each mark is a future model, with an area that follows its "
            "probability. Models in the shaded part reject the action."
        )
        parts.append(Figure("worst-case", caption, partial(_draw_masses, row["_atoms"])))
    return parts


def _draw_masses(atoms: Row, canvas: Any) -> None:
    score, distance, worst = (np.array(atoms[name]) for name in ("score", "distance", "weight"))
    sampled = np.arange(len(score)) < atoms["samples"]
    center = sampled / sampled.sum()
    named = {"The centre": center, "The worst case": worst}
    titles = [f"{name} rejects with probability {mass[score <= 0].sum():.3f}" for name, mass in named.items()]
    left = score.min() - 0.06 * np.ptp(score)
    for axes, mass in zip(panels(canvas, titles, sharex=True, sharey=True), named.values(), strict=True):
        area = _LARGEST_AREA * mass.clip(min=0) / max(center.max(), worst.max())
        axes.axvspan(left, 0, color="#eeeeee", zorder=0)
        for label, chosen, color in zip(("sampled", "synthetic"), (sampled, ~sampled), COLORS, strict=False):
            look: Row = {"color": color, "alpha": 0.5, "linewidths": 0, "clip_on": False}
            axes.scatter(score[chosen], distance[chosen], area[chosen], **look)
            axes.plot([], "o", color=color, alpha=0.5, label=f"{label} model" if chosen.any() else None)
        empty = mass < 1e-9
        axes.plot(score[empty], distance[empty], "x", ms=2.5, mew=0.5, color="#666666", label="no mass")
        axes.margins(y=0.1)
        axes.set(xlabel="the model's score at the action", xlim=(left, None))
    canvas.axes[0].set_ylabel("the model's MMD from the centre")
    legend(canvas)
