"""The samples and the synthetic atoms of one shift, by the names in ``ShiftSettings.atoms``."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Bools, Floats, Ints, as_matrix
from kdrra_opt.shifts import atoms, draws
from kdrra_opt.shifts.refits import Refit

_DRAWS = {
    "lean": draws.lean,
    "small": draws.small,
    "subpopulation": draws.subpopulations,
    "tilt": draws.tilted,
}
_ROWS_AT_ONCE = 10_000_000
_ATOM_SPREAD = 0.75  # the hinge's own margin covers the rest of their noise
_ATOM_WEIGHTS = 0.8


@dataclass(frozen=True, eq=False)
class Recipes:
    """Makes models from the rows. ``source`` numbers the rows that today's model was trained on.

    Without a ``refit``, only the recipes that start from the samples work. Models that are not ``linear``
    can be any vectors, and are only ever retrained or combined.
    """

    X: Floats
    y: Ints
    source: Ints
    refit: Refit | None
    width: int
    linear: bool
    rng: np.random.Generator

    def samples(self, count: int, fraction: float, evidence: Bools | None) -> Floats:
        if evidence is not None:
            return self._refits(partial(draws.like_evidence, self.y, evidence, rng=self.rng), count)
        return self._source_refits(
            lambda many: draws.subsamples(self.y[self.source], many, fraction, self.rng), count
        )

    def synthetic(self, names: list[str], count: int, samples: Floats, evidence: Bools | None) -> Floats:
        """``count`` atoms, shared equally among the recipes."""
        shares = [len(part) for part in np.array_split(np.arange(count), len(names))]
        made = [
            self._atoms(name, share, samples, evidence)
            for name, share in zip(names, shares, strict=True)
            if share
        ]
        return np.vstack([samples[:0], *made])

    def _atoms(self, name: str, count: int, samples: Floats, evidence: Bools | None) -> Floats:
        match name:
            case "none":
                return samples[:0]
            case "perturb":
                return atoms.perturbed(samples, count, self.rng)
            case "convex":
                return atoms.convex(samples, count, self.rng)
            case "boundary" | "weaken" if not self.linear:
                raise InputError(f"atoms {name!r} need a linear model")
            case "boundary":
                return atoms.near_boundary(samples, self.X, count, self.rng)
            case "weaken":
                return atoms.weakened(samples.mean(axis=0), self.X[self.source], count, self.rng)
            case _ if self.refit is None:
                raise InputError(
                    f"atoms {name!r} are made by retraining, so they cannot go with given models"
                )
            case "stress" if self.linear:
                lean = self._atoms("lean", count - count // 2, samples, evidence)
                return np.vstack([lean, self._atoms("weaken", count // 2, lean, evidence)])
            case "evidence":
                return self._doubted(count, evidence)
        draw = _DRAWS["lean" if name == "stress" else name]
        return self._source_refits(
            partial(draw, self.X[self.source], self.y[self.source], rng=self.rng), count
        )

    def _doubted(self, count: int, evidence: Bools | None) -> Floats:
        if evidence is None:
            raise InputError("atoms 'evidence' need recent rows, groups or periods")
        models = self._refits(partial(draws.doubting_evidence, self.y, evidence, rng=self.rng), count)
        models = atoms.stretched(models, models, _ATOM_SPREAD)
        return atoms.flattened(models, self.X[evidence], _ATOM_WEIGHTS) if self.linear else models

    def _source_refits(self, draw: Callable[[int], list[Ints]], count: int) -> Floats:
        return self._refits(lambda many: [self.source[rows] for rows in draw(many)], count)

    def _refits(self, draw: Callable[[int], list[Ints]], count: int) -> Floats:
        assert self.refit is not None
        batch = max(_ROWS_AT_ONCE // len(self.y), 4)
        models = [self.refit(draw(min(batch, count - done))) for done in range(0, count, batch)]
        return as_matrix(np.vstack(models), "the retrained models", self.width)
