"""Turn users' values into numbers and arrays, or name the field that is wrong."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdrra_opt.core.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

MAX_ATOMS = 10_000  # over all shifts: a Gram matrix is quadratic in its atoms
MAX_FEATURES = 2_000
MAX_APPLICANTS = 5_000_000
MAX_MAGNITUDE = 1e15  # solvers drop or misread larger coefficients


def check_limit(field: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{field}: {size:,} is above the limit of {limit:,}")


def as_number(value: Any, field: str, *, least: float = -math.inf, above: float = -math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{field} must be a finite number, not {value!r}")
    number = float(value)
    if number < least:
        raise InputError(f"{field} must be at least {least:g}, not {number:g}")
    if number <= above:
        raise InputError(f"{field} must be above {above:g}, not {number:g}")
    return number


def as_count(value: Any, field: str, *, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{field} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def as_probability(value: Any, field: str) -> float:
    if not 0 < as_number(value, field) < 1:
        raise InputError(f"{field} must lie strictly between 0 and 1, not {value!r}")
    return float(value)


def as_vector(value: Any, field: str, length: int | None = None) -> Floats:
    vector = _as_array(value, field)
    if vector.ndim != 1 or not vector.size:
        raise InputError(f"{field} must be a non-empty list of numbers")
    if length is not None and len(vector) != length:
        raise InputError(f"{field} has {len(vector)} entries, but needs {length}")
    return vector


def as_matrix(value: Any, field: str, width: int | None = None, *, allow_empty: bool = False) -> Floats:
    matrix = _as_array(value, field)
    if matrix.ndim and not len(matrix):
        if not allow_empty:
            raise InputError(f"{field} is empty, but needs at least one row")
        return np.empty((0, width or 0))
    if matrix.ndim != 2:
        raise InputError(f"{field} must be a list of rows, each a list of numbers")
    if width is not None and matrix.shape[1] != width:
        raise InputError(f"{field} has rows of {matrix.shape[1]} entries, but needs {width}")
    return matrix


def _as_array(value: Any, field: str) -> Floats:
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(f"{field} is ragged: its rows differ in length") from None
    if array.dtype.kind not in "iufb":
        raise InputError(f"{field} must hold only numbers")
    array = np.require(array, np.float64, ["C", "W"])
    usable = np.abs(array) <= MAX_MAGNITUDE
    if not usable.all():
        place = np.unravel_index(usable.argmin(), array.shape)
        index = "".join(f"[{i}]" for i in place)
        raise InputError(
            f"{field}{index} is {array[place]}, but must be finite and at most {MAX_MAGNITUDE:g} in size"
        )
    return array
