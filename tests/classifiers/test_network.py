import numpy as np
import pytest
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier

from kdrra_opt.classifiers.network import ACTIVATIONS, Networks
from kdrra_opt.classifiers.network_training import as_classifier, train_networks

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def table(classes=2, rows=90):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(rows, 3))
    signal = points[:, 0] + points[:, 1] ** 2 + 0.3 * rng.normal(size=rows)
    return points, np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("classes", "desired"), [(2, 1), (2, 0), (3, 1)])
def test_scores_and_slopes_match_scikit_learn(activation, classes, desired):
    points, labels = table(classes)
    fits = [MLPClassifier((5, 4), activation, max_iter=3, random_state=s).fit(points, labels) for s in (0, 1)]
    networks = Networks.from_classifiers(fits, desired)
    logs = np.array([fit.predict_log_proba(points) for fit in fits])
    expected = logs[..., desired] - np.delete(logs, desired, axis=2).max(axis=2)
    scores, slopes = networks.gradients(points)
    assert scores == pytest.approx(expected)
    assert networks.scores(points) == pytest.approx(expected)
    assert networks[1].scores(points[4]) == pytest.approx(expected[1, 4])
    move = 1e-7 * np.array([1.0, -2.0, 0.5])
    assert networks.scores(points + move) - scores == pytest.approx(slopes @ move, abs=1e-12)
    tangents = Networks.from_linear(networks.linearised(points[0]))
    assert tangents.scores(points[0] + move) == pytest.approx(networks.scores(points[0] + move), abs=1e-12)
    inverse = networks.after(np.eye(3)[::-1] / 2, np.ones(3))
    assert inverse.scores(2 * (points - 1)[:, ::-1]) == pytest.approx(expected)
    assert networks.with_parameters(networks.parameters[::-1]).scores(points) == pytest.approx(expected[::-1])


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {}),
        (3, {"activation": "tanh"}),
        (2, {"tol": 0.02, "n_iter_no_change": 2}),
        (2, {"solver": "sgd"}),
        (2, {"solver": "sgd", "nesterovs_momentum": False}),
        (2, {"solver": "lbfgs", "max_iter": 5}),
    ],
)
def test_training_takes_the_steps_of_scikit_learn(classes, options):
    points, labels = table(classes)
    template = MLPClassifier(
        (6, 4), alpha=0.3, batch_size=40, learning_rate_init=0.01, shuffle=False, max_iter=25
    ).set_params(**options)
    start = train_networks(clone(template).set_params(max_iter=1), [(points, labels)], classes=classes)
    datasets = [(points, labels), (-2 * points, labels), (points[:50], labels[:50])]
    ours = train_networks(template, datasets, start=start, classes=classes)
    for index, dataset in enumerate(datasets):
        theirs = as_classifier(start, template).set_params(warm_start=True)
        theirs.best_loss_ = np.inf
        expected = Networks.from_classifiers([theirs.fit(*dataset)])
        assert ours[index].parameters == pytest.approx(expected.parameters, abs=2e-4)
        assert np.abs(expected.parameters - start.parameters).max() > 0.02


@pytest.mark.parametrize(
    "options", [{}, {"early_stopping": True}, {"solver": "sgd", "learning_rate": "adaptive"}]
)
def test_networks_from_scratch_differ_learn_and_repeat(options):
    points, labels = table(rows=200)
    template = MLPClassifier(12, learning_rate_init=0.05, batch_size=50, max_iter=25, **options)
    networks = train_networks(template, [(points, labels)] * 2, seed=3)
    assert ((networks.scores(points) > 0) == labels).mean() > 0.8
    assert not np.allclose(*networks.parameters)
    assert (train_networks(template, [(points, labels)] * 2, seed=3).parameters == networks.parameters).all()
    assert (as_classifier(networks[1], template).predict(points) == (networks.scores(points)[1] > 0)).all()
