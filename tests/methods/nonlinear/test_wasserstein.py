import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier
from small_networks import curved_rows, random_network

from kdrra_opt.certificates.wilks import Wilks
from kdrra_opt.classifiers.network import Networks
from kdrra_opt.classifiers.network_training import train_networks
from kdrra_opt.core.actions import Box
from kdrra_opt.core.errors import InputError
from kdrra_opt.methods.nonlinear.learners import NetworkLearner
from kdrra_opt.methods.nonlinear.milp import MilpLadder
from kdrra_opt.methods.nonlinear.wasserstein import DataShiftCertificate, ScoutLadder, ShiftedCopies
from kdrra_opt.shifts.wasserstein import GaussianSampler, MixtureSampler

TEMPLATE = MLPClassifier(6, learning_rate_init=0.05, max_iter=80)
ROWS, LABELS = curved_rows(60)
NUMERIC = np.ones(2, dtype=bool)
REGIONS = [Box([0, 0], [1, 1]).region(np.array(point), 0) for point in ([0.2, 0.3], [0.6, 0.1])]


@pytest.fixture(scope="module")
def learner():
    return NetworkLearner(train_networks(TEMPLATE, [(ROWS, LABELS)]), TEMPLATE)


def test_the_returned_point_keeps_its_claim_over_many_ensembles(learner):
    """A large separate sample gives each rung's true share; searches with fresh draws rarely overstate it."""
    copies = ShiftedCopies(
        learner.fine_tuning(3, 0.05, len(ROWS)), GaussianSampler(ROWS, LABELS, NUMERIC, 0.05, drift=0.5)
    )
    rungs = [MilpLadder(learner.current)(rung, REGIONS[:1]) for rung in range(12)]

    def ladder(rung, regions):
        return rungs[rung]

    ladder.rungs, wilks, truth = len(rungs), Wilks(0.7, 0.8, len(rungs)), copies.draw(3000)
    results = [DataShiftCertificate(copies, wilks).search(ladder, REGIONS[:1])[0] for _ in range(150)]
    shares = np.array([(truth.scores(result.x) > 0).mean() for result in results if result.x is not None])
    assert (truth.scores(rungs[0][0].x) > 0).mean() < 0.8, (
        "the ladder must begin with a point that should fail"
    )
    assert len(shares) > 140
    assert (shares < 0.8).mean() < 0.3


@pytest.mark.parametrize(
    "sampler", [GaussianSampler(ROWS, LABELS, NUMERIC, 0.02), MixtureSampler(ROWS, LABELS, NUMERIC)]
)
def test_scouts_find_points_that_fresh_copies_accept(learner, sampler):
    copies = ShiftedCopies(learner, sampler)
    ladder = ScoutLadder(copies)
    certificate = DataShiftCertificate(copies, Wilks(0.99, 0.97, ladder.rungs))
    fresh = copies.draw(300)
    for result in certificate.search(ladder, REGIONS):
        assert result.status == "feasible"
        assert result.details["least_score"] > 0
        assert (fresh.scores(result.x) <= 0).mean() <= result.worst_case[0] <= 0.03
    with pytest.raises(InputError, match="100 rungs"):
        certificate.search(MilpLadder(learner.current), REGIONS)


def test_a_fine_tuning_step_descends_the_models_own_objective():
    network, template = random_network(0), MLPClassifier(4, alpha=0.5, batch_size=20)
    learner = NetworkLearner(network, template).fine_tuning(1, 0.1, len(ROWS))
    tuned = ShiftedCopies(learner, GaussianSampler(ROWS, LABELS, NUMERIC, 0.0)).draw(2)

    def objective(networks):
        squares = sum((layer**2).sum(axis=(1, 2)) for layer in networks.weights)
        return np.logaddexp(0, (1 - 2 * LABELS) * networks.scores(ROWS)).mean(axis=1) + 0.5 / 20 * squares / 2

    nudged = network.with_parameters(network.parameters + 1e-7 * np.eye(network.parameters.shape[1]))
    gradient = (objective(nudged) - objective(network)) / 1e-7
    assert tuned.parameters == pytest.approx(np.tile(network.parameters - 0.1 * gradient, (2, 1)), abs=1e-5)


def test_a_radius_that_drowns_the_signal_is_named():
    labels = (ROWS[:, 0] > 0.85).astype(int)
    current = Networks((np.eye(2)[None], np.array([[[9.0, 0]]])), (np.zeros((1, 2)), np.array([[-3.0]])))
    copies = ShiftedCopies(
        NetworkLearner(current, MLPClassifier(2, learning_rate_init=0.1)),
        GaussianSampler(ROWS, labels, NUMERIC, 25.0),
    )
    with pytest.raises(InputError, match="radius of 25"):
        copies.draw(200)
