"""Match what a model needs with what the solvers declare."""

from kdrra_opt.core.errors import UnsupportedModelError, unknown_name
from kdrra_opt.solvers import SOLVERS
from kdrra_opt.solvers.backend import Capability, Licence


def able_solvers(needs: Capability) -> list[str]:
    """The solvers that declare all of ``needs``, installed or not."""
    return [name for name in SOLVERS if needs in SOLVERS[name].capabilities]


def choose_solver(name: str, needs: Capability, subject: str = "the model") -> str:
    """``name`` if it is able and installed; for ``auto``, the first such solver with a full licence."""
    if name != "auto" and name not in SOLVERS:
        raise unknown_name("solver", name, ["auto", *SOLVERS])
    able = able_solvers(needs)
    if name in able and SOLVERS[name].installed():
        return name
    if name == "auto":
        for solver in able:
            if _licence(solver) is Licence.FULL:
                return solver
        problem = f"{subject} needs {needs}, which no installed solver with a full licence has."
    elif name in able:
        problem = f"solver {name!r} is not installed: it needs the Python package {SOLVERS[name].module}."
    else:
        problem = f"{subject} needs {needs & ~SOLVERS[name].capabilities}, which solver {name!r} lacks."
    usable = [solver for solver in able if _licence(solver) is not Licence.MISSING]
    if usable:
        problem += f" Try --solver {' or '.join(usable)}."
    if others := [solver for solver in able if solver not in usable and solver != name]:
        problem += f" Also able, but not installed or not licensed: {', '.join(others)}."
    raise UnsupportedModelError(problem)


def _licence(solver: str) -> Licence:
    return SOLVERS[solver].licence() if SOLVERS[solver].installed() else Licence.MISSING
