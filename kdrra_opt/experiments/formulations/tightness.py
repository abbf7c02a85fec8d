"""What each surrogate costs over the exact optimum, and how much risk it claims."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import offset_copy

from kdrra_opt.experiments.formulations.analysis import optima
from kdrra_opt.experiments.study import Row
from kdrra_opt.reports.document import Block, Figure, Table
from kdrra_opt.reports.plots import legend, style, tick_at

_SWEPT = {
    "delta": "risk allowed, δ",
    "radius": "radius, ε",
    "gamma": "γ",
    "gamma_scale": "kernel's γ over its default",
}
Sweeps = dict[str, pd.DataFrame]


def pooled(grids: list[tuple[Row, pd.DataFrame]]) -> pd.DataFrame:
    rows = pd.concat([own for _, own in grids])
    return optima(rows[~rows.index.duplicated()])


def blocks(grids: list[tuple[Row, pd.DataFrame]]) -> list[Block]:
    if not grids or (best := pooled(grids)).empty:
        return []
    table = best.groupby(["source", "problem"], sort=False).apply(_summary).reset_index()
    table = table.rename(columns={"source": "instances", "problem": "formulation"})
    formats = dict.fromkeys(["problems", "infeasible", "compared"], ",.0f") | {"root gap": ".0%"}
    formats |= dict.fromkeys(["claimed risk", "true risk"], ".3f")
    parts: list[Block] = [
        "The exact optimum is that of miqcp. A cost is compared only where both optima are proved, so hard "
        "instances and those on which a surrogate is infeasible drop out of its ratio. A cheaper action is "
        "also nearer the boundary: tightness says nothing of validity after a real shift.",
        Table(
            "tightness",
            "Over all sweeps: cost over the exact optimum (geometric mean and largest), the mean risk that "
            "the formulation claims at its optimum, the mean true worst case there, and the mean share of "
            "the exact optimum that the continuous relaxation of the big-M model misses.",
            table,
            formats,
            summary=True,
        ),
    ]
    sweeps: Sweeps = {}
    for grid, own in grids:
        if len(own := optima(own)):
            sweeps = {axis: own for axis in _SWEPT if axis in grid["varied"]} | sweeps
    sweeps = {axis: sweeps[axis] for axis in _SWEPT if axis in sweeps}
    width, problems = min(7.0, 2 + 2.5 * len(sweeps)), list(best.problem.unique())
    for name, measure, draw, height, caption in _FIGURES:
        if shown := {axis: own for axis, own in sweeps.items() if own[measure].notna().any()}:
            drawn = partial(draw, shown, problems)
            parts.append(
                Figure(name, caption + _held(shown), drawn, (width, height), summary=name == "tightness")
            )
    return parts


def _held(sweeps: Sweeps) -> str:
    """The values of δ and ε in the panels that do not vary them."""
    held = []
    for name, symbol in (("delta", "δ"), ("radius", "ε")):
        values = {value for axis, rows in sweeps.items() if axis != name for value in rows[name].dropna()}
        if len(values) == 1:
            held.append(f"{symbol} = {values.pop():g}")
    return f" Unless varied, {' and '.join(held)}." if held else ""


def _summary(rows: pd.DataFrame) -> pd.Series:
    proved = rows[rows.optimum.notna()]
    return pd.Series(
        {
            "problems": len(rows),
            "infeasible": rows.infeasible.sum(),
            "compared": rows.ratio.count(),
            "cost ratio": np.exp(np.log(rows.ratio).mean()),
            "largest": rows.ratio.max(),
            "claimed risk": proved.claimed.mean(),
            "true risk": proved.worst_case.mean(),
            "root gap": rows.root_gap.mean(),
        }
    )


def _sweep_panels(canvas: Any, sweeps: Sweeps, label: str, height: int = 1) -> Any:
    grid = canvas.subplots(height, len(sweeps), squeeze=False, sharey=True, sharex="col")
    for axes, (axis, rows) in zip(grid[-1], sweeps.items(), strict=True):
        values = sorted(rows[axis].dropna().unique())
        axes.set(xlabel=_SWEPT[axis], xscale="log" if values[0] > 0 else "linear")
        tick_at(axes, values)
    grid[0, 0].set_ylabel(label)
    return grid


def _quartiles(
    axes: Any, rows: pd.DataFrame, axis: str, measure: str, label: str, index: int, offset: float = 0
) -> None:
    if len(rows := rows.dropna(subset=measure)):
        quartiles = rows.groupby(axis)[measure].quantile(np.array([0.25, 0.5, 0.75])).unstack()
        aside = offset_copy(axes.transData, axes.figure, x=offset, units="points")
        look = style(index)
        axes.plot(quartiles[0.5], label=label, transform=aside, **look)
        axes.vlines(quartiles.index, quartiles[0.25], quartiles[0.75], look["color"], lw=0.8, transform=aside)
        axes.update_datalim([(value, end) for value, ends in quartiles.iterrows() for end in ends])
        axes.margins(x=0.1)


def _draw_costs(sweeps: Sweeps, problems: list[str], canvas: Any) -> None:
    (row,) = _sweep_panels(canvas, sweeps, "cost over the exact optimum")
    row[0].set_yscale("log")
    for axes, (axis, rows) in zip(row, sweeps.items(), strict=True):
        for index, problem in enumerate(problems):
            label = "miqcp (exact)" if problem == "miqcp" else problem
            offset = 2 * index - len(problems) + 1  # in points, so that the bars do not hide each other
            _quartiles(axes, rows[rows.problem == problem], axis, "ratio", label, index, offset)
    row[0].set_ylim(0.9, max(2.1, row[0].get_ylim()[1]))
    legend(canvas, 6)


def _draw_risks(sweeps: Sweeps, problems: list[str], canvas: Any) -> None:
    grid = _sweep_panels(canvas, sweeps, "claimed risk over δ", 2)
    grid[1, 0].set(ylabel="true worst case over δ", ylim=(-0.05, 1.05))
    for row, measure in zip(grid, ("claimed", "worst_case"), strict=True):
        for axes, (axis, rows) in zip(row, sweeps.items(), strict=True):
            proved = rows[rows.optimum.notna()]
            shares = (proved[measure] / proved.delta).groupby([proved.problem, proved[axis]]).mean()
            for index, problem in enumerate(problems):
                if problem in shares.index:
                    # Later marks are smaller, so that series that coincide all show.
                    size = 3 + 1.3 * (len(problems) - 1 - index)
                    axes.plot(
                        shares[problem], label=problem, ms=min(size, 9), fillstyle="none", **style(index)
                    )
    legend(canvas, 6)


def _draw_root_gaps(sweeps: Sweeps, problems: list[str], canvas: Any) -> None:
    (row,) = _sweep_panels(canvas, sweeps, "root gap")
    for axes, (axis, rows) in zip(row, sweeps.items(), strict=True):
        _quartiles(axes, rows, axis, "root_gap", "miqcp", problems.index("miqcp"))
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    row[0].set_ylim(-0.02, 1.02)


_QUARTILES = "Lines are medians over instances and applicants; bars span the middle half."
_FIGURES = (
    ("tightness", "ratio", _draw_costs, 2.8, f"Each formulation's cost over the exact optimum. {_QUARTILES}"),
    (
        "claimed-risk",
        "optimum",
        _draw_risks,
        4.2,
        "The risk that each formulation claims at its optimum, and the true worst case there, as mean "
        "shares of δ. What a surrogate claims but does not use is its conservatism.",
    ),
    (
        "root-gap",
        "root_gap",
        _draw_root_gaps,
        2.3,
        f"The share of the exact optimum that the big-M model's continuous relaxation misses. {_QUARTILES}",
    ),
)
