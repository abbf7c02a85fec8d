from dataclasses import replace

import numpy as np
import pyomo.environ as pyo
import pytest
from conformance.support import able, direct, require, small
from oracles import enumerated_cost
from pyomo.contrib.solver.common.factory import SolverFactory

from kdrra_opt import (
    Box,
    InputError,
    Instance,
    Settings,
    Shift,
    SolverOptions,
    Status,
    build_model,
    find_recourse,
)
from kdrra_opt.methods import direct as module
from kdrra_opt.methods.direct import root_bound, solve_model
from kdrra_opt.solvers import SOLVERS
from kdrra_opt.solvers.backend import Capability

MIXED = able(Capability.INTEGER | Capability.CONE)


def test_an_added_constraint_equals_the_same_bound():
    instance = small(1)
    free = direct(instance, "miqcp")
    j = np.abs(free.x - instance.points[0]).argmax()
    lower, upper = np.zeros(3), np.ones(3)
    lower[j] = upper[j] = (free.x[j] + instance.points[0][j]) / 2
    model = build_model(instance, "miqcp").clone()
    model.halfway = pyo.Constraint(expr=model.x[j] == lower[j])
    result = solve_model(model)
    assert (result.status, result.solver) == (Status.OPTIMAL, "scip")
    assert result.cost == pytest.approx(
        enumerated_cost(replace(instance, actions=Box(lower, upper)), 0), abs=1e-5
    )
    assert result.cost > free.cost + 1e-3


def test_a_model_without_its_risk_row_fails_the_check():
    model = build_model(small(1, delta=0.1))
    model.shift[0].limit.deactivate()
    result = solve_model(model)
    assert (result.status, result.x) == (Status.ERROR, None)
    assert "above delta" in result.message


def test_another_objective_proves_nothing_about_the_cost():
    model = build_model(small(1))
    model.objective.expr = model.cost + 0.5 * model.x[0]
    result = solve_model(model)
    assert (result.status, result.bound) == (Status.FEASIBLE, None)
    with pytest.raises(InputError, match="from build_model"):
        solve_model(pyo.ConcreteModel())


@pytest.mark.parametrize("name", ["miqcp", "cvar"])
def test_an_eaten_margin_is_repaired(monkeypatch, name):
    instance = small(1, delta=0.05)
    exact, read = direct(instance, name).cost, module.action_values
    weights = instance.nominal[:-1]
    # As a solver would that misses each score by twice the margin.
    monkeypatch.setattr(
        module, "action_values", lambda model: read(model) - 2e-6 * weights / (weights @ weights)
    )
    model = build_model(instance, name)
    result = solve_model(model)
    assert (result.status, result.details["repairs"] > 0) == (Status.OPTIMAL, True)
    assert result.cost == pytest.approx(exact, abs=1e-4)
    assert (model.margin.value, model.delta.value) == (1e-6, 0.05)


@pytest.mark.parametrize("solver", able(Capability.INTEGER))
def test_a_risk_just_above_delta_is_not_returned(solver):
    require(solver)
    instance = small(0, atoms=10, radius=0, delta=0.4 - 1e-8)
    result = direct(instance, "miqcp", solver)
    assert result.cost == pytest.approx(direct(instance.varied(delta=0.3), "miqcp").cost, abs=1e-4)
    assert result.worst_case == pytest.approx([0.2])


@pytest.mark.parametrize("solver", MIXED)
@pytest.mark.parametrize("reach", [1e3, 1e6, 1e9])
def test_a_large_big_m_buys_no_false_optimum(solver, reach):
    require(solver)
    instance = replace(small(1), actions=Box([-reach] * 3, [reach] * 3))
    result = direct(instance, "miqcp", solver)
    assert result.status == Status.OPTIMAL
    assert result.cost == pytest.approx(
        enumerated_cost(replace(instance, actions=Box([-9] * 3, [9] * 3)), 0), abs=1e-4
    )


@pytest.mark.parametrize(("name", "solver"), [("miqcp", "scip"), ("cvar", "clarabel"), ("hinge", "scip")])
@pytest.mark.parametrize("units", [[1e5, 1, 1e-3], [1e7, 1e7, 1e7]])
def test_the_features_units_do_not_matter(name, solver, units):
    instance = small(1)
    ball, scale = instance.balls[0], np.r_[units, 1]
    rescaled = Instance(
        instance.nominal / scale,
        (replace(ball, atoms=ball.atoms / scale),),
        instance.delta,
        Box([0] * 3, units, weights=1 / np.array(units)),
        instance.points * units,
    )
    result = direct(rescaled, name, solver)
    assert (result.status, result.cost) == (
        Status.OPTIMAL,
        pytest.approx(direct(instance, name).cost, abs=1e-4),
    )


def test_big_m_is_the_least_that_the_bounds_allow():
    instance = Instance.from_shifts(
        [1, 1, -1], [Shift([[2, -1, -0.5], [1, 1, 3]])], Box([0, 0], [1, 2]), [[0, 0]]
    )
    model = build_model(instance, "miqcp")
    block = model.shift[0]
    model.x.set_values({0: 0, 1: 2})
    block.z.set_values({0: 1, 1: 1})
    assert block.accepts[0, 0].lslack() == pytest.approx(0, abs=1e-12)
    assert pyo.value(block.accepts[1, 0].body) == pytest.approx(5)


def test_a_warm_start_comes_from_the_last_applicant(monkeypatch):
    starts, transfer = [], SOLVERS["scip"].transfer
    monkeypatch.setattr(
        SOLVERS["scip"],
        "transfer",
        lambda self: (starts.append(self.program.start[self.program.integer]), transfer(self)),
    )
    instance = small(1, points=2)
    results = find_recourse(instance, Settings("miqcp", "scip", options=SolverOptions(warm_start=True)))
    assert np.isnan(starts[0]).all()
    assert set(starts[-1]) == {0, 1}
    assert [result.cost for result in results] == pytest.approx(
        [enumerated_cost(instance, i) for i in (0, 1)], abs=1e-5
    )


def test_an_applicant_whose_rules_need_integers_is_unsupported_alone():
    class Mixed(Box):
        def region(self, point, index):
            return super().region(point, index)._replace(step=np.full(3, 0.5 * index))

    instance = replace(small(1, points=2), actions=Mixed([0] * 3, [1] * 3))
    named, auto = (
        find_recourse(instance, Settings("hinge", solver, "direct")) for solver in ("clarabel", "auto")
    )
    assert [result.status for result in named] == [Status.OPTIMAL, Status.UNSUPPORTED]
    assert [result.solver for result in auto] == ["clarabel", "scip"]


def test_root_bound():
    instance = small(1, integers=1)
    relaxed = replace(instance, actions=Box([0] * 3, [4, 1, 1]))
    assert root_bound(instance, name="hinge") == pytest.approx(direct(relaxed, "hinge").cost, abs=1e-6)
    point = instance.points[0]
    assert root_bound(replace(instance, actions=Box(point, point))) == np.inf


@pytest.mark.parametrize("name", ["hinge", "worst-case"])
def test_a_model_too_large_to_build_is_refused(name):
    instance = small(atoms=100)
    with pytest.raises(InputError, match="3,100 is above the limit"):
        build_model(replace(instance, balls=instance.balls * 31), name)


def test_pyomos_own_solvers_take_the_model():
    model = build_model(small(1), "miqcp", indicators=True)
    solved = SolverFactory("scip_direct").solve(model, time_limit=30)
    assert solved.incumbent_objective == pytest.approx(enumerated_cost(small(1), 0), abs=1e-3)
