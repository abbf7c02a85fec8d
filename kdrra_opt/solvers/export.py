"""Write a Pyomo model in the file formats that other tools read."""

from io import StringIO
from pathlib import Path
from typing import Any

from pyomo.repn.plugins.lp_writer import LPWriter
from pyomo.repn.plugins.nl_writer import NLWriter

from kdrra_opt.core.errors import InputError, UnsupportedModelError
from kdrra_opt.core.files import check_writable, replacing
from kdrra_opt.core.settings import SolverOptions
from kdrra_opt.solvers.mosek import Mosek
from kdrra_opt.solvers.translate import Translation


def check_model_path(path: str | Path) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise InputError(f"out: {path} must end in one of {', '.join(_WRITERS)}")
    if suffix == ".cbf" and not Mosek.installed():
        raise UnsupportedModelError("a .cbf file needs the Python package mosek, though not a licence")
    check_writable(path)


def write_model(model: Any, path: str | Path) -> None:
    """Write ``model`` in the format of the path's suffix. Indicators are written as their big-M rows."""
    check_model_path(path)
    Translation(model)  # refuses what a writer would drop or pass on unnoticed
    with replacing(path) as scratch:
        _WRITERS[scratch.suffix.lower()](model, scratch)


def _write_mps(model: Any, path: Path) -> None:
    model.write(str(path), format="mps", io_options={"symbolic_solver_labels": True})


def _write_lp(model: Any, path: Path) -> None:
    text = StringIO()
    LPWriter().write(model, text, symbolic_solver_labels=True)
    # SCIP cannot read the spaces that Pyomo puts around a power.
    path.write_text(text.getvalue().replace(" ^ 2", "^2"), encoding="utf-8")


def _write_nl(model: Any, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        # The names stay in the file as comments, so the two lists of names are not needed.
        NLWriter().write(
            model, file, StringIO(), StringIO(), symbolic_solver_labels=True, linear_presolve=False
        )


def _write_cbf(model: Any, path: Path) -> None:
    translation = Translation(model)
    if any(row.factor is None for row in translation.program.quadratics):
        raise UnsupportedModelError("a .cbf file cannot hold a nonconvex quadratic row")
    backend = Mosek(translation.program, SolverOptions())
    backend.transfer()
    with backend.task as task:
        task.writedata(str(path))


_WRITERS = {".mps": _write_mps, ".lp": _write_lp, ".nl": _write_nl, ".cbf": _write_cbf}
