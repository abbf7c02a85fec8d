"""Give cells their types: numbers however they are written, levels, and missing values."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kdrra_opt.core.errors import InputError

MISSING = ("", "?", "na", "n/a", "nan", "null", "#n/a", "<na>")
_MISSING_NUMBER = (*MISSING, "none", "-", "--", "–", "—", ".")
_CURRENCY = r"[$€£¥₹]|\b(?:USD|EUR|GBP|CHF)\b"
_MOST_NUMERIC_LEVELS = 12  # 0, 1, 2, 3+ are levels; a word among many numbers is a slip


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}|\d+"
    return rf"[-+]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?%?"


_PATTERNS = {".": _number_pattern(".", ", '"), ",": _number_pattern(",", ". '")}


def is_missing(cells: pd.Series) -> pd.Series:
    return cells.isna() if cells.dtype.kind in "iuf" else cells.str.lower().isin(MISSING)


def parse_cells(
    cells: pd.DataFrame, levels: Mapping[Any, Sequence[Any]] | None = None, decimal: str | None = None
) -> pd.DataFrame:
    """``cells`` from ``read_cells`` as numbers and text. ``levels`` are the known ones of some columns."""
    path, known = cells.attrs["path"], levels or {}
    parsed: dict[str, Any] = {}
    numbers: dict[str, _Numbers] = {}
    for name in cells:
        own = known.get(name, ())
        if cells[name].dtype.kind in "iuf" and not any(isinstance(level, str) for level in own):
            parsed[name] = (
                cells[name].to_numpy(float, na_value=np.nan) if cells[name].hasnans else cells[name]
            )
        elif (
            any(isinstance(level, str | bool) for level in own)
            or not (column := _Numbers(cells[name], path)).marks
        ):
            parsed[name] = _levels(cells[name].astype(object), own)
        else:
            numbers[name] = column
    shown = {column.marks[0] for column in numbers.values() if len(column.marks) == 1}
    for name, column in numbers.items():
        parsed[name] = column.read(decimal or (min(shown) if len(shown) == 1 else ""), cells.attrs["decimal"])
    return pd.DataFrame(parsed, cells.index)[cells.columns]


class _Numbers:
    """A column's distinct cells, and the decimal ``marks`` under which all of them are numbers."""

    def __init__(self, cells: pd.Series, path: str) -> None:
        self._cells, self._path = cells, path
        self._codes, distinct = pd.factorize(cells)
        text = pd.Series(distinct)
        self._text = text = text[~text.str.lower().isin(_MISSING_NUMBER)]
        if text.str.contains(r"[^-\d.,]|\d-").any():
            text = text.str.replace(_CURRENCY, "", regex=True).str.replace("[−–]", "-", regex=True)
            text = (
                text.str.replace("[\u00a0\u202f\u2009]", " ", regex=True)
                .str.replace("\u2019", "'")
                .str.strip()
            )
            text = text.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace(
                r"^(.*\d)-$", r"-\1", regex=True
            )
            self._text = text = text.str.replace(r"^([-+]) +", r"\1", regex=True).str.replace(" %", "%")
        fits = {mark: text.str.fullmatch(pattern).to_numpy(bool) for mark, pattern in _PATTERNS.items()}
        self.marks = [mark for mark, fit in fits.items() if fit.all()]
        best = max(fits.values(), key=np.count_nonzero)
        mostly = np.isin(self._codes, text.index[best]).sum() >= 0.8 * np.isin(self._codes, text.index).sum()
        if not self.marks and (
            (fits["."] | fits[","]).all() or (best.sum() > _MOST_NUMERIC_LEVELS and mostly)
        ):
            raise self._error(
                text.index[~best][0], "is not a number like the others. Correct it, or empty the cell"
            )

    def read(self, chosen: str, implied: str) -> Any:
        """The numbers. Where both marks fit, the file's other columns decide, or else its format."""
        mark = self.marks[0]
        if len(self.marks) == 2 and len(open_cells := self._text[self._text.str.contains("[.,]")]):
            mark = chosen or ("" if open_cells.str.contains(",").any() else implied)
            if not mark:
                raise self._error(
                    open_cells.index[0], "could have thousands or decimals. Add --decimal point or comma"
                )
        digits = self._text.str.replace(rf"[^-+\deE{mark}]", "", regex=True).str.replace(",", ".")
        digits = digits.mask(self._text.str.endswith("%") & ~digits.str.contains("[eE]"), digits + "e-2")
        values = np.full(self._codes.max() + 1, np.nan)
        values[digits.index] = digits.astype("float64[pyarrow]").to_numpy(float)
        values = values[self._codes]
        return (
            values.astype(np.int64)
            if ((values == values.round()) & (np.abs(values) < 2**53)).all()
            else values
        )

    def _error(self, code: int, fault: str) -> InputError:
        place = int((self._codes == code).argmax())
        where = f"{self._path}, row {self._cells.index[place]}, column {self._cells.name!r}"
        return InputError(f"{where}: {self._cells.iloc[place]!r} {fault}")


def level_key(level: Any) -> str:
    """Equal for words that differ only in case, spacing, width or a final full stop."""
    text = " ".join(unicodedata.normalize("NFKC", str(level)).split())
    return text.casefold().removesuffix(".") if len(text) > 1 else text  # a and A may be two codes


def _levels(cells: pd.Series, known: Sequence[Any]) -> pd.Series:
    """Each level in one spelling: the known one, or else the commonest."""
    exact = {str(level).strip(): level for level in known}
    spelling = {level_key(level): level for level in known}
    meaning = {}
    for cell in cells.value_counts(dropna=False).index:
        if str(cell) in exact:
            meaning[cell] = exact[str(cell)]
        elif level_key(cell) in MISSING and level_key(cell) not in spelling:
            meaning[cell] = np.nan
        else:
            meaning[cell] = spelling.setdefault(level_key(cell), cell)
    words = {cell: level_key(level) for cell, level in meaning.items() if isinstance(level, str)}
    if not known and set(words.values()) <= {"true", "false"}:  # a model may take these as numbers
        meaning |= {cell: word == "true" for cell, word in words.items()}
    return cells.map(meaning)
