"""Convex losses that stand in for the rejection indicator (Corollary 4.6)."""

from dataclasses import dataclass

import numpy as np

from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.core.validation import Floats, as_matrix

_FORMS = ("hinge", "hinge:SCALE", "squared-hinge", "squared-hinge:SCALE", "pieces:HEIGHT,SLOPE;...")


@dataclass(frozen=True)
class Surrogate:
    """``max(0, height - slope * score)`` over the ``(height, slope)`` pieces, squared if asked."""

    pieces: tuple[tuple[float, float], ...] = ((1.0, 1.0),)
    squared: bool = False

    def __post_init__(self) -> None:
        heights, slopes = as_matrix(self.pieces, "surrogate pieces", 2).T
        if (slopes < 0).any():
            raise InputError("surrogate: a slope is negative, so the loss would rise with the score")
        if heights.max() < 1:
            raise InputError(
                f"surrogate does not dominate the indicator: at score 0 it is {heights.max():g}, below 1"
            )

    def __call__(self, scores: Floats) -> Floats:
        loss = np.max([height - slope * scores for height, slope in self.pieces], axis=0).clip(min=0)
        return loss**2 if self.squared else loss

    @classmethod
    def parse(cls, text: str) -> "Surrogate":
        """Read ``hinge``, ``hinge:2`` (slope 2), ``squared-hinge`` or ``pieces:1,1;0.5,0.2``."""
        name, _, rest = text.partition(":")
        if name not in ("hinge", "squared-hinge", "pieces"):
            raise unknown_name("surrogate", text, _FORMS)
        try:
            pairs = (
                [piece.split(",") for piece in rest.split(";")] if name == "pieces" else [["1", rest or "1"]]
            )
            pieces = tuple((float(height), float(slope)) for height, slope in pairs)
        except ValueError:
            raise InputError(f"surrogate {text!r} is not one of: {', '.join(_FORMS)}") from None
        return cls(pieces, squared=name == "squared-hinge")
