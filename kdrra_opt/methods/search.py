"""What the batch runner needs from an algorithm."""

from typing import Protocol

from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Candidate


class Search(Protocol):
    """Built once for each worker as ``Search(instance, settings)``, then called for each applicant.

    The constructor refuses what it cannot do. The runner checks every candidate, and reports one
    that equals the origin of its region as ``accepted``.
    """

    solver: str
    algorithm: str
    robust: bool  # the check requires a worst case of at most delta; otherwise it only reports it
    evaluates: bool  # reports the worst case at the point as given instead of finding an action

    def __call__(self, region: Region) -> Candidate: ...
