"""Solver back ends behind one entry point, ``solvers.run.optimize``. Nothing here knows of recourse."""

from typing import TYPE_CHECKING

from kdrra_opt.core.plugins import ExtensibleRegistry

if TYPE_CHECKING:
    from kdrra_opt.solvers.backend import Backend

# In the order that ``auto`` tries them.
SOLVERS: "ExtensibleRegistry[type[Backend]]" = ExtensibleRegistry(
    "solver",
    {
        "highs": "kdrra_opt.solvers.highs:Highs",
        "clarabel": "kdrra_opt.solvers.clarabel:Clarabel",
        "scip": "kdrra_opt.solvers.scip:Scip",
        "gurobi": "kdrra_opt.solvers.gurobi:Gurobi",
        "mosek": "kdrra_opt.solvers.mosek:Mosek",
        "ipopt": "kdrra_opt.solvers.ipopt:Ipopt",
    },
)
