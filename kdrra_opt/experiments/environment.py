"""Where a study ran, without anything that identifies the machine or its user."""

import platform
import re
from importlib import metadata
from pathlib import Path

from joblib import cpu_count

_PACKAGES = (
    *("kdrra_opt", "numpy", "scipy", "numba", "scikit-learn", "pyomo"),
    *("highspy", "clarabel", "pyscipopt", "cyipopt", "gurobipy", "mosek"),
)


def describe_machine() -> dict[str, str]:
    versions = [
        f"{name} {found.version}" for name in _PACKAGES for found in [*metadata.distributions(name=name)][:1]
    ]
    return {
        "processor": _processor(),
        "cores": str(cpu_count()),
        "system": f"{platform.system()} {platform.machine()}",
        "software": ", ".join([f"Python {platform.python_version()}", *versions]),
    }


def without_paths(message: str) -> str:
    """``message`` with each absolute path cut down to its last part."""
    return re.sub(r"(?<![\w:/.])(?:[A-Za-z]:\\|/)(?:[^\s/\\'\"]+[/\\])+", "", message)


def _processor() -> str:
    # On Linux, platform.processor() gives only the architecture.
    listing = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.is_file() else None
    return found[1] if found else platform.processor() or platform.machine()
