"""Robust algorithmic recourse with checked certificates.

Names load on first use, so that a run imports only the libraries it needs.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Box": "core.actions",
    "InputError": "core.errors",
    "KdrraError": "core.errors",
    "UnsupportedModelError": "core.errors",
    "Result": "core.result",
    "Status": "core.result",
    "Settings": "core.settings",
    "SolverOptions": "core.settings",
    "Surrogate": "core.surrogate",
    "Kernel": "kernels.kernel",
    "MMDBall": "kernels.ball",
    "Shift": "kernels.ball",
    "Instance": "instances.instance",
    "read_instance": "instances.files",
    "write_instance": "instances.files",
    "build_model": "formulations",
    "solve_model": "methods.direct",
    "load_plugins": "core.plugins",
    "find_recourse": "methods.batch",
    "write_results": "core.result_files",
    "Advice": "advisor.advice",
    "backtest": "advisor.backtesting",
    "RobustRecourse": "advisor",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
