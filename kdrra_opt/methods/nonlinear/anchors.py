"""Training rows that the models like, as places to start a search from."""

import numpy as np

from kdrra_opt.core.region import Region
from kdrra_opt.core.validation import Floats
from kdrra_opt.methods.nonlinear.requirement import Ensemble, encoded

_ROWS = 1_000
_LEAST_SHARE = 0.05
_OUT_OF_REACH = 3.0  # the weight of a difference that the rules do not let an applicant close


def spread_rows(rows: Floats, count: int) -> Floats:
    """At most ``count`` of the rows, the same ones every time."""
    return np.random.default_rng(0).choice(rows, min(count, len(rows)), replace=False)


class Anchors:
    """The rows that every model accepts, topped up with those that come closest; and what the rows tell
    about the members."""

    def __init__(self, ensemble: Ensemble, rows: Floats) -> None:
        self.rows = spread_rows(rows, _ROWS)
        scores = ensemble.members.scores(encoded(ensemble.encode, self.rows))
        least = scores.min(axis=0)
        self.spread = float(scores.std(axis=1).mean()) or 1.0
        self.strictest_first = np.argsort(-(scores[:, scores[0] > 0] <= 0).sum(axis=1), kind="stable")
        self._liked = self.rows[least >= min(0.0, np.quantile(least, 1 - _LEAST_SHARE))]
        self._spans = np.where((spans := np.ptp(self.rows, axis=0)) > 0, spans, 1.0)

    def nearest(self, region: Region, count: int) -> Floats:
        """The nearest anchors, clipped to the region's bounds."""
        origin, lower, upper = (
            part[: region.dimension] for part in (region.origin, region.lower, region.upper)
        )
        within = self._liked.clip(lower, upper)
        gaps = np.abs(within - origin) + _OUT_OF_REACH * np.abs(self._liked - within)
        return within[np.argsort((gaps / self._spans).sum(axis=1), kind="stable")[:count]]
