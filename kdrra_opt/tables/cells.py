"""Find the table in a CSV, TSV, Excel or Parquet file."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.tables.text import read_bytes, read_text

TEXT = "string[pyarrow]"
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SAMPLE_LINES = 60
_BLANKS = " \t\r\n\u00a0\u2007\u202f\u200b\ufeff"


def read_cells(
    path: str | Path, expected: Collection[str], sheet: str | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """The cells under the header, stripped but not parsed, indexed by their row in the file.

    The header is the row that names most of the ``expected`` columns. ``attrs`` has the file's ``path``,
    and the ``decimal`` mark that its format implies, if any.
    """
    path, decimal = Path(path), "."
    wanted = {name.casefold() for name in expected}
    if path.suffix.lower() in (".parquet", ".pq"):
        cells = _read_parquet(path)
    elif path.suffix.lower() in _WORKBOOKS:
        cells = _under_header(_read_sheet(path, wanted, sheet), wanted, path)
    else:
        grid, delimiter = _read_delimited(path, encoding)
        cells, decimal = _under_header(grid, wanted, path), "" if delimiter == ";" else "."
    spellings = {name.casefold(): name for name in expected if name not in cells}
    cells = cells.rename(
        columns=lambda name: name if name in expected else spellings.get(name.casefold(), name)
    )
    if cells.columns.has_duplicates:
        raise InputError(f"{path} has two columns named {cells.columns[cells.columns.duplicated()][0]!r}")
    if cells.empty:
        raise InputError(f"{path} has no rows under its header")
    cells.attrs = {"path": str(path), "decimal": decimal}
    return cells


def _read_delimited(path: Path, encoding: str | None) -> tuple[pd.DataFrame, str]:
    import clevercsv

    text = read_text(path, encoding)
    if "\0" in text:
        raise InputError(f"{path} holds a NUL character, so it is damaged or not a table")
    lines = [line for line in text[:1_000_000].splitlines() if line.strip()][:_SAMPLE_LINES]
    dialect = (
        clevercsv.Sniffer().sniff("\n".join(lines), delimiters=[",", ";", "\t", "|", " "]) if lines else None
    )
    if dialect is None:
        raise InputError(
            f"{path} is empty" if not lines else f"cannot tell what separates the columns of {path}"
        )
    # Apostrophes and backslashes are common in text, and the sample may happen to hold no quoted cell.
    single = dialect.quotechar == "'" and f"'{dialect.delimiter}'" in text[:100_000]
    form: Any = {
        "delimiter": dialect.delimiter or ",",
        "quotechar": "'" if single else '"',
        "skipinitialspace": True,
    }
    try:
        width = max(map(len, csv.reader(io.StringIO(text, newline=""), **form)))
        grid = pd.read_csv(
            io.StringIO(text, newline=None),
            names=range(width),
            dtype=TEXT,
            na_filter=False,
            skip_blank_lines=False,
            **form,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"cannot read {path} as a table: {error}") from None
    return _cleaned(grid), form["delimiter"]


def _read_sheet(path: Path, wanted: set[str], sheet: str | None) -> pd.DataFrame:
    from python_calamine import CalamineError

    try:
        content = io.BytesIO(read_bytes(path))
        book = pd.read_excel(content, None, header=None, dtype=object, na_filter=False, engine="calamine")
    except CalamineError as error:
        raise InputError(f"cannot read {path} as a workbook: {error}") from None
    names: list[Any] = [sheet] if sheet in book else list(book)
    grids = {name: _cleaned(book[name].map(_as_text).astype(TEXT)) for name in names}
    hits = {name: _header(grid, wanted)[0] for name, grid in grids.items() if not grid.empty}
    best = [name for name, count in hits.items() if count == max(hits.values())]
    if len(best) == 1:
        return grids[best[0]]
    if best and sheet is not None:
        raise unknown_name(f"sheet of {path}:", sheet, best)
    raise InputError(
        f"{path} has the sheets {', '.join(best)}: choose one with --sheet" if best else f"{path} is empty"
    )


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import ArrowException

    try:
        table = pd.read_parquet(io.BytesIO(read_bytes(path)))
    except (ArrowException, OSError) as error:
        raise InputError(f"cannot read {path} as Parquet: {error}") from None
    table = table.reset_index(drop=table.index.names == [None]).rename(columns=lambda name: str(name).strip())
    for name in table.select_dtypes(exclude="number"):
        table[name] = table[name].astype(TEXT).fillna("").str.strip(_BLANKS)
    return table.set_axis(table.index + 1)


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        # A fourth decimal keeps 1.234 from being taken for a thousand and more.
        return str(int(cell)) if cell.is_integer() else re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell))
    return str(cell)


def _cleaned(grid: pd.DataFrame) -> pd.DataFrame:
    """Without stray spaces, empty rows and columns, and the mark that keeps a spreadsheet's text as text."""
    for place in grid:
        cells = grid[place].fillna("").str.strip(_BLANKS)
        if cells.str.contains(r"^['=]|[^ -~]").any():
            cells = cells.str.replace(r"^'([-=+@\d])", r"\1", regex=True).str.replace(
                r'^="(.*)"$', r"\1", regex=True
            )
            cells = (
                cells.str.replace("\u00a0", " ")
                .map(lambda cell: unicodedata.normalize("NFC", cell))
                .astype(TEXT)
            )
        grid[place] = cells
    filled = (grid != "").to_numpy(bool)
    return grid.set_axis(grid.index + 1).loc[filled.any(axis=1), filled.any(axis=0)]


def _header(grid: pd.DataFrame, wanted: set[str]) -> tuple[int, int]:
    """How many expected names the header has, and its place."""
    merits = [
        (sum(cell.casefold() in wanted for cell in row), sum(map(bool, row)))
        for row in grid.head(_SAMPLE_LINES).to_numpy().tolist()
    ]
    place = merits.index(max(merits))
    return merits[place][0], place


def _is_remark(row: pd.Series) -> bool:
    """Totals, units in brackets or as dashes, or the fence of pasted Markdown."""
    cells = [cell for cell in row if cell]
    if re.fullmatch(r"(grand )?totals?:?|sum:?|```", cells[0], re.IGNORECASE):
        return len(cells) < len(row) or not any(sign.isalpha() for sign in "".join(cells[1:]))
    return all(re.fullmatch(r"[(\[]\D+[)\]]|-+", cell) for cell in cells)


def _under_header(grid: pd.DataFrame, wanted: set[str], path: Path) -> pd.DataFrame:
    if grid.empty:
        raise InputError(f"{path} is empty")
    place = _header(grid, wanted)[1]
    header, body = grid.iloc[place], grid.iloc[place + 1 :]
    repeated = body[body.iloc[:, -1] == header.iloc[-1]]
    body = body.drop(repeated.index[(repeated == header).all(axis=1)])
    body = body.drop([row for row in {*body.index[:1], *body.index[-1:]} if _is_remark(body.loc[row])])
    body = body.loc[:, ((header != "") | (body != "").any()).to_numpy(bool)]
    names = [" ".join(name.split()) if "\n" in name else name for name in header[body.columns]]
    for name, column in list(zip(names, body, strict=True))[1:]:
        if not name:
            row = body.index[body[column] != ""][0]
            raise InputError(f"{path}, row {row}: {body.at[row, column]!r} stands in a column without a name")
    return body.set_axis(names, axis=1)
