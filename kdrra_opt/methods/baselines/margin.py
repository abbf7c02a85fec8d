"""The control: robustness from nothing but distance to today's boundary."""

from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Candidate
from kdrra_opt.core.settings import Settings
from kdrra_opt.instances.instance import Instance
from kdrra_opt.methods.baselines.base import Baseline
from kdrra_opt.methods.baselines.parameters import Parameters


class Margin(Baseline):
    """The cheapest action whose current score is at least ``margin``. At 0 this is plain recourse."""

    def __init__(self, instance: Instance, settings: Settings) -> None:
        self.margin = Parameters(settings, {"margin": 1.0}).number("margin", least=0)
        self.impossible = f"no allowed action has a current score above {self.margin:g}"
        super().__init__(instance, settings)

    def search(self, region: Region) -> Candidate:
        return self.solve(self.model(region, self.margin))
