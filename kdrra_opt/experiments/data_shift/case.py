"""One data set and split: the current network, its applicants, and what judges their advice."""

from collections.abc import Sequence
from functools import cached_property
from time import process_time
from typing import NamedTuple

import numpy as np
from sklearn.neighbors import LocalOutlierFactor
from sklearn.neural_network import MLPClassifier

from kdrra_opt.certificates.wilks import Wilks
from kdrra_opt.classifiers.encoding import Encoding
from kdrra_opt.classifiers.network_training import Rows, train_networks
from kdrra_opt.core.errors import InputError
from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Result
from kdrra_opt.core.validation import Floats
from kdrra_opt.datasets import Dataset, load_dataset
from kdrra_opt.methods.nonlinear.ladder import Generator
from kdrra_opt.methods.nonlinear.learners import NetworkLearner
from kdrra_opt.methods.nonlinear.milp import MilpLadder
from kdrra_opt.methods.nonlinear.proto import Proto
from kdrra_opt.methods.nonlinear.wasserstein import DataShiftCertificate, ShiftedCopies
from kdrra_opt.methods.nonlinear.weight_box import one_epoch, update_size
from kdrra_opt.rules import RuleSet
from kdrra_opt.shifts.wasserstein import GaussianSampler, MixtureSampler, Sampler

RETRAINED = 20
_ARRIVED_SHARE = 0.1
_UPDATES = 5
_NEIGHBOURS = 20


class Design(NamedTuple):
    """The fields of a study file, for one case and seed."""

    dataset: str
    split: str
    seed: int
    hidden: tuple[int, ...]
    applicants: int
    rows: int
    epochs: int
    batch: int
    rate: float
    decay: float
    confidence: float
    share: float
    proto_steps: int


class Case:
    """Methods see the old rows and a tenth of the new ones. Only the judges are trained on the rest."""

    def __init__(self, design: Design) -> None:
        self.design, rng = design, np.random.default_rng(design.seed)
        data = load_dataset(design.dataset, split=design.split, seed=design.seed)
        old, new = (rng.permutation(len(y))[: design.rows] for y in (data.y, data.y_shifted))
        self.X, self.y, later = data.X[old], data.y[old], (data.X_shifted[new], data.y_shifted[new])
        self.template = template = MLPClassifier(
            design.hidden,
            alpha=design.decay,
            batch_size=design.batch,
            learning_rate_init=design.rate,
            max_iter=design.epochs,
        )
        self.current = train_networks(template, [(self.X, self.y)], rng)
        both = np.vstack([self.X, later[0]]), np.concatenate([self.y, later[1]])
        self._retrained = train_networks(template, [both] * RETRAINED, rng)
        self._updated = one_epoch(self.current, template, [later], rng)
        self._outliers = LocalOutlierFactor(_NEIGHBOURS, novelty=True).fit(self.X)

        tenths = [
            rng.permutation(len(new))[: max(1, round(_ARRIVED_SHARE * len(new)))] for _ in range(_UPDATES)
        ]
        arrivals: list[Rows] = [(later[0][rows], later[1][rows]) for rows in tenths]
        self.recent, self.slack = arrivals[0], update_size(self.current, template, arrivals, rng)
        self._numeric = np.isin(np.arange(self.X.shape[1]), data.numeric)

        self.points = self.X[self.current.scores(self.X)[0] <= 0][: design.applicants]
        if not len(self.points):
            raise InputError(f"the network rejects no row of {design.dataset}")
        self.actions = _whole_categories(data)
        self.regions = [self.actions.region(point, index) for index, point in enumerate(self.points)]
        proto = Proto(self.current, self.X, list(data.blocks.values()), steps=design.proto_steps)
        self.generators = {"milp": _Remembered(MilpLadder(self.current)), "proto": _Remembered(proto)}

    @property
    def wilks(self) -> Wilks:
        """Enough draws for the longest ladder."""
        return Wilks(self.design.confidence, self.design.share, MilpLadder.rungs)

    @cached_property
    def mixture(self) -> MixtureSampler:
        return MixtureSampler(self.X, self.y, self._numeric, self.recent)

    def copies(self, sampler: Sampler) -> ShiftedCopies:
        # A stream of its own: with the case's seed, the first copy would start where the current network did.
        return ShiftedCopies(NetworkLearner(self.current, self.template), sampler, [self.design.seed, 1])

    @cached_property
    def certificate(self) -> tuple[DataShiftCertificate, float]:
        """The paper's ensemble, which its generators share, and the seconds that it took to build."""
        copies = self.copies(GaussianSampler(self.X, self.y, self._numeric, self.mixture.radius))
        started = process_time()
        return DataShiftCertificate(copies, self.wilks), process_time() - started

    def judged(self, point: Floats, x: Floats) -> dict[str, float]:
        return {
            "v1": float(self.current.scores(x)[0] > 0),
            "v2": float((self._retrained.scores(x) > 0).mean()),
            "v2_updated": float(self._updated.scores(x)[0] > 0),
            "l1": float(np.abs(x - point).mean()),
            "lof": float(self._outliers.predict(x[None])[0]),
        }


class _Remembered:
    """A ladder that solves each rung once for all certifiers. Each is still charged the rung's CPU time."""

    def __init__(self, generator: Generator) -> None:
        self._generator, self.rungs = generator, generator.rungs
        self._known: dict[tuple[int, int], Result] = {}

    def __call__(self, rung: int, regions: Sequence[Region]) -> list[Result]:
        started = process_time()
        if new := [region for region in regions if (rung, id(region)) not in self._known]:
            results = self._generator(rung, new)
            share = (process_time() - started) / sum(result.seconds for result in results)
            for region, result in zip(new, results, strict=True):
                result.seconds *= share
                self._known[rung, id(region)] = result
        return [self._known[rung, id(region)] for region in regions]


def _whole_categories(data: Dataset) -> RuleSet:
    """Any change within the source's range that keeps one level of each category, at unit l1 cost."""
    numbers = {name: {"kind": "real", "weight": 1.0} for name in data.recipe.numeric}
    blocks = {name: {"kind": "categorical", "weight": 2.0} for name in data.blocks}
    encoding = Encoding.of_matrix({**dict.fromkeys(numbers), **data.blocks})
    return RuleSet({"features": numbers | blocks}, encoding, encoding.values(data.X))
