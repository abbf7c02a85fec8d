"""The exact nearest counterfactual of ReLU networks, and the ladder of margins on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from time import perf_counter

from kdrra_opt.classifiers.network import Networks
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import OPTIMALITY_GAP, Candidate, Result, Status
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import as_number
from kdrra_opt.formulations.action import action_values
from kdrra_opt.formulations.relu import counterfactual_model
from kdrra_opt.methods.nonlinear.projection import NOISE
from kdrra_opt.methods.nonlinear.requirement import allowed_result, failed
from kdrra_opt.solvers.run import optimize

_FIRST_MARGIN, _MARGIN_STEP = 0.01, 0.2


def nearest_counterfactual(
    networks: Networks, region: Region, margin: float = _FIRST_MARGIN, settings: Settings | None = None
) -> Result:
    """The cheapest allowed action that every network scores at least ``margin``, with a proved bound."""
    started, settings = perf_counter(), settings or Settings()
    model = counterfactual_model(networks, region, as_number(margin, "margin", above=0))
    solution = optimize(model, settings.solver, settings.options)
    values = region.snap(action_values(model), NOISE) if solution.status.found else None
    result = allowed_result(region, Candidate(values, status=solution.status, message=solution.message))
    result.bound, result.details = solution.bound, solution.details
    if result.x is not None and result.cost is not None:
        if not networks.scores(result.x).min() > 0:
            failed(result, "a network rejects it")
        elif result.bound is not None:
            result.bound = min(result.bound, result.cost)
            if result.cost and result.cost - result.bound <= OPTIMALITY_GAP * max(1.0, result.cost):
                result.status = Status.OPTIMAL
    result.solver, result.algorithm, result.seconds = solution.solver, "milp", perf_counter() - started
    return result


@dataclass(frozen=True)
class MilpLadder:
    """Margins of 0.01, 0.21, 0.41 and so on, as in the code of Jiang et al."""

    network: Networks
    settings: Settings = field(default_factory=Settings)
    rungs: int = 100

    def __call__(self, rung: int, regions: Sequence[Region]) -> list[Result]:
        margin = _FIRST_MARGIN + _MARGIN_STEP * rung
        return [nearest_counterfactual(self.network, region, margin, self.settings) for region in regions]
