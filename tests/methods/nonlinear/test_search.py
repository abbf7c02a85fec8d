from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier
from small_networks import curved_rows, random_network, rejected_region, square_grid

from kdrra_opt.certificates.check import worst_case
from kdrra_opt.classifiers.network import Networks
from kdrra_opt.classifiers.network_training import train_networks
from kdrra_opt.core.actions import Box
from kdrra_opt.core.result import Candidate
from kdrra_opt.core.settings import Settings, SolverOptions
from kdrra_opt.instances.generated import random_instance
from kdrra_opt.methods.batch import find_recourse
from kdrra_opt.methods.cuts import builtin
from kdrra_opt.methods.nonlinear import budget, tangents
from kdrra_opt.methods.nonlinear.anchors import Anchors
from kdrra_opt.methods.nonlinear.futures import future_ensemble
from kdrra_opt.methods.nonlinear.learners import NetworkLearner
from kdrra_opt.methods.nonlinear.requirement import Ensemble, Requirement, allowed_result, certified
from kdrra_opt.methods.nonlinear.routes import network_search
from kdrra_opt.methods.nonlinear.search import BallSearch
from kdrra_opt.shifts.settings import ShiftSettings

TEMPLATE = MLPClassifier(8, learning_rate_init=0.05, max_iter=80)
SQUARE = Box([0, 0], [1, 1])
APPLICANTS = np.array([[0.1, 0.1], [0.5, 0.2], [0.05, 0.6], [0.45, 0.45]])
FEW = {"samples": 10, "synthetic": 15}


@pytest.fixture(scope="module")
def learner():
    return NetworkLearner(train_networks(TEMPLATE, [curved_rows()]), TEMPLATE)


@pytest.fixture(scope="module")
def ensemble(learner):
    return future_ensemble(learner, *curved_rows(), ShiftSettings(**FEW))


def search_on(ensemble, delta, formulation="miqcp"):
    return BallSearch(ensemble, Anchors(ensemble, curved_rows()[0]), delta, Settings(formulation))


@pytest.mark.parametrize("encode", [None, np.copy], ids=["tangents", "moves"])
@pytest.mark.parametrize("delta", [0.05, 0.4])
def test_searches_come_close_to_the_best_point_of_a_grid(ensemble, encode, delta):
    grid, [ball] = square_grid(), ensemble.balls
    patterns, places = np.unique(ensemble.members.scores(grid).T <= 0, axis=0, return_inverse=True)
    atoms = patterns @ ensemble.mix[1:].T
    good = grid[(~patterns[:, 0] & [worst_case(ball, loss)[0] <= delta for loss in atoms])[places]]
    search = search_on(replace(ensemble, encode=encode), delta)
    results = search(SQUARE, APPLICANTS)
    for point, result in zip(APPLICANTS, results, strict=True):
        best = np.abs(good - point).sum(axis=1).min()
        assert result.status == "feasible"
        assert best - 0.02 <= result.cost <= 1.1 * best  # a local optimum need not be the best
        rejects = ensemble.scores(result.x[None])[1:, 0] <= 0
        assert result.worst_case == [worst_case(ball, rejects)[0]] <= [delta]
    assert search(SQUARE, APPLICANTS[2:3])[0].x == pytest.approx(results[2].x, abs=1e-9)


@pytest.mark.parametrize("formulation", ["hinge", "cvar", "miqcp"])
def test_linear_models_get_the_linear_optimum_but_for_the_cushion(formulation):
    instance = random_instance(1, features=4, atoms=12, points=3, integers=1)
    members = Networks.from_linear(np.vstack([instance.nominal, instance.balls[0].atoms]))
    ensemble = Ensemble(members, None, instance.balls, np.eye(13))
    search = BallSearch(ensemble, Anchors(ensemble, instance.points), instance.delta, Settings(formulation))
    exact = [result.cost for result in find_recourse(instance, Settings(formulation))]
    found = [result.cost for result in search(instance.actions, instance.points)]
    assert found == pytest.approx(exact, rel=0.04)
    assert min(np.subtract(found, exact)) >= -1e-6


