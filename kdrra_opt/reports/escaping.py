"""Keep text as text in LaTeX, Markdown and CSV."""

import re
import unicodedata

import pandas as pd

from kdrra_opt.core.files import spreadsheet_text

_GREEK = "αβγδζηθικλμνξπρστυφχψω"
_SYMBOLS = {
    **{letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda") for letter in _GREEK},
    **{"ε": "varepsilon", "Δ": "Delta", "ℓ": "ell", "≤": "leq", "≥": "geq", "≈": "approx", "∞": "infty"},
}
_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        # After the \\ that ends a row, a bare [ or * would be read as its argument.
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        **{sign: f"\\ensuremath{{\\{name}}}" for sign, name in _SYMBOLS.items()},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": r"\ensuremath{-}",
    }
)


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()


def latex_text(text: str) -> str:
    return one_line(text).translate(_LATEX)


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#$~])", r"\\\1", one_line(text))


def csv_text(frame: pd.DataFrame) -> str:
    """``frame`` at full precision, with no cell that a spreadsheet would run as a formula."""

    def inert(value: object) -> object:
        return spreadsheet_text(value) if isinstance(value, str) else value

    safe = frame.copy()
    for place, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            cells = [inert(value) for value in frame.iloc[:, place]]
            safe.isetitem(place, pd.Series(cells, frame.index, object))
    return safe.rename(columns=inert).to_csv(index=False, lineterminator="\n")
