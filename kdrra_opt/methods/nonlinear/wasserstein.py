"""The method of Zhao et al.: certify an action on copies of the model retrained on shifted rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from kdrra_opt.certificates.wilks import Wilks
from kdrra_opt.classifiers.network import Networks
from kdrra_opt.core.errors import InputError, UnsupportedModelError
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Result
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import Floats
from kdrra_opt.methods.nonlinear.anchors import Anchors, spread_rows
from kdrra_opt.methods.nonlinear.futures import REFERENCE_ROWS, collapsed
from kdrra_opt.methods.nonlinear.ladder import Generator, climb
from kdrra_opt.methods.nonlinear.learners import MAX_ROWS, Learner
from kdrra_opt.methods.nonlinear.requirement import Ensemble, encoded
from kdrra_opt.methods.nonlinear.search import BallSearch
from kdrra_opt.shifts.wasserstein import Sampler

_AT_ONCE = 250
_PATIENCE = 3  # draws that may be tried for each one that is needed
_SCOUTS = 400
_HIGH = 0.98
_STRETCHES = (1.0, 1.15, 1.3, 1.45, 1.6, 1.8, 2.1, 2.5)


class ShiftedCopies:
    """Independent copies of the model, each trained on one of the sampler's data sets.

    A collapsed copy is drawn again, so a certificate speaks of the sampler's usable models.
    """

    def __init__(self, learner: Learner, sampler: Sampler, seed: Any = 0) -> None:
        if not isinstance(current := learner.current, Networks):
            raise UnsupportedModelError(
                "the Wasserstein method retrains thousands of copies, so it takes only linear models and "
                "MLPClassifier: use kdrra for this model"
            )
        self.current, self.learner, self.sampler = current, learner, sampler
        self._rng = np.random.default_rng(seed)
        self.reference = encoded(learner.encode, spread_rows(sampler.points, REFERENCE_ROWS))

    def draw(self, count: int, progress: bool = False) -> Networks:
        stacks: list[Networks] = []
        tried, accepted = 0, self.current.scores(self.reference)
        with tqdm(total=count, unit=" models", delay=2, leave=False, disable=not progress) as bar:
            while missing := count - sum(map(len, stacks)):
                if tried > _PATIENCE * (count - missing) + _AT_ONCE:
                    raise InputError(
                        f"at a radius of {self.sampler.radius:.3g} most copies reject everyone: "
                        "give a smaller one"
                    )
                datasets = (self.sampler(MAX_ROWS, self._rng) for _ in range(min(missing, _AT_ONCE)))
                copies = self.learner.refit(datasets, self._rng)
                assert isinstance(copies, Networks)
                stacks.append(copies[np.flatnonzero(~collapsed(copies.scores(self.reference), accepted))])
                tried += len(copies)
                bar.update(len(stacks[-1]))
        return Networks.joined(stacks)


class ScoutLadder:
    """Each rung is a cheap action that some copies, drawn for the search alone, all accept.

    Later rungs stretch each scout's gap from the scouts' mean score, to stand for the rare copy that is
    stricter than any of them. That leads to where the copies agree, which a higher margin need not do.
    """

    rungs = len(_STRETCHES)

    def __init__(self, copies: ShiftedCopies, settings: Settings | None = None) -> None:
        scouts = Networks.joined([copies.current, copies.draw(_SCOUTS)])
        # Networks differ in how far their scores rise, which is no disagreement.
        high = np.quantile(scouts.scores(copies.reference), _HIGH, axis=1)
        scale = 1 / np.where(high > 0, high, 1.0)[:, None]
        scouts = replace(
            scouts,
            weights=(*scouts.weights[:-1], scouts.weights[-1] * scale[..., None]),
            biases=(*scouts.biases[:-1], scouts.biases[-1] * scale),
        )
        self._ensemble = Ensemble.unanimous(scouts, copies.learner.encode)
        self._anchors = Anchors(self._ensemble, copies.sampler.points)
        self._settings = replace(settings or Settings(), formulation="miqcp")

    def __call__(self, rung: int, regions: Sequence[Region]) -> list[Result]:
        mix, stretch = self._ensemble.mix.copy(), _STRETCHES[rung]
        mix[1:] = stretch * mix[1:] + (1 - stretch) / len(mix)
        stretched = replace(self._ensemble, mix=mix)
        return BallSearch(stretched, self._anchors, 0.5 / _SCOUTS, self._settings).solve(regions)


class DataShiftCertificate:
    """Wilks' test on copies that are trained once and serve every applicant.

    ``wilks.trials`` must cover all the points that may be tested for one applicant.
    """

    def __init__(self, copies: ShiftedCopies, wilks: Wilks, progress: bool = False) -> None:
        self.wilks, self.radius, self._encode = wilks, copies.sampler.radius, copies.learner.encode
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
