"""Recourse from scores alone, for tree ensembles and any other classifier.

A walk climbs by one feature at a time until the models accept it, then takes back as much of its change as
they allow. All walks advance together, because a call to a classifier costs far more than a row in it, but
no walk depends on another.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logsumexp
from sklearn.utils import _safe_indexing

from kdrra_opt.core.region import Region
from kdrra_opt.core.validation import Bools, Floats
from kdrra_opt.methods.nonlinear.anchors import Anchors
from kdrra_opt.methods.nonlinear.projection import Projection
from kdrra_opt.methods.nonlinear.requirement import Requirement, encoded

_ANCHORS = 6
_RESCUE_ANCHORS, _RESCUE_WALKS = 100, 4  # for an applicant whose first walks got stuck
_LEVELS = (0.0, 0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 1.0)  # quantiles that a feature may jump to
_MOST_MOVES = 150
_CLIMBS = 15
_JUDGES = 6  # the lowest-scoring models that join a walk's panel at each climb
_SOFTNESS = 0.2  # of the lowest score, relative to the spread of scores
_SHRINKS = 14
_RIVAL_SHRINKS = 4  # after these, only an applicant's cheapest walk goes on
_TRIALS = 24


@dataclass(eq=False)
class _Walk:
    applicant: int
    region: Region
    values: Floats
    thrifty: bool  # climbs by gain for its cost, not by gain alone
    panel: Bools
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @property
    def point(self) -> Floats:
        return self.values[: self.region.dimension]

    @property
    def cost(self) -> float:
        return self.region.cost(self.values)


class MoveSearch:
    def __init__(self, requirement: Requirement, anchors: Anchors) -> None:
        self._requirement, self._ensemble, self._anchors = requirement, requirement.ensemble, anchors
        self._size = anchors.rows.shape[1]
        self._project = Projection(self._size)
        self._levels = np.quantile(anchors.rows, _LEVELS, axis=0, method="nearest")

    def __call__(self, regions: Sequence[Region]) -> list[Floats | None]:
        """The cheapest action found in each region, with its helpers."""
        own = [
            _Walk(applicant, region, values, True, self._nobody())
            for applicant, region in enumerate(regions)
            if (values := self._project(region, region.origin[: self._size], region.origin)) is not None
        ]
        walks = self._climb(own + self._starts(own, _ANCHORS, 1))
        arrived = {walk.applicant for walk in walks}
        stuck = [walk for walk in own if walk.applicant not in arrived]
        walks += self._climb(self._starts(stuck, _RESCUE_ANCHORS, _RESCUE_WALKS))
        for turn in range(_SHRINKS):
            walks = _cheapest(walks) if turn == _RIVAL_SHRINKS else walks
            self._shrink([walk for walk in walks if walk.cost > 0], 0.5 ** (1 + 5 * turn / _SHRINKS))
        found = {walk.applicant: walk.values for walk in _cheapest(walks)}
        return [found.get(applicant) for applicant in range(len(regions))]

    def _starts(self, walks: list[_Walk], anchors: int, count: int) -> list[_Walk]:
        """For each walk, ``count`` new ones from the best-liked of its nearest anchors."""
        options = [self._allowed(walk, self._anchors.nearest(walk.region, anchors)) for walk in walks]
        judged = self._scores(options, [~self._nobody()] * len(walks))
        return [
            _Walk(walk.applicant, walk.region, allowed[place], False, self._nobody())
            for walk, allowed, scores in zip(walks, options, judged, strict=True)
            for place in np.argsort(-scores.min(axis=0).clip(max=1e-9), kind="stable")[:count].tolist()
        ]

    def _climb(self, walks: list[_Walk]) -> list[_Walk]:
        """The walks that reach the requirement."""
        arrived = []
        for turn in range(_CLIMBS + 1):
            here = self._scores([[walk.values] for walk in walks], [~self._nobody()] * len(walks))
            climbing = []
            for walk, scores in zip(walks, here, strict=True):
                if self._met(scores[:, 0]):
                    arrived.append(walk)
                elif turn < _CLIMBS:
                    walk.panel[[0, *scores[:, 0].argsort()[:_JUDGES]]] = True
                    climbing.append(walk)
            options = [[walk.values, *self._allowed(walk, self._jumps(walk))] for walk in climbing]
            judged = self._scores(options, [walk.panel for walk in climbing])
            walks = [step[0] for step in zip(climbing, options, judged, strict=True) if self._rise(*step)]
        return arrived

    def _rise(self, walk: _Walk, options: list[Floats], scores: Floats) -> bool:
        """Move to the option that best lifts the panel's lowest scores. The first option is to stay."""
        softness = _SOFTNESS * self._anchors.spread
        heights = -logsumexp(-scores[walk.panel] / softness, axis=0)
        gains = heights - heights[0]
        if not gains.max() > 1e-9:
            return False
        if walk.thrifty:
            extra = (np.array([walk.region.cost(values) for values in options]) - walk.cost).clip(min=0)
            gains = np.where(gains >= gains.max() / 4, gains / (extra + 0.1 * extra.mean() + 1e-12), 0)
        walk.values = options[gains.argmax()]
        return True

    def _jumps(self, walk: _Walk) -> Floats:
        """The walk's point with one feature set to another level."""
        lower, upper = walk.region.lower[: self._size], walk.region.upper[: self._size]
        levels = np.sort(np.vstack([self._levels.clip(lower, upper), lower, upper]), axis=0)
        rows, columns = np.nonzero((np.diff(levels, axis=0, prepend=-np.inf) > 0) & (levels != walk.point))
        chosen = walk.rng.permutation(len(rows))[:_MOST_MOVES]
        wishes = np.tile(walk.point, (len(chosen), 1))
        wishes[np.arange(len(chosen)), columns[chosen]] = levels[rows[chosen], columns[chosen]]
        return wishes

    def _shrink(self, walks: list[_Walk], stride: float) -> None:
        options = [
            self._allowed(walk, self._retreats(walk, stride), walk.cost * (1 - 1e-4)) for walk in walks
        ]
        for walk, allowed, passed in zip(walks, options, self._passing(options), strict=True):
            if passed.any():
                walk.values = allowed[passed.argmax()]

    def _retreats(self, walk: _Walk, stride: float) -> Floats:
        """Less change: one feature undone wholly or partly, a random mix of both, or a swap for another."""
        origin, rng = walk.region.origin[: self._size], walk.rng
        moved = np.eye(self._size)[rng.permutation(np.flatnonzero(walk.point != origin))[:_TRIALS]]
        kept = [1 - moved, 1 - moved * stride * rng.uniform(0.5, 2, self._size)]
        kept.append(rng.normal(1 - stride / 2, stride, (_TRIALS // 2, self._size)).clip(min=0))
        shares = np.vstack(kept)
        wishes = np.where(shares == 1, walk.point, origin + (walk.point - origin) * shares)
        jumps = self._jumps(walk)[: _TRIALS // 2]
        swaps = np.where(jumps == walk.point, wishes[rng.integers(len(wishes), size=len(jumps))], jumps)
        return np.vstack([wishes, swaps])

    def _allowed(
        self, walk: _Walk, wishes: Sequence[Floats] | Floats, budget: float = np.inf
    ) -> list[Floats]:
        """The distinct allowed actions nearest to the wishes and within the budget, cheapest first."""
        nearest = (self._project(walk.region, wish, walk.values) for wish in wishes)
        distinct = {values.tobytes(): values for values in nearest if values is not None}.values()
        priced = sorted(((walk.region.cost(values), values) for values in distinct), key=lambda pair: pair[0])
        return [values for cost, values in priced if cost < budget]

    def _scores(self, options: list[list[Floats]], panels: list[Bools]) -> list[Floats]:
        """For each list of actions, the scores (members, actions) of its panel; the others' are NaN."""
        counts = [len(allowed) for allowed in options]
        if not sum(counts):
            return [np.empty((len(self._nobody()), 0)) for _ in options]
        inputs, asked = self._inputs(options), np.repeat(panels, counts, axis=0).T
        scores = np.full(asked.shape, np.nan)
        for member in np.flatnonzero(asked.any(axis=1)).tolist():
            scores[member, asked[member]] = self._score(member, inputs, asked[member])
        return np.split(scores, np.cumsum(counts)[:-1], axis=1)

    def _passing(self, options: list[list[Floats]]) -> list[Bools]:
        """Which actions meet the requirement. One that a vital member rejects is shown to no other."""
        counts = [len(allowed) for allowed in options]
        alive = np.ones(sum(counts), dtype=bool)
        if len(alive):
            inputs, scores = self._inputs(options), np.zeros((len(self._nobody()), len(alive)))
            for member in self._anchors.strictest_first:
                if alive.any():
                    scores[member, alive] = self._score(member, inputs, alive)
                    if member in self._requirement.vital:
                        alive &= scores[member] > 0
            alive[alive] = [self._met(column) for column in scores.T[alive]]
        return np.split(alive, np.cumsum(counts)[:-1]) if options else []

    def _inputs(self, options: list[list[Floats]]) -> object:
        points = np.array([values[: self._size] for allowed in options for values in allowed])
        return encoded(self._ensemble.encode, points)

    def _score(self, member: int, inputs: object, chosen: Bools) -> Floats:
        return self._ensemble.members[member].scores(_safe_indexing(inputs, np.flatnonzero(chosen)))[0]

    def _met(self, member_scores: Floats) -> bool:
        return self._requirement.met(self._ensemble.mix @ member_scores)

    def _nobody(self) -> Bools:
        return np.zeros(len(self._ensemble.members), dtype=bool)


def _cheapest(walks: list[_Walk]) -> list[_Walk]:
    """Each applicant's cheapest walk."""
    return list({walk.applicant: walk for walk in sorted(walks, key=lambda walk: -walk.cost)}.values())