def test_only_the_users_time_limit_reads_the_clock(ensemble, monkeypatch):
    def search(seconds):
        settings = Settings(options=SolverOptions(time_limit=seconds))
        return BallSearch(ensemble, Anchors(ensemble, curved_rows()[0]), 0.05, settings)(SQUARE, APPLICANTS)

    idle, ticks = search(1e6), count(step=5)
    for module in (tangents, budget, builtin):
        monkeypatch.setattr(module, "perf_counter", lambda: next(ticks))
    assert np.array_equal([result.x for result in search(1e6)], [result.x for result in idle])
    assert {result.message for result in search(1)} == {"time limit reached"}


def test_a_budget_stops_the_solver_early_at_the_same_place():
    instance, settings = random_instance(0, features=12, atoms=60, points=1, integers=12), Settings("miqcp")
    short, full = (budget.BudgetedCuts(instance, settings, rounds) for rounds in (1, 10**6))
    first, again, best = (search(instance.region(0)) for search in (short, short, full))
    assert short.spent <= 2 < full.spent
    assert (first.bound, first.details) == (again.bound, again.details)
    assert best.values == pytest.approx(builtin.BuiltinCuts(instance, settings)(instance.region(0)).values)


def test_only_a_proof_gives_infeasible(ensemble):
    corner, points = Box([0, 0], [0.05, 0.05]), np.zeros((1, 2))
    assert search_on(ensemble, 0.05)(corner, points)[0].status == "infeasible"
    assert search_on(replace(ensemble, encode=np.copy), 0.05)(corner, points)[0].status == "no-solution"
    assert search_on(ensemble, 0.05, "hinge")(SQUARE, np.ones((1, 2)))[0].status == "accepted"


def test_the_check_withdraws_what_rules_or_models_refuse():
    network = random_network(0)
    stricter = replace(network, biases=(network.biases[0], network.biases[1] - 0.5))
    requirement = Requirement(Ensemble.unanimous(Networks.joined([network, stricter]), None), 0.5)
    region, grid = rejected_region(network), square_grid(30)
    points = [grid[np.abs(network.scores(grid)[0] - score).argmin()] for score in (-0.2, 0.25, 0.7)]
    results = certified(requirement, [allowed_result(region, Candidate(x)) for x in [*points, 2 + grid[0]]])
    assert [result.status for result in results] == ["error", "error", "feasible", "error"]
    assert [result.x is None for result in results] == [True, True, False, True]


@pytest.mark.parametrize("options", [{}, {"center": "bayes"}, {"strength": 0.5}, {"atoms": "perturb+convex"}])
def test_atoms_are_the_models_that_the_kernel_compared(learner, options):
    rows, labels = curved_rows()
    ensemble = future_ensemble(learner, rows, labels, ShiftSettings(**FEW, **options))
    scores, [ball] = ensemble.scores(rows), ensemble.balls
    assert scores[0] == pytest.approx(learner.current.scores(rows)[0])
    gaps = ((scores[1:, None] - scores[None, 1:]) ** 2).mean(axis=2)
    assert ball.gram == pytest.approx(np.exp(-ball.kernel.gamma * gaps), abs=1e-6)
    assert options or np.isin(ensemble.mix, [0, 1]).all()


def test_collapsed_copies_do_not_block_all_advice():
    """A network of two units often dies, and then predicts the commoner class everywhere."""
    template, rows = MLPClassifier(2, learning_rate_init=0.05, max_iter=60), curved_rows()[0]
    labels = (rows.sum(axis=1) > 1.2).astype(int)
    fits = train_networks(template, [(rows, labels)] * 30)
    accepted = (fits.scores(rows) > 0).sum(axis=1)
    assert (accepted == 0).sum() >= 3
    search = network_search(fits[accepted.argmax()], template, rows, labels, **FEW)
    assert all(result.status == "feasible" for result in search(SQUARE, APPLICANTS))
