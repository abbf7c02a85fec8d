"""How to imagine future models."""

from dataclasses import dataclass

from kdrra_opt.core.errors import unknown_name
from kdrra_opt.core.validation import MAX_ATOMS, as_count, as_number, as_probability, check_limit
from kdrra_opt.kernels.kernel import Kernel

DELTA = 0.05
CENTERS = ("empirical", "bayes")
ATOMS = (
    *("auto", "stress", "evidence", "lean", "weaken", "small", "subpopulation", "tilt"),
    *("perturb", "convex", "boundary", "none"),
)
RADII = ("theorem-4.8", "corollary-4.9", "theorem-5.6", "calibrated")
GEOMETRIES = ("scores", "parameters")


@dataclass(frozen=True)
class ShiftSettings:
    """Each ball has ``samples`` refits on a ``fraction`` of the rows, and ``synthetic`` atoms.

    ``atoms`` names their recipe, or several joined by ``+``, and ``strength`` scales their distance from
    the samples. A named ``radius`` holds at ``confidence``.
    The kernel compares models by their ``scores`` on the rows, or by their ``parameters`` as the paper does.
    """

    center: str = "empirical"
    atoms: str = "auto"
    samples: int = 100
    synthetic: int = 100
    fraction: float = 0.8
    strength: float = 1.0
    radius: float | str = 0.1
    confidence: float = 0.95
    kernel: str = "rbf"
    gamma: float | None = None
    geometry: str = "scores"
    seed: int = 0

    def __post_init__(self) -> None:
        named: list[tuple[str, str, tuple[str, ...]]] = [
            ("atoms", one, ATOMS) for one in str(self.atoms).split("+")
        ]
        named += [("center", self.center, CENTERS), ("geometry", self.geometry, GEOMETRIES)]
        if isinstance(self.radius, str):
            named.append(("radius", self.radius, RADII))
        else:
            as_number(self.radius, "radius", least=0)
        for field, name, choices in named:
            if name not in choices:
                raise unknown_name(field, name, choices)
        atoms = as_count(self.samples, "samples") + as_count(self.synthetic, "synthetic", least=0)
        check_limit("samples and synthetic atoms", atoms, MAX_ATOMS)
        as_number(self.strength, "strength", least=0)
        as_probability(self.fraction, "fraction")
        as_probability(self.confidence, "confidence")
        as_count(self.seed, "seed", least=0)
        Kernel(self.kernel, self.gamma)
