import json
from dataclasses import replace

import numpy as np
import pytest
from oracles import cheapest_accepted, conic_worst_case, enumerated_cost

from kdrra_opt import (
    Box,
    Instance,
    Kernel,
    Settings,
    Shift,
    SolverOptions,
    Status,
    find_recourse,
    read_instance,
)
from kdrra_opt.core.region import Region
from kdrra_opt.instances.generated import random_instance

FORMULATIONS = ("miqcp", "cvar", "hinge", "envelope")
on_both_solvers = pytest.mark.parametrize("solver", ["auto", "highs"])


def assert_cost(result, expected):
    if expected == np.inf:
        assert result.status == Status.INFEASIBLE
    else:
        assert result.status in (Status.OPTIMAL, Status.ACCEPTED), result.message
        assert result.cost == pytest.approx(expected, abs=5e-5, rel=1e-5)


class RandomRules:
    """Frozen and stepped variables, uneven weights, free helpers, equalities and repeated rows."""

    def __init__(self, seed, dimension):
        self.seed, self.dimension = seed, dimension

    def region(self, point, index):
        rng = np.random.default_rng([self.seed, index])
        n = self.dimension + rng.integers(3)
        origin = np.r_[point, np.zeros(n - self.dimension)]
        lower, upper = -rng.choice([0, 0.5, 1.0], n), rng.choice([1.0, 2.0], n)
        frozen = rng.random(n) < 0.15
        lower[frozen] = upper[frozen] = origin[frozen]
        step = np.zeros(n)
        step[rng.choice(n, rng.integers(3), replace=False)] = rng.choice([0.5, 1.0])
        rows = rng.integers(-1, 2, (rng.integers(4), n)).astype(float)
        rows = np.vstack([rows, rows[: rng.integers(2)]])
        level = rows @ origin
        below, above = rng.choice([0, 0.5, np.inf], (2, len(rows)))
        up, down = rng.choice([0.5, 1.0, 3.0], (2, n)) * (np.arange(n) < self.dimension)
        anchor = np.where(frozen, origin, 0.0)
        return Region(
            self.dimension,
            origin,
            lower,
            upper,
            step,
            anchor,
            rows,
            level - below,
            level + above,
            up,
            down,
            bool(rng.integers(2)),
        )


