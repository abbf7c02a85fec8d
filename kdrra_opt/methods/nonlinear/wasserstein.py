"""The method of Zhao et al.: certify an action on copies of the model retrained under Wasserstein noise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from kdrra_opt.certificates.wilks import Wilks
from kdrra_opt.classifiers.network import Networks
from kdrra_opt.classifiers.network_training import Rows
from kdrra_opt.core.errors import InputError, UnsupportedModelError
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Result
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import Bools, Floats, Ints
from kdrra_opt.methods.nonlinear.anchors import Anchors, spread_rows
from kdrra_opt.methods.nonlinear.futures import REFERENCE_ROWS, collapsed
from kdrra_opt.methods.nonlinear.ladder import Generator, climb
from kdrra_opt.methods.nonlinear.learners import MAX_ROWS, Learner
from kdrra_opt.methods.nonlinear.requirement import Ensemble, encoded
from kdrra_opt.methods.nonlinear.search import BallSearch
from kdrra_opt.shifts.draws import with_every_class
from kdrra_opt.shifts.wasserstein import perturbation

_AT_ONCE = 250
_PATIENCE = 3  # draws that may be tried for each one that is needed
_SCOUTS = 400
_HIGH = 0.98
_MARGINS = (0.0, 0.03, 0.07, 0.12, 0.2, 0.3, 0.42, 0.56, 0.72, 0.9)  # as shares of each scout's high score


class NoisyCopies:
    """Independent copies of the model, each trained on the rows moved by ``radius`` in mean square.

    A collapsed copy is drawn again, so a certificate speaks of the sampler's usable models.
    """

    def __init__(
        self,
        learner: Learner,
        points: Floats,
        labels: Ints,
        numeric: Bools,
        radius: float,
        drift: float = 0.0,
        seed: Any = 0,
    ) -> None:
        if not isinstance(current := learner.current, Networks):
            raise UnsupportedModelError(
                "the Wasserstein method retrains thousands of copies, so it takes only linear models and "
                "MLPClassifier: use kdrra for this model"
            )
        self.current, self.learner, self.points, self.radius = current, learner, points, radius
        self._labels, self._numeric, self._drift = labels, numeric, drift
        self._rng = np.random.default_rng(seed)
        self.reference = encoded(learner.encode, spread_rows(points, REFERENCE_ROWS))

    def draw(self, count: int, progress: bool = False) -> Networks:
        stacks: list[Networks] = []
        tried, accepted = 0, self.current.scores(self.reference)
        with tqdm(total=count, unit=" models", delay=2, leave=False, disable=not progress) as bar:
            while missing := count - sum(map(len, stacks)):
                if tried > _PATIENCE * (count - missing) + _AT_ONCE:
                    raise InputError(
                        f"at a radius of {self.radius:.3g} most copies reject everyone: give a smaller one"
                    )
                copies = self.learner.refit(self._datasets(min(missing, _AT_ONCE)), self._rng)
                assert isinstance(copies, Networks)
                stacks.append(copies[np.flatnonzero(~collapsed(copies.scores(self.reference), accepted))])
                tried += len(copies)
                bar.update(len(stacks[-1]))
        return Networks.joined(stacks)

    def _datasets(self, count: int) -> Iterator[Rows]:
        rows = np.arange(len(self._labels))
        for _ in range(count):
            if len(self._labels) > MAX_ROWS:
                sample = self._rng.choice(len(self._labels), MAX_ROWS, replace=False)
                [rows] = with_every_class([sample], self._labels, self._rng)
            move = perturbation(len(rows), self._numeric, self.radius, self._rng, self._drift)
            yield self.points[rows] + move, self._labels[rows]


class ScoutLadder:
    """Each rung is a cheap action that some copies, drawn for the search alone, all accept by a margin.

    The paper raises the current model's margin instead, which does not see where the copies disagree.
    """

    rungs = len(_MARGINS)

    def __init__(self, copies: NoisyCopies, settings: Settings | None = None) -> None:
        scouts = Networks.joined([copies.current, copies.draw(_SCOUTS)])
        # A network can level off at a low score, so one margin for all would soon be out of reach.
        high = np.quantile(scouts.scores(copies.reference), _HIGH, axis=1)
        scale = 1 / np.where(high > 0, high, 1.0)[:, None]
        scouts = replace(
            scouts,
            weights=(*scouts.weights[:-1], scouts.weights[-1] * scale[..., None]),
            biases=(*scouts.biases[:-1], scouts.biases[-1] * scale),
        )
        self._ensemble = Ensemble.unanimous(scouts, copies.learner.encode)
        self._anchors = Anchors(self._ensemble, copies.points)
        self._settings = replace(settings or Settings(), formulation="miqcp")

    def __call__(self, rung: int, regions: Sequence[Region]) -> list[Result]:
        margin = _MARGINS[rung]
        return BallSearch(self._ensemble, self._anchors, 0.5 / _SCOUTS, self._settings, margin).solve(regions)


class DataShiftCertificate:
    """Wilks' test on copies that are trained once and serve every applicant.

    ``wilks.trials`` must cover all the points that may be tested for one applicant.
    """

    def __init__(self, copies: NoisyCopies, wilks: Wilks, progress: bool = False) -> None:
        self.wilks, self.radius, self._encode = wilks, copies.radius, copies.learner.encode
        self._models = Networks.joined([copies.current, copies.draw(wilks.draws, progress)])

    def passes(self, point: Floats) -> bool:
        """Whether the current model and every copy accept ``point``."""
        scores = self._scores(point)
        return bool(scores[0] > 0) and self.wilks.passes(scores[1:])

    def risk(self, point: Floats) -> float:
        """A bound, at the test's confidence, on the share of the sampler's models that reject ``point``."""
        return self.wilks.risk(self._scores(point)[1:])

    def search(
        self, generator: Generator, regions: Sequence[Region], delta: float | None = None
    ) -> list[Result]:
        """The first action on each ladder that passes or, given ``delta``, has at most that risk."""
        if generator.rungs > self.wilks.trials:
            raise InputError(f"{generator.rungs} rungs need as many trials, not {self.wilks.trials}")

        def within_delta(point: Floats) -> bool:
            return bool(self._scores(point)[0] > 0 and self.risk(point) <= (delta or 0))

        results = climb(generator, regions, self.passes if delta is None else within_delta)
        for result in results:
            result.details |= {
                "radius": self.radius,
                "draws": self.wilks.draws,
                "confidence": self.wilks.confidence,
            }
            if result.x is not None:
                result.worst_case = [self.risk(result.x)]
                result.details["least_score"] = float(self._scores(result.x).min())
        return results

    def _scores(self, point: Floats) -> Floats:
        return self._models.scores(encoded(self._encode, point[None])[0])
