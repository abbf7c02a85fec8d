"""Other recourse methods, on the same instances, regions and check as the kernel formulations."""

from collections.abc import Callable

from kdrra_opt.core.registry import Registry
from kdrra_opt.core.settings import Settings
from kdrra_opt.instances.instance import Instance
from kdrra_opt.methods.search import Search

BASELINES: Registry[Callable[[Instance, Settings], Search]] = Registry(
    "baseline",
    {
        "margin": f"{__name__}.margin:Margin",
        "ar": f"{__name__}.ar:ActionableRecourse",
        "wachter": f"{__name__}.wachter:Wachter",
        "roar": f"{__name__}.roar:Roar",
        "dirrac": f"{__name__}.dirrac:Dirrac",
        "gaussian-dirrac": f"{__name__}.dirrac:GaussianDirrac",
    },
)
