"""Every method at one setting, beside the published figures."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from kdrra_opt.reports.document import Figure, Section, Table
from kdrra_opt.reports.plots import legend, panels, style

LABELS = {"m1": "M1", "m2": "M2", "l1": "ℓ1", "l2": "ℓ2"}
_CLEARLY_CHEAPER = 0.99


def table_sections(rows: pd.DataFrame, published: pd.DataFrame, plotted: list[str]) -> Iterator[Section]:
    swept = rows["method"] + " " + rows["setting"] + "=" + rows["value"].astype(str)
    labels = rows["method"].where(rows["setting"] == "", swept)
    groups = rows.assign(method=labels).groupby(["place", "method"], sort=False)
    ours = (
        groups[[*LABELS, "seconds", "advice"]].mean().join(groups[list(LABELS)].std(ddof=0).add_suffix("_sd"))
    )
    paper = published.set_index(["dataset", "method"]).reindex(ours.index).add_prefix("paper_")
    results = ours.join(paper).reset_index()
    places = list(results.groupby("place", sort=False))
    caption = "Validity after the shift against cost. Filled marks are measured, and hollow ones published."
    size = (7.0, 1.0 + 2.6 * ((len(places) + 1) // 2))
    shown = results[results["method"].isin(labels[rows["method"].isin(plotted)])]
    figure = Figure("validity-cost", caption, partial(_scatter, shown), size, summary=True)
    tables = [_results(number, *place) for number, place in enumerate(places, 1)]
    yield Section("Validity and cost", [figure, *tables])
    yield Section("Time", [_runtimes(results)])


def _results(number: int, place: str, results: pd.DataFrame) -> Table:
    frame = pd.DataFrame({"Method": results["method"], "Advice": results["advice"]})
    for measure, label in LABELS.items():
        frame[label] = _with_deviation(results, measure)
        if results[f"paper_{measure}"].notna().any():
            frame[f"{label}, paper"] = _with_deviation(results, f"paper_{measure}")
    frame["Beaten by"] = [_beaten_by(results, row) for row in results.itertuples()]
    sources = " and ".join(results["paper_source"].dropna().unique())
    caption = (
        f"{place}: mean ± standard deviation over applicants{f', beside {sources}' * bool(sources)}. "
        "The last column names the cheapest method with a lower ℓ1, and an M1 and M2 as high to two decimals."
    )
    return Table(f"results-{number}", caption, frame, {"Advice": ".0%"}, summary=True)


def _with_deviation(results: pd.DataFrame, column: str) -> list[str | None]:
    pairs = zip(results[column], results[f"{column}_sd"], strict=True)
    return [None if pd.isna(mean) else f"{mean:.2f}" + f" ± {sd:.2f}" * pd.notna(sd) for mean, sd in pairs]


def _beaten_by(results: pd.DataFrame, row: Any) -> str | None:
    as_valid = (results["m1"].round(2) >= round(row.m1, 2)) & (results["m2"].round(2) >= round(row.m2, 2))
    better = results[as_valid & (results["l1"] < _CLEARLY_CHEAPER * row.l1)]
    return better.at[better["l1"].idxmin(), "method"] if len(better) else None


def _runtimes(results: pd.DataFrame) -> Table:
    frame = pd.DataFrame({"Method": results["method"].unique()})
    for place, part in results.set_index("method").groupby("place", sort=False):
        frame[place] = frame["Method"].map(1000 * part["seconds"])
        if part["paper_seconds"].notna().any():
            frame[f"{place}, paper"] = frame["Method"].map(1000 * part["paper_seconds"])
    caption = (
        "Processor milliseconds for each applicant, with the check and any LIME fits but no retraining. "
        "Published times are from another machine and other solvers."
    )
    formats = {column: ",.0f" for column in frame if column.endswith(", paper")}
    return Table("runtimes", caption, frame, formats, summary=True)


def _scatter(results: pd.DataFrame, canvas: Any) -> None:
    methods, places = list(results["method"].unique()), list(results["place"].unique())
    for axes, place in zip(panels(canvas, places, columns=2, sharey=True), places, strict=True):
        for row in results[(results["place"] == place) & (results["l1"] > 0)].itertuples():
            look: dict[str, Any] = style(methods.index(row.method)) | {"linestyle": "", "markersize": 6}
            axes.plot(row.l1, row.m2, label=row.method, **look)
            axes.plot(row.paper_l1, row.paper_m2, markerfacecolor="none", **look)
            axes.set_xscale("log")
        axes.set(xlabel="ℓ1 cost", ylabel="M2", ylim=(-0.04, 1.04))
    legend(canvas, 5)
