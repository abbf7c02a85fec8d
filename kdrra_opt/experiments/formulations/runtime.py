"""How fast each solver is: cold, in batches, and as instances grow."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from kdrra_opt.experiments.formulations.analysis import (
    REFUSED,
    SHIFT_SECONDS,
    contests,
    in_order,
    profile,
    rows_of,
    shifted_mean,
)
from kdrra_opt.experiments.study import Row
from kdrra_opt.reports.document import Block, Figure, Table
from kdrra_opt.reports.plots import legend, panels, style, tick_at

PHASES = {"build_seconds": "build", "transfer_seconds": "transfer", "solve_seconds": "solve"}
SIZES = ["variables", "integers", "rows", "cones", "nonzeros"]
_GROWING = ("atoms", "features", "shifts")
_SERIES = ["formulation", "contender"]
_HEADINGS = {"contender": "solver"}
Grids = list[tuple[Row, pd.DataFrame]]


class Timing:
    """Gives each solver one look in all figures."""

    def __init__(self, rows: pd.DataFrame, limit: float) -> None:
        self._rows, self._limit = rows, limit
        ranked = rows.contender[~rows.status.isin(REFUSED)].unique()
        self._styles = {name: style(index) for index, name in enumerate(ranked)}

    def cold(self, grids: Grids) -> list[Block]:
        parts: list[Block] = []
        for grid, own in grids:
            if len(rows := contests(own, self._limit)):
                parts += self._cold_grid(grid["name"], rows, own.contender[own.status == "unlicensed"])
        method = (
            "A cold solve is one applicant from the Gram matrix to the checked answer, in a process that has "
            "already imported and compiled its code. It is solved if, within the limit of "
            f"{self._limit:g} s, its answer is checked and proved optimal, or it proves infeasibility and no "
            "checked answer refutes that. Any other run counts at the limit; unsupported and unlicensed ones "
            f"are left out. Means are shifted geometric means, with a shift of {1e3 * SHIFT_SECONDS:g} ms. "
            "The ratio compares a solver with the fastest on each of the same problems."
        )
        if "run" in self._rows:
            method += " Several runs are joined, so a ratio between runs also compares their machines."
        return [method, *parts] if parts else []

    def batches(self, grids: list[Row]) -> list[Block]:
        parts: list[Block] = []
        for grid in grids:
            batch = contests(rows_of(grid, self._rows, "batch"), self._limit)
            cold = contests(rows_of(grid, self._rows), self._limit)
            batch["instance"] = batch.instance.str.replace(r" batch=\d+$", "", regex=True)
            pairs = batch.merge(cold, on=["instance", "point", *_SERIES], suffixes=("", "_cold"))
            if pairs.empty:
                continue
            groups = pairs.groupby(_SERIES, sort=False)
            table = groups.agg(applicants=("solved", "size"), solved=("solved", "sum"))
            table["cold, ms"], table["batch, ms"] = (
                1e3 * groups.charged_cold.mean(),
                1e3 * groups.charged.mean(),
            )
            table["speed-up"] = table["cold, ms"] / table["batch, ms"]
            caption = (
                f"Grid {grid['name']}: arithmetic mean time for an applicant, solved alone and in a batch "
                f"of up to {grid['points']:,}. A batch shares its set-up, and on highs its cuts too; solved "
                "counts the batch."
            )
            frame = table.reset_index().rename(columns=_HEADINGS)
            parts.append(Table(f"batch-{grid['name']}", caption, frame, summary=True))
        return parts

    def growth(self, grids: Grids) -> list[Block]:
        parts: list[Block] = []
        for grid, own in grids:
            for axis in [axis for axis in _GROWING if axis in grid["varied"]]:
                if (rows := contests(own, self._limit).dropna(subset=axis)).empty:
                    continue
                name = f"growth-{grid['name']}" + f"-{axis}" * (grid["name"] != axis)
                caption = (
                    f"Mean time of a cold solve as the number of {axis} grows. A hollow mark includes runs "
                    "that count at the time limit, the grey line. A solver's line ends where it refuses "
                    "the model."
                )
                parts.append(Figure(name, caption, partial(self._draw_growth, rows, axis), _size(rows)))
                means = 1e3 * rows.groupby([*_SERIES, axis], sort=False).charged.agg(shifted_mean)
                table = means.unstack(sort=False).sort_index(axis=1).rename(columns=f"{axis} = {{:g}}".format)
                frame = _by_formulation(table.reset_index(), rows)
                parts.append(Table(name, f"The same means in ms, by {axis}.", frame))
        return parts

    def _cold_grid(self, name: str, rows: pd.DataFrame, unlicensed: pd.Series) -> list[Block]:
        groups = rows.groupby(_SERIES, sort=False)
        table = groups.agg(runs=("solved", "size"), solved=("solved", "sum"))
        table["mean, ms"] = 1e3 * groups.charged.agg(shifted_mean)
        table["ratio"] = table["mean, ms"] / (1e3 * groups.best.agg(shifted_mean))
        ranking = _by_formulation(table.sort_values("ratio").reset_index(), rows)
        left_out = ", ".join(f"{count} of {solver}" for solver, count in unlicensed.value_counts().items())
        ranked = f"Grid {name}: cold solves." + f" Runs left out as unlicensed: {left_out}." * bool(left_out)
        profiles = (
            f"Grid {name}: Dolan–Moré performance profiles. A curve gives the share of a solver's runs that "
            "it solved within a factor of the fastest time on the same problem, by any solver or variant."
        )
        parts: list[Block] = [
            Table(f"runtime-{name}", ranked, ranking, summary=True),
            Figure(f"profile-{name}", profiles, partial(self._draw_profiles, rows), _size(rows)),
        ]
        if len(direct := rows.dropna(subset=list(PHASES))):
            phases = 1e3 * direct.groupby(_SERIES, sort=False)[list(PHASES)].median()
            phases = _by_formulation(phases.rename(columns=PHASES).reset_index(), rows)
            sizes = direct.groupby("formulation", sort=False)[SIZES].median().reset_index()
            timed = (
                f"Grid {name}: median ms that a direct solve takes to build its Pyomo model, hand it to the "
                "solver and solve it. Cuts build no such model."
            )
            formats = dict.fromkeys(SIZES, ",.0f")
            parts.append(Table(f"phases-{name}", timed, phases))
            parts.append(Table(f"sizes-{name}", f"Grid {name}: median size of the models.", sizes, formats))
        return parts

    def _draw_profiles(self, rows: pd.DataFrame, canvas: Any) -> None:
        right = 2 * max([2.0, *(rows.charged / rows.best)[rows.solved]])
        for axes, own in self._panels(canvas, rows):
            for name, series in own.groupby("contender", sort=False):
                ratios, shares = profile(series)
                steps = np.r_[1, ratios, right], np.r_[0, shares, shares.max(initial=0)]
                look = self._styles[name] | {"markevery": [len(ratios)]}
                axes.step(*steps, where="post", label=name, **look)
            axes.set(xscale="log", xlim=(0.8, right), ylim=(-0.03, 1.03))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        self._finish(canvas, "time over the fastest", "runs solved")

    def _draw_growth(self, rows: pd.DataFrame, axis: str, canvas: Any) -> None:
        sizes = sorted(rows[axis].unique())
        for axes, own in self._panels(canvas, rows):
            axes.set(xscale="log", yscale="log", ylim=(500 * rows.charged.min(), 2e3 * self._limit))
            axes.axhline(1e3 * self._limit, color="#999999", linewidth=0.8)
            for name, series in own.groupby("contender", sort=False):
                groups, look = series.groupby(axis), self._styles[name]
                means = 1e3 * groups.charged.agg(shifted_mean)
                axes.plot(means, label=name, **look)
                axes.plot(means[~groups.solved.all()], markerfacecolor="white", **look | {"linestyle": ""})
            tick_at(axes, sizes)
        self._finish(canvas, axis, "time, ms")

    def _panels(self, canvas: Any, rows: pd.DataFrame) -> list[tuple[Any, pd.DataFrame]]:
        parts = dict(list(rows.groupby("formulation", sort=False)))
        grid = panels(canvas, list(parts), _columns(rows), sharex=True, sharey=True)
        for axes in grid[-_columns(rows) :]:
            axes.tick_params(labelbottom=True)
        return list(zip(grid, parts.values(), strict=True))

    def _finish(self, canvas: Any, across: str, up: str) -> None:
        columns = canvas.axes[0].get_gridspec().ncols
        for axes in canvas.axes[-columns:]:
            axes.set_xlabel(across)
        for axes in canvas.axes[::columns]:
            axes.set_ylabel(up)
        legend(canvas, 6)


def _columns(rows: pd.DataFrame) -> int:
    count = rows.formulation.nunique()
    return 2 if count == 4 else min(count, 3)


def _size(rows: pd.DataFrame) -> tuple[float, float]:
    columns = _columns(rows)
    return 7.0 if columns > 1 else 4.5, 0.9 + 1.8 * math.ceil(rows.formulation.nunique() / columns)


def _by_formulation(table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """``table`` with its formulations together, in the study's order."""
    ordered = in_order(table, rows.formulation.unique())
    return ordered.rename(columns=_HEADINGS)
