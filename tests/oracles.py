"""Slow, plain answers that share no algorithm with the package."""

import itertools

import clarabel
import numpy as np
from scipy import sparse

from kdrra_opt.core.settings import MARGIN


def _solve(quadratic, linear, rows, bounds, cones):
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    return clarabel.DefaultSolver(
        sparse.csc_matrix(quadratic), linear, sparse.csc_matrix(rows), bounds, cones, settings
    ).solve()


def conic_worst_case(ball, loss, unit_mass=True):
    if ball.radius == 0:
        return ball.center @ loss
    size = len(loss)
    values, vectors = np.linalg.eigh(ball.gram)
    root = (vectors * np.sqrt(values.clip(min=0))).T
    rows = np.vstack([np.full(size, unit_mass), -np.eye(size), np.zeros(size), -root])
    bounds = np.r_[unit_mass, np.zeros(size), ball.radius, -root @ ball.center]
    cones = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(size), clarabel.SecondOrderConeT(size + 1)]
    return -_solve(np.zeros((size, size)), -np.asarray(loss, float), rows, bounds, cones).obj_val


def cheapest_accepted(region, models):
    """The least cost at which all ``models`` accept, trying every value of each stepped variable."""
    n, stepped = len(region.origin), np.flatnonzero(region.step)
    scores = np.zeros((len(models), n))
    scores[:, : region.dimension] = models[:, :-1]
    grids = [
        [
            v
            for v in region.anchor[j] + region.step[j] * np.arange(-50, 50)
            if region.lower[j] <= v <= region.upper[j]
        ]
        for j in stepped
    ]
    weights, best = np.r_[region.up, region.down], np.inf
    for choice in itertools.product(*grids):
        lower, upper = region.lower.copy(), region.upper.copy()
        lower[stepped] = upper[stepped] = choice
        rows = np.vstack([-scores, -np.eye(n), np.eye(n), -region.rows, region.rows])
        bounds = np.r_[models[:, -1] - MARGIN, -lower, upper, -region.row_lower, region.row_upper]
        rows, bounds = rows[np.isfinite(bounds)], bounds[np.isfinite(bounds)]
        bounds = np.r_[bounds - rows @ region.origin, np.zeros(2 * n)]
        rows = np.vstack([np.hstack([rows, -rows]), -np.eye(2 * n)])
        objective = (
            (np.diag(2 * weights**2), 0 * weights) if region.euclidean else (np.diag(0 * weights), weights)
        )
        solution = _solve(*objective, rows, bounds, [clarabel.NonnegativeConeT(len(bounds))])
        if str(solution.status) == "Solved":
            best = min(best, max(solution.obj_val, 0) ** (0.5 if region.euclidean else 1))
    return best


def enumerated_cost(instance, point):
    """The exact optimum, from every largest set of atoms that the balls can afford to lose."""
    kept = []
    for ball in instance.balls:
        patterns = [np.array(pattern) for pattern in itertools.product([1.0, 0.0], repeat=len(ball.atoms))]
        largest = []
        for pattern in sorted(patterns, key=sum, reverse=True):
            covered = any((pattern <= other).all() for other in largest)
            if not covered and conic_worst_case(ball, pattern) <= instance.delta + 1e-9:
                largest.append(pattern)
        kept.append([ball.atoms[pattern == 0] for pattern in largest])
    return min(
        cheapest_accepted(
            instance.region(point), np.vstack([instance.nominal, *atoms]).reshape(-1, instance.dimension + 1)
        )
        for atoms in itertools.product(*kept)
    )
