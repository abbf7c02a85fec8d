"""Each back end on models with known answers, and the traps that end in a false "optimal"."""

import numpy as np
import pyomo.environ as pyo
import pytest
from conformance.support import able, require, small
from pyomo.gdp import Disjunction

from kdrra_opt import InputError, SolverOptions, Status, UnsupportedModelError, build_model
from kdrra_opt.solvers import SOLVERS
from kdrra_opt.solvers.backend import Capability, Licence, Outcome
from kdrra_opt.solvers.choice import choose_solver
from kdrra_opt.solvers.modelling import dot, mark_indicator, second_order_cone
from kdrra_opt.solvers.run import optimize
from kdrra_opt.solvers.translate import Translation


def linear_model(domain=pyo.Reals):
    """The optimum is 17.5 at (2, 2.5), or 16 at (2, 2) in whole numbers."""
    model = pyo.ConcreteModel()
    model.v = pyo.Var(range(2), within=domain, bounds=(0, 10))
    model.free = pyo.Var()
    model.range = pyo.Constraint(expr=(1, model.v[0] + 2 * model.v[1], 7))
    model.floor = pyo.Constraint(expr=-model.v[0] >= -2)
    model.equal = pyo.Constraint(expr=model.free == model.v[1] - 4)
    model.objective = pyo.Objective(expr=4 * model.v[0] + 3 * model.free + 14, sense=pyo.maximize)
    return model


def market_split():
    """Any choice is feasible. The even items give the optimum of 1, which no solver finds in seconds."""
    weights = np.random.default_rng(0).integers(100, size=(6, 50))
    model = pyo.ConcreteModel()
    model.pick, model.miss = pyo.Var(range(50), within=pyo.Binary), pyo.Var(range(12), bounds=(0, None))
    model.split = pyo.Constraint(
        range(6),
        rule=lambda m, i: dot(weights[i], m.pick) + m.miss[i] - m.miss[i + 6] == weights[i, ::2].sum(),
    )
    model.objective = pyo.Objective(expr=1 + sum(model.miss.values()))
    return model


@pytest.fixture
def solver(request):
    require(request.param)
    return request.param


def on(needs=Capability.LINEAR):
    return pytest.mark.parametrize("solver", able(needs), indirect=True)


@on()
def test_sense_offset_ranges_and_duals(solver):
    model = linear_model()
    model.dual = pyo.Suffix()
    solution = optimize(model, solver)
    assert (solution.objective, solution.bound) == pytest.approx((17.5, 17.5), abs=1e-6)
    assert [model.v[0].value, model.v[1].value] == pytest.approx([2, 2.5], abs=1e-6)
    duals = [model.dual[row] for row in (model.range, model.floor, model.equal) if row in model.dual]
    assert duals == pytest.approx([] if solver == "scip" else [1.5, -2.5, 3], abs=1e-6)


@on(Capability.INTEGER)
def test_integers_are_kept_relaxed_or_fixed(solver):
    model = linear_model(pyo.Integers)
    assert optimize(model, solver, integers="relax").objective == pytest.approx(17.5)
    assert optimize(model, solver).objective == pytest.approx(16)
    model.v.set_values({0: 1, 1: 1})
    assert optimize(model, solver, integers="fix").objective == pytest.approx(9)
    assert optimize(model, solver).objective == pytest.approx(16)


@on(Capability.CONE)
@pytest.mark.parametrize(
    ("row", "least"),
    [
        (lambda x, y, t: 4 * x**2 + y**2 <= 9 * t**2, -1.5),
        (lambda x, y, t: t * t >= x * x + y * y, -1),
        (lambda x, y, t: (x - 1) ** 2 + (x + y) ** 2 <= 4, -1),
        (lambda x, y, t: x**2 <= 4 * t, -2),
    ],
)
def test_cones_and_convex_rows(solver, row, least):
    model = pyo.ConcreteModel()
    model.x, model.y, model.t = pyo.Var(), pyo.Var(), pyo.Var(bounds=(0, 1))
    model.row = pyo.Constraint(expr=row(model.x, model.y, model.t))
    model.objective = pyo.Objective(expr=model.x)
    assert optimize(model, solver).objective == pytest.approx(least, abs=1e-5)


