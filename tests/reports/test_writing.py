import csv
import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest

from kdrra_opt.reports.document import Figure, Report, Section, Table, significant
from kdrra_opt.reports.plots import legend, panels, style
from kdrra_opt.reports.writing import write_report, write_summary

NAMES = ["<b>R&D</b>", "=1+1", "_cost in $ or $", r"[a] 50% \tiny #1 {x}^~", "*δ ≤ ε | é"]


def draw(canvas):
    (axes,) = panels(canvas, [NAMES[2]])
    for index, name in enumerate(NAMES):
        axes.loglog([1, 1000], [1, index + 2], label=name, **style(index))
    legend(canvas)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    frame = pd.DataFrame({NAMES[1]: NAMES, "share": [0.12345, -1, None, 0, 1], "count": range(998, 1003)})
    blocks = [
        "Left out of the summary.",
        Table("names", NAMES[0], frame, {"share": ".1%"}, summary=True),
        Table("empty", "No rows.", frame[:0]),
        Figure("lines", NAMES[3], draw, summary=True),
    ]
    report = Report(NAMES[0], [Section(NAMES[0], blocks)])
    write_report(report, folder / "report.html", folder)
    write_summary(report, folder / "short")
    return folder


def test_a_browser_shows_names_as_text_and_fetches_nothing(folder, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    address = shutil.copy(folder / "report.html", tmp_path / "alone.html").as_uri()
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(offline=True)
        events = []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(address)
        assert page.inner_text("h1") == NAMES[0]
        assert page.locator("td:first-child").all_inner_texts() == NAMES
        assert page.locator("td:nth-child(2)").all_inner_texts()[:3] == ["12.3%", "-100.0%", "–"]
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [672]
        assert [event for event in events if not event.startswith("data:")] == [address]


def test_latex_compiles_and_prints_the_names(folder):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("there is no pdflatex and pdftotext on PATH")
    (folder / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        r"\input{tables/names}\input{tables/empty}\par\includegraphics{figures/lines}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=folder, check=True, capture_output=True)
    table = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=folder, text=True)
    assert any(r"[a] 50% \tiny #1 {x}" in line and "1,001" in line for line in table.splitlines())


def test_csv_keeps_precision_and_runs_no_formula(folder):
    header, *rows = csv.reader((folder / "tables/names.csv").read_text("utf-8").splitlines())
    assert header[0] == rows[1][0] == "'=1+1"
    assert [rows[0][1], rows[1][1]] == ["0.12345", "-1.0"]


def test_a_figure_holds_names_as_typed_and_plain_numbers(folder):
    texts = set(ElementTree.parse(folder / "figures/lines.svg").getroot().itertext())
    assert {*NAMES, "1,000"} <= texts


def test_the_summary_holds_only_what_is_marked(folder):
    assert {path.name for path in (folder / "short").iterdir()} == {"summary.md", "lines.svg"}
    text = (folder / "short/summary.md").read_text("utf-8")
    assert "Left out" not in text
    assert r"\<b\>R\&D\</b\>" in text
    assert r"\*δ ≤ ε \| é" in text
    assert (folder / "short/lines.svg").read_bytes() == (folder / "figures/lines.svg").read_bytes()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (1, "1.00"),
        (0.00012345, "0.000123"),
        (99.96, "100"),
        (12345.6, "12,346"),
        (2e-7, "2.00e-07"),
    ],
)
def test_significant_digits(value, text):
    assert significant(value) == text
