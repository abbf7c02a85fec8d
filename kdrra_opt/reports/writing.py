"""Write a report: the page, the files for a paper, and the short summary."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from tabulate import tabulate

from kdrra_opt.reports.document import Figure, Report, Table
from kdrra_opt.reports.escaping import csv_text, latex_text, markdown_text
from kdrra_opt.reports.files import make_folder, write_file
from kdrra_opt.reports.plots import render


def write_report(report: Report, page: str | Path, files: str | Path | None = None) -> None:
    """Write one HTML ``page`` that needs no other file.

    The folder ``files`` also gets ``tables/NAME.{csv,tex,md}`` and ``figures/NAME.{svg,pdf}``.
    """
    images = {}
    parts: dict[str, str | bytes] = {}
    for block in report.blocks():
        if isinstance(block, Figure):
            rendered = render(block, ["svg"] if files is None else ["svg", "pdf"])
            images[block.name] = b64encode(rendered["svg"]).decode()
            parts |= {f"figures/{block.name}.{suffix}": content for suffix, content in rendered.items()}
        elif isinstance(block, Table) and files is not None:
            parts[f"tables/{block.name}.csv"] = csv_text(block.frame)
            parts[f"tables/{block.name}.tex"] = _fill("table.tex.j2", table=block)
            parts[f"tables/{block.name}.md"] = _markdown_table(block) + "\n"
    if files is not None:
        _write_all(Path(files), parts)
    write_file(page, _fill("report.html.j2", report=report, images=images))


def write_summary(report: Report, folder: str | Path) -> None:
    """Write ``summary.md`` and its figures as ``NAME.svg``, from the parts marked ``summary``."""
    short = report.summarised()
    figures = [block for block in short.blocks() if isinstance(block, Figure)]
    parts: dict[str, str | bytes] = {f"{one.name}.svg": render(one, ["svg"])["svg"] for one in figures}
    _write_all(Path(folder), parts | {"summary.md": _fill("summary.md.j2", report=short)})


def _write_all(folder: Path, parts: dict[str, str | bytes]) -> None:
    for name, content in parts.items():
        make_folder((folder / name).parent)
        write_file(folder / name, content)


def _markdown_table(table: Table) -> str:
    cells = [[markdown_text(cell) for cell in row] for row in table.cells]
    sides = ["right" if numeric else "left" for numeric in table.numeric] if cells else None
    header = [markdown_text(name) for name in table.header]
    grid = tabulate(cells, header, "pipe", disable_numparse=True, colalign=sides)
    return f"{markdown_text(table.caption)}\n\n{grid}"


def _fill(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


_TEMPLATES = Environment(
    loader=PackageLoader("kdrra_opt.reports"),
    autoescape=select_autoescape(["html.j2"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters.update(latex=latex_text, markdown=markdown_text, markdown_table=_markdown_table)
_TEMPLATES.tests["table"] = lambda block: isinstance(block, Table)
