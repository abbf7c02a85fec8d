"""The one Numba configuration, and the vector operations that compiled loops share.

Numba checks only a function's own file before it reuses cached code. After editing a compiled function,
delete the ``__pycache__`` folders, or its callers in other files keep the old one.
"""

from typing import Any

import numpy as np
from numba import njit

from kdrra_opt.core.validation import Floats

# Reordered sums vectorise; infinities keep their meaning.
# No compiled function allocates, so reference counting is off, which also shortens compilation.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
compiled = njit(cache=True, **_OPTIONS)
# Only other compiled code calls these, so they need no Python wrapper and no cache entry of their own.
_INTERNAL: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
internal = njit(**_INTERNAL)
# An integer literal, or a variable that starts as one, has its own type and compiles a callee a second time.
ZERO: Any = np.int64(0)
NONE: Any = np.int64(-1)


@internal
def dot(left: Floats, right: Floats, start: int, stop: int) -> float:
    total = 0.0
    for i in range(np.uint64(start), np.uint64(stop)):  # unsigned: no wrap-around test in the loop
        total += left[i] * right[i]
    return total


@internal
def add_scaled(target: Floats, scale: float, source: Floats, start: int, stop: int) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        target[i] += scale * source[i]
