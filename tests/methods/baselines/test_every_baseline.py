"""What holds for all baselines, and the margin control, which is their yardstick."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from kdrra_opt.classifiers.encoding import Encoding
from kdrra_opt.core.actions import Box
from kdrra_opt.core.errors import InputError, UnsupportedModelError
from kdrra_opt.core.settings import MARGIN, Settings, SolverOptions
from kdrra_opt.instances.generated import random_instance
from kdrra_opt.methods.baselines import BASELINES
from kdrra_opt.methods.batch import find_recourse
from kdrra_opt.rules import RuleSet

every = pytest.mark.parametrize("method", list(BASELINES))


def test_margin_has_the_closed_form_without_bounds(advise, linear):
    instance = linear([2.0, -3.0, 1.0, -4.0], Box([-50] * 3, [50] * 3), [0, 0, 0])
    [l1] = advise(instance, "margin", margin="2")
    [l2] = advise(replace(instance, actions=Box([-50] * 3, [50] * 3, "l2")), "margin", margin=2)
    assert (l1.status, l2.status) == ("optimal", "optimal")
    assert l1.x == pytest.approx([0, -(6 + MARGIN) / 3, 0])
    assert l2.cost == pytest.approx(6 / np.sqrt(14), abs=1e-5)


@every
@pytest.mark.parametrize("cost", ["l1", "l2"])
def test_advice_keeps_to_the_rules_and_is_no_cheaper_than_enumeration(advise, linear, method, cost):
    encoding = Encoding.of_matrix({"a": None, "b": None, "age": None, "job": ["x", "y", "z"]})
    every_point = np.array([[*n, *job] for *n, job in itertools.product(*[range(5)] * 3, np.eye(3))])
    rules = {
        "cost": cost,
        "max_changes": 2,
        "features": {"age": {"frozen": True}, "b": {"direction": "down"}},
    }
    actions = RuleSet(rules, encoding, encoding.values(every_point))
    nominal = np.array([0.5, -0.4, 1.0, 0.0, 0.9, 1.1, -3.45])
    samples = nominal + 0.03 * np.random.default_rng(0).normal(size=(20, 7))
    points = np.array([[1, 3, 2, 1, 0, 0], [0, 2, 3, 1, 0, 0.0]])
    results = advise(
        linear(nominal, actions, points, samples, every_point),
        method,
        **{"margin": 0} if method == "margin" else {},
    )
    for point, result in zip(points, results, strict=True):
        before = encoding.values(np.tile(point, (len(every_point), 1)))
        after = encoding.values(every_point)
        good = ~np.array([bool(names) for names in actions.broken(before, after)])
        good &= every_point @ nominal[:-1] + nominal[-1] > 0
        costs = actions.cost(before, after)
        [match] = np.flatnonzero(np.isclose(every_point, result.x).all(axis=1))
        assert good[match]
        assert result.cost == pytest.approx(costs[match])
        if method == "margin":
            assert result.cost == pytest.approx(costs[good].min())


@every
def test_no_recourse_is_a_status_and_never_the_input(advise, linear, method):
    [result] = advise(linear([1.0, 1.0, -5.0], Box([0, 0], [1, 1]), [0.5, 0.5]), method)
    assert (result.status, result.x, result.cost) == ("infeasible", None, None)
    assert "no allowed" in result.message


@every
def test_a_point_outside_its_bounds_is_brought_inside(advise, linear, method):
    [result] = advise(linear([4.0, 1.0, -2.0], Box([0, 0], [1, 1]), [-0.5, 1.5]), method)
    assert result.status.found
    assert result.x.min() >= 0
    assert result.x.max() <= 1


@every
def test_every_rival_class_is_beaten(advise, linear, method):
    instance = linear([4.0, -1.0, -1.0, -1.0, 4.0, -1.0], Box([0, 0], [1, 1]), [0, 0], rivals=2)
    [result] = advise(instance, method)
    assert min(4 * result.x - result.x[::-1]) > 1


@every
def test_the_units_of_the_features_do_not_matter(advise, method):
    plain, units = random_instance(3, features=3, points=2), np.array([1e5, 1.0, 1e-2])
    to_units = np.append(1 / units, 1)
    scaled = replace(
        plain,
        nominal=plain.nominal * to_units,
        balls=tuple(replace(ball, atoms=ball.atoms * to_units) for ball in plain.balls),
        actions=Box(np.zeros(3), units, weights=1 / units),
        points=plain.points * units,
    )
    parameters = {"radius": 0} if method == "roar" else {}  # a change of the weights has their units
    for one, other in zip(
        advise(plain, method, **parameters), advise(scaled, method, **parameters), strict=True
    ):
        assert other.cost == pytest.approx(one.cost, abs=2e-3)


@pytest.mark.parametrize("method", ["margin", "roar", "gaussian-dirrac"])
def test_two_solvers_agree(advise, method):
    instance = random_instance(1, features=4, points=2, shifts=2)
    for one, other in zip(
        advise(instance, method, "clarabel"), advise(instance, method, "scip"), strict=True
    ):
        assert (one.solver, other.solver) == ("clarabel", "scip")
        assert one.cost == pytest.approx(other.cost, abs=2e-3)


@every
def test_the_time_limit_leaves_no_solution(method):
    settings = Settings(baseline=method, options=SolverOptions(time_limit=1e-9))
    [result] = find_recourse(random_instance(points=1), settings)
    assert (result.status, result.message) == ("no-solution", "the time limit was reached")


@pytest.mark.parametrize(
    ("method", "parameters", "message"),
    [
        ("roar", {"raduis": 1}, "unknown parameter of roar: 'raduis'. Did you mean 'radius'"),
        ("roar", {"set": "cube"}, "unknown set of roar: 'cube'"),
        ("margin", {"margin": "wide"}, "parameter margin of margin must be a finite number"),
        ("margin", {"margin": "nan"}, "must be a finite number"),
        ("dirrac", {"budget": -1}, "budget of dirrac must be at least 0"),
        ("dirrac", {"components": 21}, "only 20 sampled models"),
        ("wachter", {"steps": 2.5}, "must be a whole number"),
        ("ar", {"objective": "log-percentile"}, "needs the source rows"),
    ],
)
def test_bad_parameters_are_named(advise, method, parameters, message):
    with pytest.raises(InputError, match=message):
        advise(random_instance(), method, **parameters)


@pytest.mark.parametrize(("method", "solver"), [("dirrac", "highs"), ("ar", "clarabel")])
def test_an_unable_solver_is_refused_before_solving(advise, method, solver):
    with pytest.raises(UnsupportedModelError, match=f"method '{method}' needs"):
        advise(random_instance(), method, solver)


def test_whole_dollars_under_a_cone_are_proved_against_the_relaxation(advise, linear):
    dollars = Box([0] * 3, [1e5] * 3, "l2", weights=[1e-4] * 3, integer=range(3))
    [result] = advise(linear([2e-4, 3e-4, 1e-4, -4.0], dollars, [0, 0, 0]), "margin", margin=2)
    assert (result.status, result.x.tolist()) == ("optimal", result.x.round().tolist())
    assert result.bound <= 6 / np.sqrt(14) + 1e-6 <= result.cost + 1e-6
    assert result.x @ [2e-4, 3e-4, 1e-4] >= 6
