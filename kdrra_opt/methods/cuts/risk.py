"""The risk constraints as arrays, and the cuts that approximate the convex ones.

For weights c in the ball, the mean loss under c is at most its worst case. So the tangent of that mean at
any point is a valid cut, whoever the applicant is.
"""

from typing import NamedTuple

import numpy as np

from kdrra_opt.core.compiled import ZERO, add_scaled, compiled, dot, internal
from kdrra_opt.core.settings import MARGIN, Settings
from kdrra_opt.core.surrogate import Surrogate
from kdrra_opt.core.validation import Floats
from kdrra_opt.instances.instance import Instance
from kdrra_opt.kernels.worst_case import WEIGHTS, Supports, maximise, new_supports, resume_best

SCORE, LOSS, SLOPE, RIVAL = range(4)  # rows of Risk.at_point
_DEEP_ENOUGH = 0.02  # a cut this deep, as a share of delta, is not worth improving: the point will move far


class Risk(NamedTuple):
    """The atoms of each shift, padded to one count, with the loss that stands for rejection."""

    supports: Supports
    atoms: Floats  # shift, atom, rival, weights and intercept
    columns: Floats  # shift, rival, weights and intercept, atom
    pieces: Floats
    squared: bool
    scaled: bool  # cvar: the last variables are one scale tau for each shift
    exact: bool
    delta: float
    affordable: Floats  # for each shift, the mass of rejecting atoms that the exact model lets through
    at_point: Floats  # shift, row, atom


def new_risk(instance: Instance, settings: Settings, saved: int = 1) -> Risk:
    name = settings.formulation
    supports = new_supports(instance.balls, saved, unit_mass=name != "envelope")
    shifts, size = supports.embedded.shape
    atoms = np.zeros((shifts, size, instance.rivals, instance.dimension + 1))
    for padded, ball in zip(atoms, instance.balls, strict=True):
        padded[: len(ball.atoms)] = instance.score_rows(ball.atoms)
    surrogate = settings.surrogate if name in ("hinge", "envelope") else Surrogate()
    pieces = np.array([(MARGIN, 1.0)] if name == "cvar" else surrogate.pieces, dtype=float)
    columns = np.ascontiguousarray(atoms.transpose(0, 2, 3, 1))
    at_point = np.zeros((shifts, RIVAL + 1, size))
    # At radius 0 a sum of weights may equal delta; elsewhere leave room for the check's own rounding.
    affordable = instance.delta * np.array(
        [1 - 1e-7 if ball.radius else 1 + 1e-13 for ball in instance.balls]
    )
    kind = surrogate.squared, name == "cvar", name == "miqcp"
    return Risk(supports, atoms, columns, pieces, *kind, instance.delta, affordable, at_point)


@internal
def score_atoms(risk: Risk, k: int, values: Floats) -> None:
    """Fill shift k's SCORE and RIVAL rows: each atom's least score at ``values``, and against whom."""
    columns, scores, rival, trial = (
        risk.columns[k],
        risk.at_point[k, SCORE],
        risk.at_point[k, RIVAL],
        risk.at_point[k, SLOPE],
    )
    dimension, atoms = columns.shape[1] - 1, columns.shape[2]
    for r in range(len(columns)):
        for i in range(atoms):
            trial[i] = columns[r, dimension, i]
        for j in range(dimension):
            if values[j] != 0:
                add_scaled(trial, values[j], columns[r, j], ZERO, atoms)
        for i in range(atoms):
            if r == 0 or trial[i] < scores[i]:
                scores[i], rival[i] = trial[i], r


@compiled
def separate(risk: Risk, k: int, values: Floats, cut: Floats) -> float:
    """Fill ``cut[:-1] @ v >= cut[-1]`` for shift k, and return by how much ``values`` breaks it."""
    variables, dimension = len(values), risk.atoms.shape[3] - 1
    scores, loss, slope = risk.at_point[k, SCORE], risk.at_point[k, LOSS], risk.at_point[k, SLOPE]
    tau_column = variables - len(risk.atoms) + k
    tau = values[tau_column] if risk.scaled else 0.0
    score_atoms(risk, k, values)
    for i in range(len(scores)):
        loss[i] = slope[i] = 0.0
    for piece in range(len(risk.pieces)):
        height, steepness = risk.pieces[piece, 0] + tau, risk.pieces[piece, 1]
        for i in range(len(scores)):
            if height - steepness * scores[i] > loss[i]:
                loss[i], slope[i] = height - steepness * scores[i], steepness
    if risk.squared:
        for i in range(len(scores)):
            loss[i], slope[i] = loss[i] ** 2, 2 * loss[i] * slope[i]
    allowed = risk.delta * (tau if risk.scaled else 1.0)
    resume_best(risk.supports, k, loss)
    excess = maximise(risk.supports, k, loss, allowed + _DEEP_ENOUGH * risk.delta)[0] - allowed
    weights = risk.supports.vectors[k, WEIGHTS]
    for j in range(variables):
        cut[j] = 0.0
    for i in range(len(scores)):
        if weights[i] * slope[i] > 0:
            add_scaled(
                cut, weights[i] * slope[i], risk.atoms[k, i, int(risk.at_point[k, RIVAL, i])], ZERO, dimension
            )
    if risk.scaled:
        cut[tau_column] = risk.delta - dot(weights, slope, ZERO, len(scores))
    cut[variables] = excess + dot(cut, values, ZERO, variables)
    return excess
