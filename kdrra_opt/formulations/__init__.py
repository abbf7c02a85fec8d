"""The formulations as Pyomo models. They build and never solve; listing them imports no Pyomo."""

from typing import TYPE_CHECKING, Any

from kdrra_opt.core.plugins import ExtensibleRegistry
from kdrra_opt.core.settings import Settings
from kdrra_opt.instances.instance import Instance

if TYPE_CHECKING:
    from kdrra_opt.formulations.formulation import Formulation

FORMULATIONS: "ExtensibleRegistry[Formulation]" = ExtensibleRegistry(
    "formulation",
    {
        "miqcp": "kdrra_opt.formulations.miqcp:MIQCP",
        "cvar": "kdrra_opt.formulations.cvar:CVAR",
        "hinge": "kdrra_opt.formulations.hinge:HINGE",
        "envelope": "kdrra_opt.formulations.envelope:ENVELOPE",
        "worst-case": "kdrra_opt.formulations.worst_case:WORST_CASE",
        "primal-socp": "kdrra_opt.formulations.primal_socp:PRIMAL_SOCP",
        "dual-socp": "kdrra_opt.formulations.dual_socp:REDUCED",
        "dual-socp-full": "kdrra_opt.formulations.dual_socp:FULL",
        "dual-compact": "kdrra_opt.formulations.dual_socp:COMPACT",
    },
)


def build_model(instance: Instance, name: str = "hinge", point: int = 0, **variants: Any) -> Any:
    """The Pyomo model of formulation ``name`` for one of the instance's points; its action is ``model.x``.

    ``variants`` are the ``surrogate``, ``dual`` and ``indicators`` of :class:`Settings`.
    """
    return FORMULATIONS[name].build(instance, instance.region(point), Settings(name, **variants))