@pytest.mark.parametrize("seed", range(16))
def test_miqcp_equals_enumeration(seed):
    rng = np.random.default_rng(seed)
    shifts = 1 + seed % 2
    instance = random_instance(
        seed, features=3, atoms=9 - 2 * shifts, shifts=shifts, points=2, delta=rng.choice([0.12, 0.3, 0.55]),
        radius=rng.choice([0, 0.1, 0.3]), cost=("l1", "l2")[seed // 2 % 2], integers=seed // 4 % 2,
    )  # fmt: skip
    expected = [enumerated_cost(instance, point) for point in range(2)]
    for solver in ("auto", "highs"):
        for result, cost in zip(find_recourse(instance, Settings("miqcp", solver)), expected, strict=True):
            assert_cost(result, cost)


@pytest.mark.parametrize("seed", range(10))
def test_random_regions_equal_enumeration(seed):
    instance = random_instance(seed, features=4, atoms=6, points=8, delta=0.01)  # every atom must accept
    instance = replace(instance, actions=RandomRules(seed, 4))
    models = np.vstack([instance.nominal, instance.balls[0].atoms])
    expected = [cheapest_accepted(instance.region(point), models) for point in range(8)]
    for settings in (Settings("miqcp"), Settings("cvar"), Settings("cvar", "highs")):
        for result, cost in zip(find_recourse(instance, settings), expected, strict=True):
            assert_cost(result, cost)


@pytest.mark.parametrize("formulation", FORMULATIONS)
@pytest.mark.parametrize("seed", range(3))
def test_both_masters_agree_under_rules(formulation, seed):
    instance = random_instance(seed, features=5, atoms=12, shifts=2, points=5, delta=0.3)
    instance = replace(instance, actions=RandomRules(seed, 5))
    others = find_recourse(instance, Settings(formulation, "highs"))
    for result, other in zip(find_recourse(instance, Settings(formulation)), others, strict=True):
        assert_cost(result, np.inf if other.status == Status.INFEASIBLE else other.cost)


@on_both_solvers
@pytest.mark.parametrize("formulation", ["hinge", "envelope"])
def test_the_surrogate_binds_on_its_own_set(solver, formulation):
    instance = random_instance(3)
    for result in find_recourse(instance, Settings(formulation, solver)):
        loss = (1 - instance.scores(instance.balls[0].atoms, result.x)).clip(min=0)
        reached = conic_worst_case(instance.balls[0], loss, unit_mass=formulation == "hinge")
        assert reached == pytest.approx(instance.delta, abs=1e-5)


@on_both_solvers
@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_infeasible_twin(solver, formulation):
    shift = Shift([[10, -5], [10, -6]], [[10, -8]])
    needed = 0.8 if formulation in ("miqcp", "cvar") else 0.82

    def solve(upper):
        instance = Instance.from_shifts(
            [10, -5], [shift], Box([0], [upper]), [[0.1]], kernel=Kernel("rbf", 1.0)
        )
        return find_recourse(instance, Settings(formulation, solver))[0]

    assert solve(needed - 0.01).status == Status.INFEASIBLE
    assert solve(0.9).status == Status.OPTIMAL


@on_both_solvers
def test_a_multiclass_action_beats_every_rival(solver):
    models = np.array([1.0, 0, -0.4, 0, 1, -0.6])
    shift = Shift([models - [0, 0, 0.1, 0, 0, 0], models - [0, 0, 0, 0, 0, 0.2]], radius=0)
    instance = Instance.from_shifts(models, [shift], Box([0, 0], [1, 1]), [[0, 0]], delta=0.5, rivals=2)
    np.testing.assert_allclose(find_recourse(instance, Settings("miqcp", solver))[0].x, [0.5, 0.6], atol=1e-5)


@on_both_solvers
@pytest.mark.parametrize("cost", ["l1", "l2"])
@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_advice_does_not_depend_on_the_batch(solver, cost, formulation):
    base = random_instance(5, features=4, atoms=16, points=8, cost=cost)
    twin = [0, 0, 1, 2, 3]  # two equal columns make every action one of many ties
    shift = Shift(*(atoms[:, [*twin, 4]] for atoms in (base.balls[0].samples, base.balls[0].synthetic)))
    box, points = Box(np.zeros(5), np.ones(5), cost), base.points[:, twin]
    instance = Instance.from_shifts(base.nominal[[*twin, 4]], [shift], box, points, 0.2)
    settings = Settings(formulation, solver)
    backwards = find_recourse(replace(instance, points=points[::-1]), settings)[::-1]
    for result, other in zip(find_recourse(instance, settings), backwards, strict=True):
        assert result.status == other.status
        np.testing.assert_allclose(result.x, other.x, rtol=0, atol=0 if solver == "auto" else 1e-4)


@pytest.mark.parametrize("formulation", FORMULATIONS)
@pytest.mark.parametrize("cost", ["l1", "l2"])
def test_costs_do_not_depend_on_units_or_loose_bounds(formulation, cost):
    base, units = random_instance(2, features=4, cost=cost), np.array([1e6, 1e-4, 1.0, 300.0])
    base = replace(base, actions=Box(np.full(4, -50), np.full(4, 50), cost))
    balls = tuple(replace(ball, atoms=ball.atoms / np.r_[units, 1]) for ball in base.balls)
    for reach in (50, 1e8):
        box = Box(-reach * units, reach * units, cost, 1 / units)
        scaled = Instance(base.nominal / np.r_[units, 1], balls, base.delta, box, base.points * units)
        for result, plain in zip(
            find_recourse(scaled, Settings(formulation)),
            find_recourse(base, Settings(formulation)),
            strict=True,
        ):
            assert_cost(result, plain.cost)


def test_a_time_limit_returns_a_checked_answer_and_a_true_bound():
    nominal = np.r_[np.ones(8), -1.0]
    shift = Shift(nominal + np.random.default_rng(0).normal(size=(100, 9)), radius=0.02)
    instance = Instance.from_shifts(
        nominal, [shift], Box(np.full(8, -9), np.full(8, 9), "l2"), [np.zeros(8)], 0.3
    )
    (best,) = find_recourse(instance, Settings("miqcp"))
    (early,) = find_recourse(instance, Settings("miqcp", options=SolverOptions(time_limit=1e-9)))
    assert (best.status, early.status) == (Status.OPTIMAL, Status.FEASIBLE)
    assert 0 < early.bound < best.cost <= early.cost


@pytest.mark.parametrize("cost", ["l1", "l2"])
@pytest.mark.parametrize("formulation", ["hinge", "miqcp"])
def test_many_fine_steps_cost_what_no_steps_do(formulation, cost):
    base, units = random_instance(6, features=12, atoms=60, cost=cost), np.geomspace(1e5, 1e7, 12).round()
    balls = tuple(replace(ball, atoms=ball.atoms / np.r_[units, 1]) for ball in base.balls)
    box = Box(np.zeros(12), units, cost, 1 / units, integer=range(12))
    dollars = Instance(base.nominal / np.r_[units, 1], balls, base.delta, box, (base.points * units).round())
    settings = Settings(formulation, options=SolverOptions(time_limit=5))
    for result, smooth in zip(find_recourse(dollars, settings), find_recourse(base, settings), strict=True):
        assert_cost(result, smooth.cost)


def test_highs_keeps_its_pool_between_applicants():
    instance = random_instance(4, points=1)
    first, second = find_recourse(
        replace(instance, points=instance.points[[0, 0]]), Settings("hinge", "highs")
    )
    assert second.details["pool"] == first.details["pool"] > 0


@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_reference_costs(instance_folder, formulation):
    for name, costs in json.loads((instance_folder / "optimal-costs.json").read_text()).items():
        if formulation in costs:
            instance = read_instance(instance_folder / f"{name}.json").varied(limit=5)
            for solver in ("auto",) if formulation == "miqcp" else ("auto", "highs"):
                for result, cost in zip(
                    find_recourse(instance, Settings(formulation, solver)), costs[formulation], strict=True
                ):
                    assert_cost(result, cost)
