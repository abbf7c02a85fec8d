"""The loop of Zhao et al.: ask a generator for ever safer actions, until a certifier passes one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Result, Status
from kdrra_opt.core.validation import Floats


class Generator(Protocol):
    """A fixed number of rungs, each of which asks more of an action than the last."""

    @property
    def rungs(self) -> int: ...

    def __call__(self, rung: int, regions: Sequence[Region]) -> list[Result]:
        """Actions that the rules allow, each with its ``seconds``."""


def climb(generator: Generator, regions: Sequence[Region], passes: Callable[[Floats], bool]) -> list[Result]:
    """For each region, the action of the first rung that passes.

    Passing is not monotone, so no rung is skipped. Where the ladder ends first, the result is ``no-solution``
    and ``details["uncertified"]`` holds the last action. ``seconds`` is the generator's time.
    """
    results = [Result(Status.NO_SOLUTION) for _ in regions]
    climbing = list(range(len(regions)))
    for rung in range(generator.rungs):
        if not climbing:
            break
        proposals = zip(climbing, generator(rung, [regions[index] for index in climbing]), strict=True)
        climbing = []
        for index, proposal in proposals:
            details = {**results[index].details, "rungs": rung + 1}
            result = replace(
                proposal, bound=None, seconds=results[index].seconds + proposal.seconds, details=details
            )
            if proposal.x is None:
                # A rung out of reach proves nothing about the points that the certifier would pass.
                result.status = (
                    Status.NO_SOLUTION if proposal.status == Status.INFEASIBLE else proposal.status
                )
            elif passes(proposal.x):
                details.pop("uncertified", None)
                result.status = Status.FEASIBLE if proposal.status == Status.OPTIMAL else proposal.status
            else:
                details["uncertified"] = proposal.x
                result.status, result.x, result.cost = Status.NO_SOLUTION, None, None
                climbing.append(index)
            if result.x is None and not result.message:
                result.message = "no action within reach passed the certificate"
            results[index] = result
    return results
