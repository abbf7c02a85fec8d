"""What all formulations share: each fills one block for each shift, and the rest is built here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyomo.environ as pyo

from kdrra_opt.core.region import Region
from kdrra_opt.core.settings import MARGIN, Settings
from kdrra_opt.core.validation import Floats, check_limit
from kdrra_opt.formulations.action import action_model, score
from kdrra_opt.instances.instance import Instance
from kdrra_opt.kernels.ball import MMDBall

MAX_MODEL_ATOMS = 3_000  # a model holds a dense triangle of the Gram matrix as Python objects


class Source(NamedTuple):
    """What a model was built from, kept as ``model.source`` so that its answer can be checked."""

    instance: Instance
    region: Region
    settings: Settings

    def __deepcopy__(self, memo: Any) -> "Source":
        return self  # a clone of the model shares the Gram matrices


class Risk(NamedTuple):
    """One shift, as a formulation that finds actions sees it.

    ``scores[i, r]`` is the score of atom ``i`` against rival ``r`` as an expression in the action, and
    ``least[i, r]`` its least value within the bounds. An atom accepts when all its scores reach ``margin``.
    """

    ball: MMDBall
    scores: dict[tuple[int, int], Any]
    least: Floats
    margin: Any
    delta: float
    settings: Settings


@dataclass(frozen=True)
class Formulation:
    """Finds the cheapest action. ``add_bound(block, risk)`` bounds a shift's chance of rejection.

    It sets ``block.bound``, which is then held to at most delta, times ``block.scale`` if it sets that too.
    """

    add_bound: Callable[[Any, Any], None]
    evaluates = False

    def build(self, instance: Instance, region: Region, settings: Settings) -> Any:
        _check_size(instance)
        model = action_model(region, settings.formulation)
        model.source = Source(instance, region, settings)
        model.margin = pyo.Param(initialize=MARGIN, mutable=True)
        model.delta = pyo.Param(initialize=instance.delta, mutable=True)
        nominal = instance.score_rows(instance.nominal)
        model.accepted_today = pyo.Constraint(
            range(instance.rivals), rule=lambda m, r: score(nominal[r], m.x) >= m.margin
        )
        model.shift = pyo.Block(range(len(instance.balls)))
        for block, ball in zip(model.shift.values(), instance.balls, strict=True):
            atoms = instance.score_rows(ball.atoms)
            scores = {
                (i, r): score(row, model.x) for i, atom in enumerate(atoms) for r, row in enumerate(atom)
            }
            least, _ = region.score_range(atoms)
            self.add_bound(block, Risk(ball, scores, least, model.margin, instance.delta, settings))
            block.limit = pyo.Constraint(expr=block.bound <= model.delta * getattr(block, "scale", 1))
        return model


class Rejection(NamedTuple):
    """One shift, as an evaluating formulation sees it: ``loss`` is 1 on the atoms that reject the point."""

    ball: MMDBall
    loss: Floats


@dataclass(frozen=True)
class Evaluation(Formulation):
    """Finds the worst case at the point as given. ``add_bound(block, rejection)`` sets ``block.bound``.

    A primal one maximises it over ``block.weights``. A dual one minimises it, and the multipliers of its
    rows ``block.covers`` are the weights. The shifts do not interact, so the objective is their sum.
    """

    primal: bool = False
    evaluates = True

    def build(self, instance: Instance, region: Region, settings: Settings) -> Any:
        _check_size(instance)
        model = pyo.ConcreteModel(settings.formulation)
        model.source = Source(instance, region, settings)
        point = region.origin[: region.dimension]
        model.x = pyo.Param(range(len(point)), initialize=dict(enumerate(point.tolist())))
        model.dual = pyo.Suffix(direction=pyo.Suffix.LOCAL)
        model.shift = pyo.Block(range(len(instance.balls)))
        for block, ball in zip(model.shift.values(), instance.balls, strict=True):
            self.add_bound(block, Rejection(ball, (instance.scores(ball.atoms, point) <= 0).astype(float)))
            if not self.primal:
                # Never active, but without it SCIP's first relaxation is unbounded and it proves no bound.
                block.floor = pyo.Constraint(expr=block.bound >= -1)
        total = pyo.quicksum(block.bound for block in model.shift.values())
        model.objective = pyo.Objective(expr=total, sense=pyo.maximize if self.primal else pyo.minimize)
        return model


def _check_size(instance: Instance) -> None:
    atoms = sum(len(ball.atoms) for ball in instance.balls)
    check_limit("atoms in a Pyomo model (cuts take more)", atoms, MAX_MODEL_ATOMS)
