"""Counterfactuals guided by prototypes (Van Looveren and Klaise, 2021), for a whole batch at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter

import numpy as np
from sklearn.neighbors import NearestNeighbors

from kdrra_opt.classifiers.network import Networks
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Candidate, Result
from kdrra_opt.core.validation import Floats
from kdrra_opt.methods.nonlinear.projection import Projection
from kdrra_opt.methods.nonlinear.requirement import allowed_result

_FIRST_LEAD, _LEAD_STEP = 0.1, 0.2
_FIRST_WEIGHT, _STEP = 10.0, 0.01


@dataclass(frozen=True, eq=False)
class Proto:
    """FISTA on ``c max(0, lead - (2p - 1)) + sparsity |move|_1 + |move|^2 + pull |x - prototype|^2``.

    The prototype is the ``neighbour``-th nearest of the accepted ``rows``, and ``rounds`` of bisection set c.
    The network sees each iterate with its steps and one-hot ``blocks`` rounded. Each rung raises the lead.
    """

    network: Networks
    rows: Floats
    blocks: Sequence[Sequence[int]] = ()
    sparsity: float = 0.1
    pull: float = 10.0
    neighbour: int = 20
    steps: int = 1000
    rounds: int = 10
    rungs: int = 5

    def __call__(self, rung: int, regions: Sequence[Region]) -> list[Result]:
        started, size = perf_counter(), self.rows.shape[1]
        project, results = Projection(size), []
        for region, point in zip(regions, self.search(regions, _FIRST_LEAD + _LEAD_STEP * rung), strict=True):
            values = None if np.isnan(point).any() else project(region, point, region.origin)
            results.append(allowed_result(region, Candidate(values)))
        for result in results:
            result.solver, result.algorithm = "builtin", "proto"
            result.seconds = (perf_counter() - started) / len(results)
        return results

    def prototypes(self, origins: Floats) -> Floats:
        accepted = self.rows[self.network.scores(self.rows)[0] > 0]
        if not len(accepted):
            return origins
        nearest = NearestNeighbors(n_neighbors=min(self.neighbour, len(accepted))).fit(accepted)
        return accepted[nearest.kneighbors(origins, return_distance=False)[:, -1]]

    def search(self, regions: Sequence[Region], lead: float) -> Floats:
        """For each region the nearest iterate with ``2p - 1 > lead``, or NaN. Only bounds and steps hold."""
        origin, lower, upper, step, anchor = (
            np.array([getattr(region, name)[: region.dimension] for region in regions])
            for name in ("origin", "lower", "upper", "step", "anchor")
        )
        rounded, prototypes = self._rounding(lower, upper, step, anchor), self.prototypes(origin)
        best, distance = np.full_like(origin, np.nan), np.full(len(origin), np.inf)
        weight, weak, strong = np.full((3, len(origin)), [[_FIRST_WEIGHT], [0.0], [np.inf]])
        for _ in range(self.rounds):
            x: Floats = origin.clip(lower, upper)
            ahead = x
            succeeded = np.zeros(len(origin), dtype=bool)
            for turn in range(self.steps):
                seen = rounded(ahead)
                [scores], [slopes] = self.network.gradients(seen)
                reached = np.tanh(scores / 2)  # 2p - 1
                counts = reached > lead
                succeeded |= counts
                gap = np.abs(seen - origin)
                far = np.vecdot(gap, gap + self.sparsity)
                better = counts & (far < distance)
                best[better], distance[better] = seen[better], far[better]
                push = (weight * ~counts * (1 - reached**2) / 2)[:, None] * slopes
                gradient = 2 * (ahead - origin + self.pull * (ahead - prototypes)) - push
                pace = _STEP * (1 - turn / self.steps) ** 0.5
                move = ahead - pace * gradient - origin
                move -= move.clip(-pace * self.sparsity, pace * self.sparsity)
                x, previous = (origin + move).clip(lower, upper), x
                ahead = (x + turn / (turn + 3) * (x - previous)).clip(lower, upper)
            strong[succeeded], weak[~succeeded] = weight[succeeded], weight[~succeeded]
            weight = np.where(np.isinf(strong), 10 * weight, (weak + strong) / 2)
        return best

    def _rounding(
        self, lower: Floats, upper: Floats, step: Floats, anchor: Floats
    ) -> Callable[[Floats], Floats]:
        widest = max(map(len, self.blocks), default=1)
        # Padding a block with its own columns again leaves its first largest entry first.
        padded = np.array([np.resize(block, widest) for block in self.blocks], dtype=int).reshape(-1, widest)
        in_block = np.isin(np.arange(lower.shape[1]), padded)
        stepped = (step > 0) & ~in_block
        unit, rows = np.where(stepped, step, 1.0), np.arange(len(lower))[:, None]

        def rounded(points: Floats) -> Floats:
            near = np.where(in_block, 0.0, points)
            if stepped.any():
                near = np.where(stepped, anchor + unit * ((points - anchor) / unit).round(), near)
            near[rows, padded[np.arange(len(padded)), points[:, padded].argmax(axis=2)]] = 1.0
            return near.clip(lower, upper)

        return rounded
