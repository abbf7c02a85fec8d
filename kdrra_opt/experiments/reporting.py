"""From saved runs to the report, its files and the summary."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from kdrra_opt.core.errors import InputError
from kdrra_opt.experiments.store import Run, refuse_foreign_files, write_rows
from kdrra_opt.experiments.study import KINDS, Study, digest
from kdrra_opt.reports.document import Block, Report, Section, Table
from kdrra_opt.reports.files import make_folder, write_file
from kdrra_opt.reports.writing import write_report, write_summary


def report_runs(folders: Sequence[Path], out: Path | None = None, summary: Path | None = None) -> Path:
    """Report on one run, or on several of one study, whose rows then gain a ``run`` column."""
    runs = list({run.record["id"]: run for run in map(Run.read, folders)}.values())
    _check_joinable(runs)
    out = _output_folder(runs, out)
    frames = [run.rows() for run in runs]
    if len(runs) > 1:
        frames = [frame.assign(run=number) for number, frame in enumerate(frames, 1)]
    rows, study = pd.concat(frames, ignore_index=True), runs[0].study
    if rows.empty:
        raise InputError(f"{runs[0].folder} holds no rows yet")
    kind = KINDS[study.kind]
    if annotate := getattr(kind, "annotate", None):
        rows = annotate(study, rows)
    write_rows(rows, out)
    sections = [*kind.sections(study, rows), *_failures(rows), _setup(runs)]
    report = Report(study.title, sections, _introduction(runs))
    for outdated in out.glob("tables/failures.*"):  # a retry may have left none
        outdated.unlink()
    write_report(report, out / "report.html", out)
    if summary is not None:
        write_summary(report, summary)
    return out / "report.html"


def _check_joinable(runs: list[Run]) -> None:
    first = runs[0].study
    inputs: dict[str, str] = {}
    for run in runs:
        study = run.study
        # One machine may lack a data set, but those that two have must be the same.
        same_inputs = all(
            inputs.setdefault(name, content) == content for name, content in study.inputs.items()
        )
        if not same_inputs or _comparable(study) != _comparable(first):
            raise InputError(
                f"{runs[0].folder} and {run.folder} are runs of different studies: "
                "joined runs may differ only in their machine and their solvers"
            )


def _comparable(study: Study) -> str:
    return digest([study.kind, _as_written(study) | {"solvers": None}])


def _as_written(study: Study) -> dict[str, object]:
    return {name: value for name, value in study.parameters.items() if not name.startswith("_")}


def _output_folder(runs: list[Run], out: Path | None) -> Path:
    if len(runs) == 1 and (out is None or out.resolve() == runs[0].folder.resolve()):
        return runs[0].folder
    if out is None or (out / "run.json").exists():
        raise InputError("give --out a folder that holds no run, so that no run's own report is replaced")
    if not (out / "report.json").exists():
        refuse_foreign_files(out)
    make_folder(out)
    write_file(out / "report.json", pd.Series([run.record["id"] for run in runs]).to_json(orient="values"))
    return out


def _introduction(runs: list[Run]) -> list[str]:
    study = runs[0].study
    paragraphs = [text for text in study.description.split("\n\n") if text.strip()]
    if study.quick:
        paragraphs.append("This is a quick run: it shows that the study works, and is too small to cite.")
    for run in runs:
        paragraphs += run.study.notes
        if (done := len(run.finished)) < (planned := len(run.record["tasks"])):
            paragraphs.append(f"A run is unfinished: it holds {done:,} of {planned:,} tasks.")
    return list(dict.fromkeys(paragraphs))


def _failures(rows: pd.DataFrame) -> list[Section]:
    if not {"status", "message"} <= set(rows.columns):
        return []
    failed = rows[(rows.status == "error") | rows.message.astype(str).str.startswith("killed:")]
    if failed.empty:
        return []
    counts = failed[["status", "message"]].fillna("").value_counts().head(20).reset_index(name="rows")
    caption = f"The commonest messages of the {len(failed):,} rows that failed. results.csv has every row."
    return [Section("Failures", [Table("failures", caption, counts, summary=True)])]


def _setup(runs: list[Run]) -> Section:
    blocks: list[Block] = []
    for number, run in enumerate(runs, 1):
        label = f"Run {number}: " if len(runs) > 1 else ""
        text = "{processor}, {cores} cores, {system}. Workers: {workers}, of one thread each. {software}."
        blocks.append(label + text.format_map(run.record["machine"]))
    fields = pd.json_normalize([_as_written(runs[0].study)]).iloc[0]
    frame = pd.DataFrame({"field": fields.index, "value": fields.map(str).to_numpy()})
    blocks.append(Table("study", "The study as it was run, with its seeds and options.", frame))
    return Section("Machine and settings", blocks, summary=True)
