"""Tables 1 and 2 of Zhao et al., with the published figures beside the measured ones."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kdrra_opt.experiments.data_shift.case import RETRAINED
from kdrra_opt.experiments.study import Study
from kdrra_opt.reports.document import Figure, Section, Table
from kdrra_opt.reports.plots import legend, panels, style

_KEYS = ["dataset", "split", "method"]
_MEASURES = ["found", "certified", "v1", "v2", "v2_updated", "l1", "lof", "seconds"]
_SHARED = ["rungs", "build_seconds", "test_seconds", "radius", "slack"]
_PUBLISHED = ["v1", "v2", "l1", "lof", "seconds"]
_FORMATS = {
    **dict.fromkeys(["found", "certified", "v1", "v2", "v2 updated", "paper v1", "paper v2"], ".0%"),
    **dict.fromkeys(["l1", "paper l1"], ".3f"),
    **dict.fromkeys(["lof", "paper lof"], ".2f"),
    "break-even": ",.0f",
}


def sections(study: Study, rows: pd.DataFrame) -> Iterator[Section]:
    rows = rows.reindex(columns=[*_KEYS, "point", *_MEASURES, *_SHARED]).dropna(subset="point")
    if rows.empty:
        return
    groups = rows.astype(dict.fromkeys(_MEASURES + _SHARED, float)).groupby(_KEYS, sort=False)
    means = groups[_MEASURES + _SHARED].mean().assign(applicants=groups.size()).reset_index()
    published = pd.DataFrame(
        study.parameters.get("_published", []), columns=["dataset", "method", *_PUBLISHED]
    )
    published = published.astype(dict.fromkeys(_PUBLISHED, float)).rename(
        columns={name: f"paper {name}" for name in _PUBLISHED}
    )
    means = means.merge(published, how="left").rename(columns={"v2_updated": "v2 updated"})
    yield Section("Protocol", [_protocol(study.parameters), _MEANINGS], summary=True)
    figure = Figure(
        "validity", "Validity after retraining against cost.", partial(_draw, means), (7.5, 4.8), True
    )
    yield Section("Validity and cost", [figure, *_validity_tables(means)])
    yield Section("Time", [Table("time", _TIME, _times(means), _FORMATS, summary=True)])


def _protocol(fields: dict[str, Any]) -> str:
    seeds = ", ".join(map(str, fields["seeds"]))
    return (
        f"Seeds: {seeds}, each with up to {fields['applicants']} rejected source rows as applicants. Each "
        f"side of a split is cut to at most {fields['rows']:,} rows. Networks train by Adam for at most "
        f"{fields['epochs']} epochs. The sampled certificates hold for a share of {fields['share']} at "
        f"confidence {fields['confidence']}, after up to 100 rungs. A random tenth of the new rows sets the "
        "transport radius, and is the recent evidence of kdrra and bkdrra; five such tenths set the box."
    )


_MEANINGS = (
    "v1 is the share of applicants whose advice the current network accepts, v2 the same for "
    f"{RETRAINED} networks retrained from scratch on the old and new rows, and v2 updated for the current "
    "one after an epoch on the new rows. No advice counts as invalid. As in the paper, a generator-certifier "
    "ladder that ends without a pass is judged by its last action, which is found but not certified. l1 is "
    "the mean change of an encoded column, and lof the mean of +1 for an inlier and -1 for an outlier. The "
    "paper has one set of figures for a data set, shown here beside both splits."
)
_TIME = (
    "Table 2: CPU seconds for one counterfactual by the MILP ladder, its rungs, and milliseconds for one "
    "test of a point. APΔS searches for its largest box, as in the paper. Break-even is the number of "
    "points whose cheaper tests repay the ensemble's build. The paper's seconds are from its own machine."
)


def _validity_tables(means: pd.DataFrame) -> Iterator[Table]:
    columns = ["method", "found", "certified", "v1", "v2", "v2 updated", "l1", "lof", "seconds"]
    columns += [f"paper {name}" for name in _PUBLISHED[:-1]]
    for number, ((dataset, split), part) in enumerate(means.groupby(_KEYS[:2], sort=False), start=1):
        caption = (
            f"Table 1 for {dataset}, {split}: {part['applicants'].max()} applicants, transport radius "
            f"{part['radius'].max():.3g}, box half-width {part['slack'].max():.3g}."
        )
        yield Table(
            f"validity-{number}", caption, part[columns].dropna(axis=1, how="all"), _FORMATS, summary=True
        )


def _times(means: pd.DataFrame) -> pd.DataFrame:
    cases = means.drop_duplicates(_KEYS[:2]).set_index(_KEYS[:2]).index
    box, ours = (
        means[means["method"] == name].set_index(_KEYS[:2]).reindex(cases)
        for name in ("milp-apds", "milp-wasserstein")
    )
    saved = box["test_seconds"] - ours["test_seconds"]
    columns = {
        "APΔS s": box["seconds"],
        "Wasserstein s": ours["seconds"],
        "APΔS rungs": box["rungs"],
        "Wasserstein rungs": ours["rungs"],
        "paper APΔS s": box["paper seconds"],
        "paper Wasserstein s": ours["paper seconds"],
        "APΔS test ms": 1000 * box["test_seconds"],
        "Wasserstein test ms": 1000 * ours["test_seconds"],
        "build s": ours["build_seconds"],
        "break-even": np.ceil(ours["build_seconds"] / saved.where(saved > 0)),
    }
    return pd.DataFrame(columns).reset_index()


def _draw(means: pd.DataFrame, canvas: Any) -> None:
    cases = means.groupby(_KEYS[:2], sort=False)
    order = list(means["method"].unique())
    grid = panels(canvas, [", ".join(name) for name, _ in cases], sharey=True)
    for axes, (_, part) in zip(grid, cases, strict=True):
        for row in part.itertuples():
            look: dict[str, Any] = style(order.index(row.method)) | {"linestyle": "", "markersize": 5}
            axes.plot(row.l1, row.v2, label=row.method, clip_on=False, **look)
        axes.set(xlim=(0, None), ylim=(0, 1.03))
    canvas.supylabel("v2", size="medium")
    for axes in grid:
        axes.set_xlabel("l1")
    legend(canvas, 5)
