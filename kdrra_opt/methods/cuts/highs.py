"""Cutting planes on HiGHS. Cuts do not involve the applicant, so one pool serves the whole batch."""

import math

import numpy as np
from highspy import HighsModelStatus

from kdrra_opt.core.region import Region
from kdrra_opt.core.result import Candidate, Status
from kdrra_opt.core.settings import MARGIN, Settings
from kdrra_opt.core.validation import Floats
from kdrra_opt.instances.instance import Instance
from kdrra_opt.kernels.worst_case import WEIGHTS, maximise
from kdrra_opt.methods.cuts.highs_master import HighsMaster
from kdrra_opt.methods.cuts.risk import new_risk, separate

_POOL_SIZE = 2000  # the oldest cuts make way, so an applicant's time does not grow with the batch
_CUTS_A_ROUND = 8
_EXCESS = 1e-10  # fine enough that the pool's content moves an action by less than 1e-4
_ROUGH_EXCESS = 1e-4
_CUT_SCALE = 1e2  # lifts that excess above HiGHS's tolerance
_REPAIR_SECONDS = 0.5


class HighsCuts:
    """A cut is a row over the features and the extra variables: cvar's scales, or miqcp's binaries."""

    solver, algorithm, robust, evaluates = "highs", "cuts", True, False

    def __init__(self, instance: Instance, settings: Settings) -> None:
        self._instance, self._options = instance, settings.options
        self._risk = risk = new_risk(instance, settings)
        self._extra_upper = np.full(len(instance.balls) * risk.scaled, np.inf)
        if risk.exact:
            alone = np.eye(risk.atoms.shape[1])
            self._extra_upper = np.array(
                [float(self._affords(k, atom)) for k in range(len(risk.atoms)) for atom in alone]
            )
        self._pool = np.zeros((_POOL_SIZE, instance.dimension + len(self._extra_upper) + 1))
        self._cuts_made = 0

    def __call__(self, region: Region) -> Candidate:
        if (region.lower > region.upper).any():
            return Candidate(status=Status.INFEASIBLE)
        master = HighsMaster(region, self._extra_upper, self._risk.exact, self._options)
        self._add_rows(master, region, self._score_rows(region))
        status, values, done = self._cut_until_met(master, region)
        if status == HighsModelStatus.kInfeasible:
            return Candidate(status=Status.INFEASIBLE)
        if self._risk.exact and values is not None:
            # With the binaries pinned, big-M times their tolerance cannot eat the margin.
            master.fix_extra(self._affordable_rejections(values, len(region.origin)), _REPAIR_SECONDS)
            master.require_integers()
            _, values, done = self._cut_until_met(master, region)
        candidate = Candidate(bound=master.bound, details={"pool": min(self._cuts_made, _POOL_SIZE)})
        if status == HighsModelStatus.kTimeLimit:
            candidate.message = "time limit reached"
        elif status != HighsModelStatus.kOptimal:
            candidate.status, candidate.message = Status.ERROR, f"HiGHS stopped with {status.name}"
        if done and values is not None:
            candidate.values = values[: len(region.origin)]
        return candidate

    def _cut_until_met(
        self, master: HighsMaster, region: Region
    ) -> tuple[HighsModelStatus, Floats | None, bool]:
        """Cut the relaxation first, which is cheap, and then the integer model.

        Returns the last status, the last point, and whether that point meets every constraint.
        """
        last = None
        while True:
            status, values = master.solve()
            if values is None:
                return status, last, False
            point = np.concatenate([values[: region.dimension], values[len(region.origin) :]])
            if self._risk.exact and master.whole:
                point[region.dimension :] = point[region.dimension :].round()
            # A point that a cut did not move is within HiGHS's tolerance of it.
            stuck, last = last is not None and np.array_equal(values, last), values
            cuts = self._broken_cuts(point, _EXCESS if master.whole else _ROUGH_EXCESS)
            if status != HighsModelStatus.kOptimal:
                return status, values, master.whole and not len(cuts)
            self._add_rows(master, region, _CUT_SCALE * cuts)
            if not (master.refine_cost() or (len(cuts) and not stuck)):
                if master.whole:
                    return status, values, True
                master.require_integers()
                last = None

    def _broken_cuts(self, point: Floats, tolerance: float) -> Floats:
        """The pool's most broken cuts or, if it has none, new ones."""
        pool = self._pool[: self._cuts_made]
        excess = pool[:, -1] - pool[:, :-1] @ point
        broken = np.flatnonzero(excess > tolerance)
        if len(broken):
            return pool[broken[np.argsort(-excess[broken])[:_CUTS_A_ROUND]]]
        cuts = np.array([self._separate(k, point) for k in range(len(self._risk.atoms))])
        cuts = cuts[cuts[:, -1] - cuts[:, :-1] @ point > tolerance]
        self._pool[(self._cuts_made + np.arange(len(cuts))) % _POOL_SIZE] = cuts
        self._cuts_made += len(cuts)
        return cuts

    def _separate(self, k: int, point: Floats) -> Floats:
        risk, cut = self._risk, np.zeros(len(point) + 1)
        if not risk.exact:
            separate(risk, k, point, cut)
            return cut
        first = self._instance.dimension + k * risk.atoms.shape[1]
        binaries = slice(first, first + risk.atoms.shape[1])
        maximise(risk.supports, k, point[binaries].clip(min=0), math.inf)
        cut[binaries], cut[-1] = -risk.supports.vectors[k, WEIGHTS], -risk.affordable[k]
        return cut

    def _score_rows(self, region: Region) -> Floats:
        """The current model accepts; and, in the exact model, so does each atom whose binary is 0."""
        models, binaries = self._instance.score_rows(self._instance.nominal), len(self._extra_upper)
        switches = np.zeros((len(models), binaries))
        if self._risk.exact:
            sizes = self._risk.supports.shape[:, :1]
            real = np.flatnonzero(np.arange(self._risk.atoms.shape[1]) < sizes)
            atoms = self._risk.atoms.reshape(binaries, *models.shape)[real].reshape(-1, models.shape[1])
            big_m = np.zeros((len(atoms), binaries))
            big_m[np.arange(len(atoms)), real.repeat(len(models))] = (
                MARGIN - region.score_range(atoms)[0]
            ).clip(min=0)
            models, switches = np.vstack([models, atoms]), np.vstack([switches, big_m])
        return np.hstack([models[:, :-1], switches, MARGIN - models[:, -1:]])

    def _add_rows(self, master: HighsMaster, region: Region, cuts: Floats) -> None:
        helpers = np.zeros((len(cuts), len(region.origin) - region.dimension))
        master.add_rows(
            np.hstack([cuts[:, : region.dimension], helpers, cuts[:, region.dimension : -1]]), cuts[:, -1]
        )

    def _affordable_rejections(self, values: Floats, first: int) -> Floats:
        """As many of the rejections in ``values`` as the balls can afford, the surest first."""
        wanted = values[first:].reshape(self._risk.atoms.shape[:2])
        granted = np.zeros_like(wanted)
        for k, ball in enumerate(self._instance.balls):
            scores = self._instance.scores(ball.atoms, values[: self._instance.dimension])
            for atom in np.argsort(scores):
                if wanted[k, atom] > 1e-6:
                    granted[k, atom] = 1.0
                    granted[k, atom] = self._affords(k, granted[k])
        return granted.ravel()

    def _affords(self, k: int, rejects: Floats) -> bool:
        allowed = self._risk.affordable[k]
        return maximise(self._risk.supports, k, rejects, allowed)[0] <= allowed
