"""How much a certificate owes to its choice of atoms."""

import numpy as np

from kdrra_opt.certificates.check import worst_case
from kdrra_opt.core.validation import Floats
from kdrra_opt.instances.instance import Instance
from kdrra_opt.kernels.ball import MMDBall


def stress_test(instance: Instance, x: Floats) -> list[float]:
    """For each shift, the worst case at ``x`` once each sample's nearest rejecting model joins the atoms.

    It is a lower bound on the worst case over all models, which the certificate does not cover.
    """
    stressed = []
    for ball in instance.balls:
        added = _nearest_rejecting(instance, ball, np.append(x, 1.0))
        across = ball.kernel(ball.atoms, added)
        gram = np.block([[ball.gram, across], [across.T, ball.kernel(added, added)]])
        wider = MMDBall(np.vstack([ball.atoms, added]), ball.n_samples, ball.radius, ball.kernel, gram)
        rejects = np.append(instance.scores(ball.atoms, x) <= 0, np.ones(len(added))).astype(float)
        stressed.append(worst_case(wider, rejects)[0])
    return stressed


def _nearest_rejecting(instance: Instance, ball: MMDBall, extended: Floats) -> Floats:
    """Project the accepting samples onto the boundary of the point, in the kernel's own geometry."""
    normals = np.kron(np.eye(instance.rivals), extended)
    directions = normals
    if ball.kernel.transform is not None:
        metric = ball.kernel.transform.T @ ball.kernel.transform
        # A direction that the kernel cannot see is a free way to reject, so it must not be cut off.
        metric += 1e-10 * np.diag(np.where(metric.diagonal() > 0, metric.diagonal(), 1.0))
        directions = np.linalg.solve(metric, normals.T).T
    lengths = np.vecdot(normals, directions)
    scores = ball.samples @ normals.T
    accepting = scores.min(axis=1) > 0
    samples, scores = ball.samples[accepting], scores[accepting]
    nearest = (scores / np.sqrt(lengths)).argmin(axis=1)
    shift = scores[np.arange(len(samples)), nearest] / lengths[nearest]
    return samples - shift[:, None] * directions[nearest]
