"""Every formulation on every solver whose declared capabilities cover its model."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from conformance.support import Rules, able, direct, on_the_boundary, require, small, with_rivals, with_shifts
from oracles import conic_worst_case, enumerated_cost

from kdrra_opt import Box, Settings, Status, Surrogate, UnsupportedModelError, build_model, find_recourse
from kdrra_opt.formulations import FORMULATIONS
from kdrra_opt.solvers import SOLVERS
from kdrra_opt.solvers.translate import Translation

FINDERS = [name for name in FORMULATIONS if not FORMULATIONS[name].evaluates]
EVALUATORS = [name for name in FORMULATIONS if FORMULATIONS[name].evaluates]
BALLS = {
    "plain": small(1),
    "two-shifts": small(2, shifts=2, atoms=6),
    "radius-0": small(3, radius=0),
    "whole-simplex": small(4, radius=2),
    "singular": with_shifts(small(5, atoms=6), lambda s, z: (np.r_[s, s[:1]], np.r_[z, s[1:2]])),
    "rivals": with_rivals(small(6, atoms=6)),
}
ACTIONS = {
    "l2": small(7, cost="l2"),
    "integer": small(8, integers=1),
    "integer-l2": small(9, integers=1, cost="l2", atoms=6),
    "rules": replace(small(10, atoms=6), actions=Rules()),
    "outside-bounds": replace(small(11), points=[np.where(small(11).nominal[:-1] > 0, -0.3, 1.4)]),
}
VARIANTS = {
    "paper-dual": (("miqcp", "cvar", "hinge"), {"dual": "paper"}),
    "indicators": (("miqcp",), {"indicators": True}),
    **{
        text: (("hinge", "envelope"), {"surrogate": Surrogate.parse(text)})
        for text in ("hinge:3", "squared-hinge", "pieces:1,4;0.6,0.8")
    },
}
CASES = {
    **{(case, name): (instance, {}) for case, instance in (BALLS | ACTIONS).items() for name in FINDERS},
    **{
        (case, name): (BALLS["plain"], chosen) for case, (names, chosen) in VARIANTS.items() for name in names
    },
}
BOUNDARY = {case: on_the_boundary(instance) for case, instance in BALLS.items()}


@cache
def needs(instance, name, **variants):
    return Translation(build_model(instance, name, **variants)).program.needs


@cache
def expected_cost(case, name):
    """By enumeration for the exact model, and by cuts, which share no code with Pyomo, for the others."""
    instance, variants = CASES[case, name]
    if name == "miqcp":
        return enumerated_cost(instance, 0)
    return find_recourse(instance, Settings(name, surrogate=variants.get("surrogate", Surrogate())))[0].cost


@pytest.mark.parametrize(
    ("case", "name", "solver"),
    [
        (case, name, solver)
        for (case, name), (instance, variants) in CASES.items()
        for solver in able(needs(instance, name, **variants))
    ],
)
def test_finds_the_cheapest_action(case, name, solver, capfd):
    require(solver)
    instance, variants = CASES[case, name]
    result = direct(instance, name, solver, **variants)
    assert (result.status, result.solver, result.algorithm) == (Status.OPTIMAL, solver, "direct")
    assert result.cost == pytest.approx(expected_cost(case, name), abs=2e-5)
    assert result.bound == pytest.approx(result.cost, abs=2e-5)
    for claimed, proved in zip(result.details["claimed"], result.worst_case, strict=True):
        assert proved - 1e-5 <= claimed <= instance.delta + 1e-5
    assert all(result.details[f"{phase}_seconds"] > 0 for phase in ("build", "transfer", "solve"))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("case", "name", "solver"),
    [
        (case, name, solver)
        for case, instance in BOUNDARY.items()
        for name in EVALUATORS
        for solver in able(needs(instance, name))
    ],
)
def test_evaluates_the_worst_case(case, name, solver, capfd):
    require(solver)
    instance = BOUNDARY[case]
    result = direct(instance, name, solver)
    assert result.status == Status.OPTIMAL
    assert np.array_equal(result.x, instance.points[0])
    for ball, claimed, weights in zip(
        instance.balls, result.details["claimed"], result.distribution, strict=True
    ):
        loss = (instance.scores(ball.atoms, result.x) <= 0).astype(float)
        assert claimed == pytest.approx(conic_worst_case(ball, loss), abs=2e-5)
        assert (loss @ weights, weights.sum()) == pytest.approx((claimed, 1), abs=1e-4)
        assert weights.min() >= 0
        assert ball.distance(weights) <= ball.radius + 1e-4
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "solver"), [(name, solver) for name in FINDERS for solver in able(needs(BALLS["plain"], name))]
)
def test_an_infeasible_twin_gets_no_answer_and_a_safe_point_no_advice(name, solver):
    require(solver)
    instance = BALLS["plain"]
    point = instance.points[0]
    result = direct(replace(instance, actions=Box(point - 0.01, point + 0.01)), name, solver)
    assert result.status == (Status.NO_SOLUTION if solver == "ipopt" else Status.INFEASIBLE)
    assert result.x is None
    safe = np.where(instance.nominal[:-1] > 0, 0.95, 0.05)
    result = direct(replace(instance, points=[safe]), name, solver)
    assert (result.status, result.cost, result.x.tolist()) == (Status.ACCEPTED, 0, safe.tolist())


@pytest.mark.parametrize(
    ("name", "solver"),
    [
        (name, solver)
        for name in FORMULATIONS
        for solver in SOLVERS
        if solver not in able(needs(BALLS["plain"], name))
    ],
)
def test_an_unable_solver_is_refused_with_one_that_would_work(name, solver):
    with pytest.raises(
        UnsupportedModelError, match=f"'{name}' needs .* '{solver}' lacks. Try --solver .*scip"
    ):
        direct(BALLS["plain"], name, solver)