@on(Capability.CONE)
def test_an_optimum_at_the_tip_of_a_cone_keeps_the_true_norm(solver):
    model = pyo.ConcreteModel()
    model.w, model.t = pyo.Var(range(20)), pyo.Var(bounds=(0, None))
    model.cone = second_order_cone(model.w.values(), model.t)
    model.objective = pyo.Objective(expr=5 * model.t - sum(model.w.values()))
    assert optimize(model, solver).objective == pytest.approx(0, abs=1e-5)


def test_a_free_axis_is_not_taken_for_a_cone():
    model = pyo.ConcreteModel()
    model.w, model.t = pyo.Var(bounds=(1, 2)), pyo.Var(bounds=(-5, 5))
    with pytest.raises(InputError, match="axis t of a cone"):
        second_order_cone([model.w], model.t)
    model.row = pyo.Constraint(expr=model.w**2 <= model.t**2)
    model.objective = pyo.Objective(expr=model.t)
    with pytest.raises(UnsupportedModelError, match="nonconvex"):
        optimize(model, "clarabel")
    assert optimize(model).objective == pytest.approx(-5)


@on(Capability.INDICATOR)
def test_a_native_indicator_ignores_its_big_m(solver):
    model = pyo.ConcreteModel()
    model.x, model.z = pyo.Var(bounds=(-10, 10)), pyo.Var(within=pyo.Binary)
    model.row = pyo.Constraint(expr=model.x + 2 * model.z >= 3)
    model.objective = pyo.Objective(expr=model.x + model.z)
    assert optimize(model, solver).objective == pytest.approx(2)
    mark_indicator(model.row, model.z)
    backend = SOLVERS[solver](Translation(model.clone()).program, SolverOptions())
    backend.transfer()
    assert backend.run().bound == pytest.approx(-9)
    model.objective.expr = model.x + 20 * model.z
    assert optimize(model, solver).objective == pytest.approx(3)


@on()
def test_infeasible_and_unbounded_give_no_objective(solver):
    model = linear_model()
    model.equal.deactivate()
    assert optimize(model, solver).objective is None
    model.equal.activate()
    model.clash = pyo.Constraint(expr=model.v[0] + model.v[1] >= 9)
    solution = optimize(model, solver)
    assert solution.status == (Status.NO_SOLUTION if solver == "ipopt" else Status.INFEASIBLE)
    assert (solution.objective, solution.bound) == (None, None)


@on()
def test_crossed_bounds_and_constant_rows_are_infeasible(solver):
    model = linear_model()
    model.v[0].setlb(11)
    assert optimize(model, solver).status == Status.INFEASIBLE
    model = linear_model()
    model.v[0].fix(3)
    assert not optimize(model, solver).status.found
    model.v[1].fix(1)
    model.free.fix(-3)
    assert optimize(model, solver).status == Status.INFEASIBLE
    model.v[0].fix(2)
    assert optimize(model, solver).objective == 13


@on(Capability.INTEGER)
def test_a_time_limit_leaves_an_incumbent_and_a_bound(solver):
    model = market_split()
    model.pick.set_values(dict.fromkeys(range(50), 0))
    solution = optimize(model, solver, SolverOptions(time_limit=0.5, warm_start=True))
    assert solution.status == Status.FEASIBLE
    assert solution.bound < solution.objective == pytest.approx(pyo.value(model.objective))


@on(Capability.CONE)
def test_a_time_limit_before_any_answer(solver):
    model = build_model(small(atoms=40))
    assert optimize(model, solver, SolverOptions(time_limit=1e-9)).status == Status.NO_SOLUTION


@on(Capability.INTEGER)
def test_a_loose_gap_reports_its_bound_and_does_not_stick(solver):
    loose = optimize(market_split(), solver, SolverOptions(gap=1e4))
    assert loose.status == Status.OPTIMAL
    assert loose.bound < loose.objective
    assert optimize(linear_model(pyo.Integers), solver).bound == pytest.approx(16)


@on(Capability.INTEGER)
def test_a_warm_start_reaches_the_solver(solver):
    model = market_split()
    model.pick.set_values({i: 1 - i % 2 for i in range(50)})
    assert optimize(model, solver, SolverOptions(time_limit=5, warm_start=True)).objective == pytest.approx(1)


