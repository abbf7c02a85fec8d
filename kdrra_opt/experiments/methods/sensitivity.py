"""Validity and cost as one setting varies."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from kdrra_opt.reports.document import Figure, Section, Table
from kdrra_opt.reports.plots import legend, style


def sensitivity_sections(rows: pd.DataFrame) -> Iterator[Section]:
    for number, (setting, part) in enumerate(rows.groupby("setting", sort=False), 1):
        groups = part.assign(value=part["value"].astype(str)).groupby(
            ["place", "method", "value"], sort=False
        )
        means = groups[["m2", "l1", "advice"]].mean().reset_index()
        frame = means[["method", "value"]].drop_duplicates()
        for place, cells in means.assign(text=means.apply(_cell, axis=1)).groupby("place", sort=False):
            frame = frame.merge(
                cells[["method", "value", "text"]].rename(columns={"text": place}), how="left"
            )
        title = f"Varying {setting}" if setting else "Fixed settings"
        caption = f"{title}: M2 at mean ℓ1 cost, and in brackets the share advised where it is not everyone."
        table = Table(
            f"sweep-{number}",
            caption,
            frame.rename(columns={"method": "Method", "value": "Value"}),
            summary=True,
        )
        draw = partial(_lines, means, setting)
        figure = Figure(
            f"sensitivity-{number}", f"{title}: M2 above, ℓ1 cost below.", draw, (7.5, 4.4), number <= 2
        )
        yield Section(title, [figure, table])


def _cell(row: pd.Series) -> str:
    if not row["advice"]:
        return "no advice"
    return f"{row['m2']:.2f} at {row['l1']:.2f}" + f" ({row['advice']:.0%})" * (row["advice"] < 1)


def _lines(means: pd.DataFrame, setting: str, canvas: Any) -> None:
    """Values are spaced evenly, since a sweep may mix scales, or numbers and names."""
    places, methods, values = (list(means[column].unique()) for column in ("place", "method", "value"))
    ordered = pd.to_numeric(pd.Series(values), errors="coerce").notna().all()
    grid = canvas.subplots(2, len(places), sharex=True, squeeze=False)
    for (above, below), place in zip(grid.T, places, strict=True):
        for method, line in means[means["place"] == place].groupby("method", sort=False):
            look = style(methods.index(method)) | ({} if ordered else {"linestyle": ""})
            above.plot(line["value"].map(values.index), line["m2"], label=method, **look)
            below.plot(line["value"].map(values.index), line["l1"], **look)
        above.set(title=place, ylim=(-0.04, 1.04))
        below.set_xticks(range(len(values)), values, rotation=90 * (sum(map(len, values)) > 16))
        below.set(xlabel=setting, ylim=(0, 1.1 * below.get_ylim()[1]))
    grid[0, 0].set_ylabel("M2")
    grid[1, 0].set_ylabel("ℓ1 cost")
    legend(canvas)
