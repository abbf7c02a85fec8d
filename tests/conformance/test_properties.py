"""What the mathematics says must hold, on seeded instances."""

import json
from itertools import combinations, pairwise

import numpy as np
import pytest
from conformance.support import direct, on_the_boundary, small, with_shifts
from oracles import cheapest_accepted

from kdrra_opt import Settings, Status, find_recourse, read_instance
from kdrra_opt.methods.direct import root_bound

CHAIN = ("miqcp", "cvar", "hinge", "envelope")
EVALUATORS = ("worst-case", "primal-socp", "dual-socp", "dual-socp-full", "dual-compact")


def cost(instance, name):
    result = direct(instance, name)
    assert result.status in (Status.OPTIMAL, Status.INFEASIBLE), result.message
    return np.inf if result.cost is None else result.cost


def assert_rising(costs):
    assert all(low <= high + 2e-5 for low, high in pairwise(costs)), costs
    assert costs[0] < costs[-1] - 1e-4


@pytest.mark.parametrize("gamma", [1e-3, 1e-1, 1, 10, 1e3])
@pytest.mark.parametrize("seed", range(2))
def test_primal_equals_dual_at_any_bandwidth(seed, gamma):
    instance = on_the_boundary(small(seed, atoms=30, gamma=gamma, radius=0.1 * min(gamma, 1) ** 0.5))
    # The radius shrinks with the kernel's spread, and below 0.01 the paper's duals lose their digits.
    names = [name for name in EVALUATORS if instance.balls[0].radius >= 0.01 or "dual-socp" not in name]
    results = [direct(instance, name) for name in names]
    assert [result.status for result in results] == [Status.OPTIMAL] * len(names)
    assert np.ptp([result.details["claimed"] for result in results]) < 1e-4
    assert 0 < results[0].worst_case[0] < 0.99
    assert results[-1].details["distribution_from"] == "multipliers"


@pytest.mark.parametrize("gamma", [1e-3, 1, 1e3])
@pytest.mark.parametrize("seed", range(3))
def test_each_formulation_restricts_the_last_and_cuts_agree(seed, gamma):
    instance = small(
        seed, atoms=14, features=4, gamma=gamma, cost=("l1", "l2")[seed % 2], shifts=1 + seed // 2
    )
    costs = [cost(instance, name) for name in CHAIN]
    assert_rising([root_bound(instance), *costs])
    for solver in ("auto", "highs"):
        by_cuts = [find_recourse(instance, Settings(name, solver))[0].cost for name in CHAIN]
        assert by_cuts == pytest.approx(costs, abs=1e-4)


@pytest.mark.parametrize("name", CHAIN)
@pytest.mark.parametrize("seed", range(2))
def test_cost_rises_with_the_radius_and_as_delta_falls(seed, name):
    instance = small(seed, atoms=12)
    assert_rising([cost(instance.varied(radius=radius), name) for radius in (0, 1e-3, 0.05, 0.2, 2)])
    assert_rising([cost(instance.varied(delta=delta), name) for delta in (0.8, 0.4, 0.2, 0.02)])


@pytest.mark.parametrize("seed", range(3))
def test_at_radius_0_miqcp_is_the_sample_chance_constraint(seed):
    # Delta is exactly three samples of ten, so the optimum sits on the tie.
    instance = small(seed, atoms=20, radius=0, delta=0.3)
    kept = combinations(instance.balls[0].samples, 7)
    best = min(cheapest_accepted(instance.region(0), np.array([instance.nominal, *rest])) for rest in kept)
    assert cost(instance, "miqcp") == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize("name", CHAIN)
@pytest.mark.parametrize("radius", [0, 0.1])
def test_duplicates_and_order_of_atoms_change_nothing(name, radius):
    instance = small(4, radius=radius)
    changes = [
        lambda samples, synthetic: (np.r_[samples, samples], synthetic),
        lambda samples, synthetic: (samples, np.r_[synthetic, samples, synthetic]),
        lambda samples, synthetic: (samples[::-1], np.roll(synthetic, 1, axis=0)),
    ]
    costs = [cost(with_shifts(instance, change), name) for change in changes]
    assert costs == pytest.approx([cost(instance, name)] * len(changes), abs=2e-5)


@pytest.mark.parametrize("name", CHAIN)
def test_reference_costs(instance_folder, name):
    for file, costs in json.loads((instance_folder / "optimal-costs.json").read_text()).items():
        # SCIP needs minutes for the exact model on 200 atoms.
        if name != "miqcp" or file == "german-small":
            instance = read_instance(instance_folder / f"{file}.json").varied(limit=1)
            assert cost(instance, name) == pytest.approx(costs[name][0], abs=1e-4), file
