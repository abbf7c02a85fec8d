"""The check that every answer passes before it is returned."""

import math
from functools import lru_cache

import numpy as np

from kdrra_opt.core.region import Region
from kdrra_opt.core.result import OPTIMALITY_GAP, Candidate, Result, Status
from kdrra_opt.core.validation import Floats
from kdrra_opt.instances.instance import Instance
from kdrra_opt.kernels.ball import MMDBall
from kdrra_opt.kernels.worst_case import WEIGHTS, copy_slot, maximise, new_supports

_ROUNDING = 1e-12
_NOISE = 1e-8  # a solver's move this small is no advice
_REMEMBERED_WEIGHTS = 2_000_000


class BallCertifier:
    """Proves upper bounds on the worst-case mean of a loss over one ball.

    For any vector a and any c in the ball, s'c <= max(s - K a) + p'K a + radius * sqrt(a'K a). The
    active-set method only suggests a; a poor suggestion gives a loose bound, never a wrong one.
    """

    def __init__(self, ball: MMDBall) -> None:
        self._ball = ball
        self._supports = new_supports([ball])

    def __call__(self, loss: Floats) -> tuple[float, Floats]:
        """The bound, and the weights on the atoms that reach it."""
        ball, loss = self._ball, np.ascontiguousarray(loss, dtype=float)
        bound = float(loss.max())
        if ball.radius == 0 or bound == loss.min():
            return float(loss[: ball.n_samples].mean()), ball.center
        copy_slot(self._supports, 1, 0)  # the same start for every loss, so that order cannot matter
        _, t = maximise(self._supports, 0, loss, math.inf)
        weights = self._supports.vectors[0, WEIGHTS].copy()
        if t > 0:
            witness = (weights - ball.center) / t
            envelope = ball.gram @ witness
            norm = math.sqrt(max(witness @ envelope, 0.0))
            bound = min(bound, float((loss - envelope).max() + ball.center @ envelope + ball.radius * norm))
        return bound, weights


def worst_case(ball: MMDBall, loss: Floats) -> tuple[float, Floats]:
    """A proved upper bound on the worst-case mean of ``loss``, and the weights that reach it."""
    return BallCertifier(ball)(loss)


class Checker:
    """Recomputes, from the returned numbers alone, everything that a result claims."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._models = np.vstack([instance.nominal, *(ball.atoms for ball in instance.balls)])
        self._certifiers = [BallCertifier(ball) for ball in instance.balls]
        # Applicants of one batch share few patterns of rejection.
        self._certify = lru_cache(_REMEMBERED_WEIGHTS // len(self._models))(self._certify_pattern)

    def worst_case(self, x: Floats) -> list[float]:
        """For each shift, a proved bound on the chance that ``x`` is rejected."""
        return list(self._assess(x)[1])

    def evaluation(self, x: Floats) -> Candidate:
        """The worst case at ``x`` with its distributions."""
        distributions = self._assess(x)[2]
        reached = [
            float(self._rejects(ball, x) @ c)
            for ball, c in zip(self._instance.balls, distributions, strict=True)
        ]
        return Candidate(claimed=reached, distribution=list(distributions))

    def result(self, region: Region, candidate: Candidate, robust: bool = True) -> Result:
        """The candidate as a result: with its action if that passes, and as an error if not."""
        result = Result(
            candidate.status, bound=candidate.bound, message=candidate.message, details=candidate.details
        )
        if candidate.claimed is not None:
            result.details["claimed"] = candidate.claimed
        if candidate.values is None:
            if result.status.found:
                result.status, result.message = Status.ERROR, "the method claimed an answer but gave none"
            return result
        for tolerance in (_NOISE, 0.0):
            values = region.snap(candidate.values, tolerance)
            x = values[: region.dimension]
            fault = region.violation(values)
            if not fault:
                accepted, bounds, _ = self._assess(x)
                fault = self._risk_fault(accepted, bounds, robust)
            if not fault:
                break
        else:
            result.status, result.message = Status.ERROR, f"the answer failed the check: {fault}"
            return result
        result.x, result.worst_case = x, list(bounds)
        result.cost = cost = region.cost(values)
        gap = math.inf if result.bound is None else cost - result.bound
        if cost == 0 and np.array_equal(x, region.origin[: region.dimension]):
            result.status, result.bound = Status.ACCEPTED, 0.0
        elif abs(gap) <= OPTIMALITY_GAP * max(1.0, cost):
            result.status, result.bound = Status.OPTIMAL, cost - max(gap, 0.0)
        else:
            # A checked action below the bound refutes the bound.
            result.status, result.bound = Status.FEASIBLE, result.bound if gap > 0 else None
        return result

    def evaluated(self, x: Floats, candidate: Candidate) -> Result:
        """The result of a formulation that evaluates ``x``, if its value and distributions hold up."""
        result = Result(candidate.status, message=candidate.message, details=candidate.details)
        if candidate.claimed is None:
            return result
        result.details["claimed"], bounds = candidate.claimed, self.worst_case(x)
        for k, ball in enumerate(self._instance.balls):
            weights = None if candidate.distribution is None else candidate.distribution[k]
            if fault := _evaluation_fault(
                ball, self._rejects(ball, x), bounds[k], candidate.claimed[k], weights
            ):
                result.status, result.message = Status.ERROR, f"the answer failed the check: {fault}"
                return result
        result.status, result.x, result.cost = Status.OPTIMAL, x, 0.0
        result.worst_case, result.distribution = bounds, candidate.distribution
        return result

    def _risk_fault(self, accepted: bool, bounds: tuple[float, ...], robust: bool) -> str | None:
        if not accepted:
            return "the current model rejects it"
        if robust and not max(bounds) <= self._instance.delta + _ROUNDING:
            return f"its worst case is {max(bounds):.9g}, above delta = {self._instance.delta:g}"
        return None

    def _rejects(self, ball: MMDBall, x: Floats) -> Floats:
        return (self._instance.scores(ball.atoms, x) <= 0).astype(float)

    def _assess(self, x: Floats) -> tuple[bool, tuple[float, ...], tuple[Floats, ...]]:
        accepts = self._instance.scores(self._models, x) > 0
        return bool(accepts[0]), *self._certify(accepts[1:].tobytes())

    def _certify_pattern(self, pattern: bytes) -> tuple[tuple[float, ...], tuple[Floats, ...]]:
        rejects = ~np.frombuffer(pattern, dtype=bool)
        start, answers = 0, []
        for ball, certifier in zip(self._instance.balls, self._certifiers, strict=True):
            answers.append(certifier(rejects[start : start + len(ball.atoms)]))
            start += len(ball.atoms)
        bounds, distributions = zip(*answers, strict=True)
        return bounds, distributions


def _evaluation_fault(
    ball: MMDBall, rejects: Floats, bound: float, claimed: float, weights: Floats | None
) -> str | None:
    if not abs(claimed - bound) <= OPTIMALITY_GAP:
        return f"it claims {claimed:.6f}, but the worst case is {bound:.6f}"
    if weights is None:
        return None
    if (
        not max(-weights.min(), abs(weights.sum() - 1), ball.distance(weights) - ball.radius)
        <= OPTIMALITY_GAP
    ):
        return "its distribution is outside the ball"
    if abs(rejects @ weights - bound) > OPTIMALITY_GAP:
        return f"its distribution reaches {rejects @ weights:.6f}, but the worst case is {bound:.6f}"
    return None
