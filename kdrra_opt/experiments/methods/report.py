"""The report of a method comparison."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from kdrra_opt.experiments.methods.claims import MEASURES, Claim
from kdrra_opt.experiments.methods.frontier import frontier_sections
from kdrra_opt.experiments.methods.plan import study_fields
from kdrra_opt.experiments.methods.sensitivity import sensitivity_sections
from kdrra_opt.experiments.methods.tables import table_sections
from kdrra_opt.experiments.study import Study
from kdrra_opt.reports.document import Section, Table, significant


def sections(study: Study, rows: pd.DataFrame) -> Iterator[Section]:
    fields = study_fields(study)
    rows = rows.reindex(
        columns=["dataset", "actions", "seed", "method", "setting", "value", "point", *MEASURES]
    )
    rows = rows.astype(dict.fromkeys(MEASURES, float)).assign(
        advice=rows["l1"].notna(),
        place=rows["dataset"].where(rows["actions"] == "free", rows["dataset"] + " with rules"),
    )
    deviations = [f"{measure}_sd" for measure in MEASURES]
    published = pd.DataFrame(study.parameters.get("_published", []))
    published = published.reindex(columns=["dataset", "method", "source", *MEASURES, *deviations])
    yield _protocol(fields, rows)
    if fields["claims"]:
        yield _claims([Claim.read(claim) for claim in fields["claims"]], rows, published)
    if fields["report"] == "frontier":
        yield from frontier_sections(rows, fields["targets"])
    elif fields["report"] == "sensitivity":
        yield from sensitivity_sections(rows)
    else:
        yield from table_sections(rows, published, fields["plotted"] or list(fields["methods"]))


def _protocol(fields: dict[str, Any], rows: pd.DataFrame) -> Section:
    solved = rows[rows["advice"]] if rows["advice"].any() else rows
    counts = (solved.groupby("place", sort=False)["point"].max() + 1).items()
    model = "network" if fields["network"] else "logistic regression"
    text = (
        f"Seeds: {', '.join(map(str, fields['seeds']))}. Applicants for each seed, drawn from the source "
        f"rows that the current {model} rejects: {', '.join(f'{place} {n}' for place, n in counts)}. "
        f"M1 is the share of them whose advice that model accepts. M2 is the mean share of 100 {model}s, "
        "each trained on 20% of the shifted rows, that accept it. An applicant without advice counts as 0 "
        "in both and is left out of the costs, which are distances on min-max scaled, one-hot features."
    )
    settings = [
        (name, ", ".join(f"{field} = {value}" for field, value in _flat(entries).items()) or "the defaults")
        for name, entries in fields["methods"].items()
    ]
    frame = pd.DataFrame(settings, columns=["Method", "Settings"])
    return Section("Protocol", [text, Table("methods", "The methods.", frame, summary=True)], summary=True)


def _flat(entries: dict[str, Any]) -> dict[str, Any]:
    return {field: value for field, value in entries.items() if field != "sweep"} | entries.get("sweep", {})


def _claims(claims: list[Claim], rows: pd.DataFrame, published: pd.DataFrame) -> Section:
    cited = published.assign(seed=0, point=0, setting="", value="")
    verdicts = []
    for claim in claims:
        line = {"Claim": claim.text}
        for place, part in rows.groupby("place", sort=False):
            left, right = claim.means(part)
            if pd.notna(left):
                verdict = "held" if claim.holds(left, right) else "FAILED"
                line[place] = f"{verdict}: {significant(left)}, {significant(right)}"
        pairs = [pair for _, part in cited.groupby("dataset") if pd.notna((pair := claim.means(part))[0])]
        if pairs:
            line["In the published figures"] = f"{sum(claim.holds(*pair) for pair in pairs)} of {len(pairs)}"
        verdicts.append(line)
    caption = (
        "Each claim with the two means that it compares. Costs are compared on the applicants whom both "
        "methods advise. Validities within 0.005, and costs or times within 0.5%, count as equal."
    )
    return Section("Claims", [Table("claims", caption, pd.DataFrame(verdicts), summary=True)])