@on()
def test_log_threads_seed_and_misspelt_options(solver, capfd):
    for threads in (2, 1):  # HiGHS keeps one pool for the process
        assert optimize(linear_model(), solver, SolverOptions(threads=threads, seed=2**40)).status.found
    assert capfd.readouterr() == ("", "")
    optimize(linear_model(), solver, SolverOptions(log=True))
    assert capfd.readouterr().out
    with pytest.raises(InputError, match="no option 'tolerence'"):
        optimize(linear_model(), solver, SolverOptions(native={"tolerence": 1}))


@pytest.mark.parametrize(
    ("solver", "native"), [("clarabel", {"max_iter": 1}), ("ipopt", {"max_iter": 1})], indirect=["solver"]
)
def test_native_options_reach_the_interior_point_solvers(solver, native):
    solution = optimize(build_model(small()), solver, SolverOptions(native=native))
    assert (solution.status, solution.bound) == (Status.NO_SOLUTION, None)


@pytest.mark.parametrize("coefficient", [np.nan, np.inf, 1e16])
def test_coefficients_that_solvers_drop_are_refused(coefficient):
    model = linear_model()
    model.bad = pyo.Constraint(expr=dot([coefficient, 1], model.v) <= 1)
    with pytest.raises(InputError, match="bad has a coefficient"):
        optimize(model)


@pytest.mark.parametrize(
    ("component", "message"),
    [
        (lambda v: Disjunction(expr=[[v[0] <= 0], [v[1] <= 0]]), "would ignore"),
        (lambda v: pyo.SOSConstraint(var=v, sos=1), "would ignore"),
        (lambda v: pyo.Constraint(expr=pyo.exp(v[0]) <= 2), "neither linear nor quadratic"),
    ],
)
def test_components_that_solvers_skip_are_refused(component, message):
    model = linear_model()
    model.extra = component(model.v)
    with pytest.raises(UnsupportedModelError, match=f"extra.*{message}"):
        optimize(model)


def test_a_domain_with_holes_is_refused():
    with pytest.raises(UnsupportedModelError, match="consecutive"):
        optimize(linear_model([0, 1, 5]))


def test_a_transformed_disjunction_is_solved():
    model = linear_model()
    model.either = Disjunction(expr=[[model.v[0] <= 0], [model.v[1] <= 0]])
    pyo.TransformationFactory("gdp.bigm").apply_to(model)
    assert optimize(model).objective == pytest.approx(12.5)


@pytest.mark.parametrize("values", [[2, 9, 5], [2, np.nan, 0]])
def test_a_false_optimal_is_an_error_and_is_not_loaded(monkeypatch, values):
    monkeypatch.setattr(SOLVERS["highs"], "run", lambda _: Outcome(Status.OPTIMAL, np.array(values), -50.0))
    model = linear_model()
    solution = optimize(model)
    assert (solution.status, solution.bound, model.free.value) == (Status.ERROR, None, None)


def test_gurobi_beyond_a_limited_licence_is_unlicensed():
    require("gurobi")
    limited = SOLVERS["gurobi"].licence() is Licence.LIMITED
    solution = optimize(build_model(small(atoms=120, features=8)), "gurobi")
    assert solution.status == (Status.UNLICENSED if limited else Status.OPTIMAL)


def test_auto_passes_over_solvers_that_might_refuse(monkeypatch):
    both = Capability.INTEGER | Capability.CONE
    chosen = [choose_solver("auto", needs) for needs in (Capability.INTEGER, Capability.CONE, both)]
    assert chosen == ["highs", "clarabel", "scip"]
    monkeypatch.setattr(SOLVERS["scip"], "module", "a_missing_module")
    for name, licence in (("gurobi", Licence.LIMITED), ("mosek", Licence.MISSING)):
        monkeypatch.setattr(SOLVERS[name], "installed", lambda: True)
        monkeypatch.setattr(SOLVERS[name], "licence", lambda licence=licence: licence)
    with pytest.raises(UnsupportedModelError, match=r"full licence.*Try --solver gurobi\..*scip, mosek"):
        choose_solver("auto", both)
    with pytest.raises(UnsupportedModelError, match="needs the Python package a_missing_module"):
        choose_solver("scip", both)
