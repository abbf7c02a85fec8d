"""What a report holds. Every string is plain text: each output format escapes it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd


def significant(value: float, digits: int = 3) -> str:
    """``value`` to a few significant digits, with an exponent only where it is tiny or huge."""
    if value and not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    if abs(value) >= 10 ** (digits - 1) - 0.5:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}" if value else "0"


@dataclass(frozen=True)
class Table:
    """The columns of ``frame``, without its index. ``formats`` maps columns to specs such as ``".1%"``.

    ``name`` names the files, so it comes from the program, never from a user. ``summary`` puts the table in
    a study's summary.
    """

    name: str
    caption: str
    frame: pd.DataFrame
    formats: Mapping[str, str] = field(default_factory=dict)
    summary: bool = False

    @property
    def header(self) -> list[str]:
        return [str(column) for column in self.frame.columns]

    @property
    def numeric(self) -> list[bool]:
        return [dtype.kind in "iuf" for dtype in self.frame.dtypes]

    @property
    def cells(self) -> list[list[str]]:
        specs = [self.formats.get(column) for column in self.frame.columns]
        return [list(map(_cell, row, specs)) for row in self.frame.itertuples(index=False, name=None)]


@dataclass(frozen=True)
class Figure:
    """``draw`` fills an empty matplotlib figure of ``size`` inches; the rest is as for a table."""

    name: str
    caption: str
    draw: Callable[[Any], object]
    size: tuple[float, float] = (7.0, 3.2)
    summary: bool = False


Block = str | Table | Figure


@dataclass(frozen=True)
class Section:
    """Paragraphs, tables and figures under a heading. ``summary`` puts the paragraphs in the summary."""

    title: str
    blocks: Sequence[Block]
    summary: bool = False


@dataclass(frozen=True)
class Report:
    title: str
    sections: Sequence[Section]
    introduction: Sequence[str] = ()

    def blocks(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks)

    def summarised(self) -> "Report":
        """Only what is marked ``summary``."""
        kept = [
            Section(part.title, [block for block in part.blocks if getattr(block, "summary", part.summary)])
            for part in self.sections
        ]
        return Report(self.title, [part for part in kept if part.blocks], self.introduction)


def _cell(value: Any, spec: str | None) -> str:
    if pd.isna(value) is True:
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, Real):
        return str(value)
    if spec is not None:
        return format(value, spec)
    return f"{value:,}" if isinstance(value, Integral) else significant(float(value))
