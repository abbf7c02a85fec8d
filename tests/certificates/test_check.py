from dataclasses import replace

import numpy as np
import pytest
from oracles import conic_worst_case

from kdrra_opt import Box, Instance, Kernel, Shift, Status
from kdrra_opt.certificates import check
from kdrra_opt.certificates.check import BallCertifier, Checker, worst_case
from kdrra_opt.certificates.stress import stress_test
from kdrra_opt.core.result import Candidate
from kdrra_opt.kernels.ball import build_balls
from kdrra_opt.kernels.kernel import PROFILES


def random_ball(rng):
    samples = rng.normal(size=(rng.integers(1, 25), rng.integers(1, 5)))
    samples = np.vstack([samples, samples[: rng.integers(3)]])
    synthetic = 3 * rng.normal(size=(rng.integers(25), samples.shape[1]))
    kernel = Kernel(str(rng.choice(list(PROFILES))), 10 ** rng.uniform(-3, 3))
    return build_balls([Shift(samples, synthetic, rng.choice([0, 0.01, 0.1, 0.5, 2]))], kernel)[0]


@pytest.mark.parametrize("seed", range(60))
def test_worst_case_equals_a_conic_solver(seed):
    rng = np.random.default_rng(seed)
    ball = random_ball(rng)
    certifier = BallCertifier(ball)
    for loss in (1.0 * (ball.atoms[:, 0] > 1), (ball.atoms[:, -1] * 5).clip(min=0)):
        bound, weights = certifier(loss)
        assert bound == pytest.approx(conic_worst_case(ball, loss), abs=2e-5)
        assert loss @ weights == pytest.approx(bound, abs=1e-5)
        assert weights.min() >= 0
        assert weights.sum() == pytest.approx(1)
        assert ball.distance(weights) <= ball.radius + 1e-9


def test_a_far_atom_takes_the_radius_over_root_two():
    (ball,) = build_balls([Shift([[0.0]], [[50.0]], 0.1)], Kernel("rbf", 1.0))
    assert worst_case(ball, np.array([0.0, 1.0]))[0] == pytest.approx(0.1 / np.sqrt(2))


def test_a_wrong_suggestion_only_loosens_the_bound(monkeypatch):
    ball = build_balls([Shift(np.arange(6.0)[:, None], [[9.0]], 0.1)], Kernel("rbf", 1.0))[0]
    certifier, loss = BallCertifier(ball), np.array([1.0, 0, 0, 0, 0, 0, 0])
    monkeypatch.setattr(check, "maximise", lambda *_: (0.0, 0.3))
    assert certifier(loss)[0] > conic_worst_case(ball, loss) + 0.01


@pytest.fixture
def line():
    """The current model accepts above 0.5; the samples above 0.3 and 0.7."""
    shift = Shift([[1, -0.3], [1, -0.7]], radius=0)
    return Instance.from_shifts([1, -0.5], [shift], Box([0], [1]), [[0.1]], delta=0.1)


def checked(instance, x, bound=None, robust=True):
    return Checker(instance).result(instance.region(0), Candidate(np.array([x]), bound), robust)


@pytest.mark.parametrize(
    ("x", "reason"), [(0.5, "current model"), (0.7, "worst case is 0.5"), (np.nan, "outside its bounds")]
)
def test_a_failing_answer_is_never_found(line, x, reason):
    result = checked(line, x, bound=x - 0.1)
    assert (result.status, result.x, result.cost) == (Status.ERROR, None, None)
    assert reason in result.message


def test_status_follows_the_gap(line):
    assert checked(line, 0.8, bound=0.7).status == Status.OPTIMAL
    assert checked(line, 0.8, bound=0.69).status == Status.FEASIBLE
    assert checked(line, 0.8).status == Status.FEASIBLE
    refuted = checked(line, 0.8, bound=0.9)
    assert (refuted.status, refuted.bound) == (Status.FEASIBLE, None)
    assert checked(replace(line, points=[[0.8]]), 0.8 + 1e-10).status == Status.ACCEPTED


def test_bounds_hold_exactly(line):
    assert checked(line, 1 + 1e-7).x[0] == 1


def test_a_baseline_reports_its_risk(line):
    assert checked(line, 0.6, robust=False).worst_case == [0.5]


def test_a_wrong_evaluation_is_an_error(line):
    x, checker = np.array([0.6]), Checker(line)
    assert checker.evaluated(x, Candidate(claimed=[0.5])).status == Status.OPTIMAL
    assert checker.evaluated(x, Candidate(claimed=[0.4])).status == Status.ERROR
    outside = Candidate(claimed=[0.5], distribution=[np.array([0.0, 0.5])])
    assert checker.evaluated(x, outside).status == Status.ERROR


def test_stress_test_has_the_closed_form_of_one_sample():
    instance = Instance.from_shifts(
        [1, 0], [Shift([[1, 0]], radius=0.1)], Box([0], [2]), [[1]], kernel=Kernel("rbf", 1.0)
    )
    # The nearest rejecting model of x = 1 lies at squared distance 1/2.
    assert Checker(instance).worst_case(np.array([1.0])) == [0]
    assert stress_test(instance, np.array([1.0])) == pytest.approx([0.1 / np.sqrt(2 - 2 * np.exp(-0.5))])
