"""One numeric space for a table, whatever its units and whatever the model does to it.

A row has three forms: the user's *frame*; *values*, one float for each column (the number itself, or the
place of the level; NaN when missing); and a *point*, with numbers scaled and levels one-hot.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.core.validation import MAX_FEATURES, Floats


@dataclass(frozen=True)
class Column:
    """A number, placed at ``(value - offset) / scale``, or with ``levels`` a one-hot block.

    An ``optional`` column has one more coordinate, which is 1 (and the others 0) when the value is missing.
    ``blank`` is how the table spells a missing level.
    """

    name: Hashable
    levels: tuple[Any, ...] = ()
    offset: float = 0.0
    scale: float = 1.0
    ordered: bool = False
    optional: bool = False
    dtype: Any = None
    blank: Any = np.nan
    start: int = 0

    @classmethod
    def describe(
        cls, cells: pd.Series, levels: Sequence[Any] | None = None, ordered: bool = False
    ) -> "Column":
        """The column that holds ``cells``. Given ``levels`` come first, and make even numbers a block."""
        missing, dtype = cells.isna(), cells.dtype
        column = cls(cells.name, optional=bool(missing.any()), dtype=dtype)
        if missing.all() or (levels is None and _holds_numbers(cells)):
            numbers = _numbers(cells[~missing])
            low, high = (numbers.min(), numbers.max()) if len(numbers) else (0.0, 0.0)
            return replace(column, offset=float(low), scale=float(high - low or abs(low) or 1.0))
        seen = pd.Categorical(cells).remove_unused_categories().categories.tolist()
        if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered and not ordered:
            levels, ordered = (
                [one for one in dtype.categories.tolist() if one in (*(levels or ()), *seen)],
                True,
            )
        blank = cells[missing].iloc[0] if column.optional else np.nan
        every = tuple(dict.fromkeys([*(levels or ()), *seen]))
        return replace(column, levels=every, ordered=ordered, blank=blank)

    @property
    def width(self) -> int:
        return (len(self.levels) or 1) + self.optional

    def place(self, value: Any) -> Any:
        """The coordinate of a number."""
        return (value - self.offset) / self.scale

    def read(self, cells: pd.Series) -> Floats:
        if self.levels:
            codes, seen = cells.array.factorize()
            places = {level: place for place, level in enumerate(self.levels)}
            for level in (seen := seen.tolist()):
                if level not in places:
                    raise unknown_name(f"level of {self.name!r}:", level, self.levels)
            values = np.array([*(places[level] for level in seen), np.nan])[codes]
        else:
            values = _numbers(cells)
        if not self.optional and np.isnan(values).any():
            row = cells.index[np.isnan(values)].tolist()[0]
            raise InputError(f"{self.name!r} is missing in row {row!r}, and the model cannot do without it")
        return values

    def cells(self, values: Floats) -> Any:
        """The inverse of :meth:`read`. Numbers come as float64, and levels in the table's dtype."""
        if not self.levels:
            return values
        missing = np.isnan(values)
        codes = np.where(missing, -1, values).astype(int)
        if isinstance(self.dtype, pd.CategoricalDtype):
            return pd.Categorical.from_codes(codes, self.levels, ordered=self.dtype.ordered)
        cells = np.array([*self.levels, self.blank], dtype=object)[codes]
        whole = isinstance(self.dtype, np.dtype) and self.dtype.kind in "iub"
        return pd.Series(cells, dtype=float if whole and missing.any() else self.dtype)


class Encoding:
    """The ``columns`` side by side. ``ignored`` names the table's other columns, which never change."""

    def __init__(self, columns: Iterable[Column], ignored: Iterable[Hashable] = ()) -> None:
        self.columns: list[Column] = []
        self.ignored = tuple(ignored)
        self.dimension = 0
        for column in columns:
            self.columns.append(replace(column, start=self.dimension))
            self.dimension += column.width
        if self.dimension > MAX_FEATURES:
            widest = max(self.columns, key=lambda column: column.width)
            raise InputError(
                f"the table makes {self.dimension:,} features, above the limit of {MAX_FEATURES:,}; "
                f"{widest.name!r} alone makes {widest.width:,}"
            )

    @classmethod
    def of_table(cls, table: pd.DataFrame) -> "Encoding":
        """Numbers scaled to [0, 1] by their range in ``table``, and everything else one-hot."""
        return cls(Column.describe(table[name]) for name in table)

    @classmethod
    def of_matrix(cls, layout: Mapping[str, Sequence[Any] | None]) -> "Encoding":
        """Describe rows that are encoded already: in order, each name with its block's levels, or None."""
        return cls(Column(name, tuple(levels or ())) for name, levels in layout.items())

    @property
    def names(self) -> tuple[str, ...]:
        """A label for each coordinate."""
        names = []
        for column in self.columns:
            names += [f"{column.name}={level}" for level in column.levels] or [str(column.name)]
            names += [f"{column.name} is missing"] * column.optional
        return tuple(names)

    def encode(self, table: pd.DataFrame) -> Floats:
        return self.points(self.read(table))

    def decode(self, points: Floats) -> pd.DataFrame:
        return self.frame(self.values(points))

    def read(self, table: pd.DataFrame) -> Floats:
        require_columns(table, [column.name for column in self.columns])
        return np.column_stack([column.read(table[column.name]) for column in self.columns])

    def frame(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(
            {column.name: column.cells(values[:, j]) for j, column in enumerate(self.columns)}
        )

    def points(self, values: Floats) -> Floats:
        points = np.zeros((len(values), self.dimension))
        for column, cells in zip(self.columns, values.T, strict=True):
            present = ~np.isnan(cells)
            if column.levels:
                points[present, column.start + cells[present].astype(int)] = 1.0
            else:
                points[present, column.start] = column.place(cells[present])
            points[~present, column.start + column.width - 1] = 1.0
        return points

    def values(self, points: Floats) -> Floats:
        """The inverse of :meth:`points`, to rounding. A block gives its largest level."""
        values = np.empty((len(points), len(self.columns)))
        for column, cells in zip(self.columns, values.T, strict=True):
            block = points[:, column.start : column.start + column.width]
            cells[:] = block.argmax(axis=1) if column.levels else block[:, 0] * column.scale + column.offset
            if column.optional:
                cells[block[:, -1] > 0.5] = np.nan
        return values


def find_level(kind: str, levels: Sequence[Any], level: Any) -> int:
    """The place of ``level``, which a file or a command line may spell as text."""
    if level in levels:
        return levels.index(level)
    for place, known in enumerate(levels):
        spellings = [str(known)]
        if isinstance(known, Real):
            spellings += [str(known).lower(), str(known).removesuffix(".0")]
        if str(level) in spellings:
            return place
    raise unknown_name(kind, level, levels)


def require_columns(table: pd.DataFrame, names: Iterable[Hashable]) -> None:
    for name in names:
        if name not in table.columns:
            raise unknown_name("column", name, table.columns)


def _holds_numbers(cells: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(cells)
    return kind in ("integer", "floating", "mixed-integer-float", "decimal")


def _numbers(cells: pd.Series) -> Floats:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iu":
        return cells.to_numpy(float)
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    wrong = ~np.isfinite(numbers) & cells.notna().to_numpy()
    if wrong.any():
        row, cell = cells.index[wrong].tolist()[0], cells[wrong].tolist()[0]
        raise InputError(f"{cells.name!r} must hold finite numbers, but row {row!r} has {cell!r}")
    return numbers
