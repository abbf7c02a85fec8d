import tomllib

import numpy as np
import pandas as pd
import pytest
from small_tables import GRADES, JOBS, costs, grid_table, obeys, random_rules

from kdrra_opt import InputError, Instance, Settings, Shift, find_recourse
from kdrra_opt.classifiers.encoding import Column, Encoding
from kdrra_opt.rules import RuleSet, load_rules
from kdrra_opt.rules.template import rules_text

EVERY = grid_table()
# Uneven shares, so that percentile costs are not convex.
TABLE = EVERY.sample(900, replace=True, random_state=0, weights=(1 + EVERY.a % 2 * 3) * (1 + EVERY.b**2))
ENCODING = Encoding(
    [
        *(Column.describe(TABLE[name]) for name in "abc"),
        Column("grade", tuple(GRADES)),
        Column("job", tuple(JOBS)),
    ]
)
VALUES, POINTS = ENCODING.read(EVERY), ENCODING.encode(EVERY)


def bound(rules):
    return RuleSet(rules, ENCODING, ENCODING.read(TABLE))


def against_brute_force(seed, settings, people=6):
    rng = np.random.default_rng(seed)
    rules = random_rules(rng, TABLE)
    nominal = np.append(rng.normal(size=ENCODING.dimension) * 3, 0.0)
    nominal[-1] = -np.median(POINTS @ nominal[:-1]) + 0.01
    models = nominal + rng.normal(size=(5, len(nominal))) * 0.1
    chosen = rng.integers(len(EVERY), size=people)
    instance = Instance.from_shifts(nominal, [Shift(models)], bound(rules), POINTS[chosen], delta=0.01)
    # At this delta every model must accept.
    scores = POINTS @ np.vstack([nominal, models])[:, :-1].T + np.vstack([nominal, models])[:, -1]
    safe = scores[:, : 1 if settings.baseline else None].min(axis=1) > 0
    for row, result in zip(chosen, find_recourse(instance, settings), strict=True):
        person = EVERY.iloc[row]
        good = obeys(rules, TABLE, person, EVERY) & safe
        if not good.any():
            assert result.status == "infeasible", rules
            continue
        assert result.status in ("optimal", "accepted"), (rules, result)
        assert result.cost == pytest.approx(costs(rules, TABLE, person, EVERY)[good].min(), abs=1e-5), rules
        assert good[np.abs(POINTS - result.x).sum(axis=1).argmin()]


@pytest.mark.parametrize("seed", range(120))
def test_cheapest_action_equals_brute_force(seed):
    against_brute_force(seed, Settings("miqcp"))


@pytest.mark.parametrize(
    "settings",
    [
        Settings("cvar"),
        Settings("cvar", "scip"),
        Settings("miqcp", "scip"),
        Settings("miqcp", "highs"),
        Settings(baseline="margin", parameters={"margin": 0}),
    ],
    ids=lambda settings: settings.baseline or f"{settings.formulation}-{settings.solver}",
)
def test_every_algorithm_reads_the_same_rules(settings):
    for seed in range(200, 208):
        against_brute_force(seed, settings, people=3)


@pytest.mark.parametrize("seed", range(60))
def test_check_and_cost_in_user_units_match_the_oracle(seed):
    rng = np.random.default_rng(seed)
    rules, row = random_rules(rng, TABLE), rng.integers(len(EVERY))
    before, rule_set = VALUES[[row] * len(EVERY)], bound(rules)
    allowed = [not names for names in rule_set.broken(before, VALUES)]
    assert allowed == obeys(rules, TABLE, EVERY.iloc[row], EVERY).tolist()
    assert rule_set.cost(before, VALUES) == pytest.approx(costs(rules, TABLE, EVERY.iloc[row], EVERY))


@pytest.mark.parametrize("seed", range(10))
def test_printed_rules_give_the_same_regions(seed):
    rules = bound(random_rules(np.random.default_rng(seed), TABLE))
    again = bound(tomllib.loads(rules_text(rules)))
    for point in POINTS[::97]:
        for one, other in zip(rules.region(point, 0), again.region(point, 0), strict=True):
            np.testing.assert_array_equal(one, other)


def test_regions_have_no_helper_or_row_that_no_rule_needs():
    frozen = {name: {"frozen": True} for name in ("grade", "job")}
    region = bound({"features": frozen, "max_changes": 3}).region(POINTS[100], 0)
    assert region.rows.shape == (0, ENCODING.dimension)
    # Only the two numbers with more than two values need a flag.
    assert len(bound({"max_changes": 2}).region(POINTS[100], 0).origin) == ENCODING.dimension + 2


def test_default_weights_cope_with_constant_and_mostly_zero_columns():
    table = pd.DataFrame({"same": [7.5] * 100, "zero": 0.0, "rare": [0.0] * 97 + [10.0, 20.5, 90.0]})
    encoding = Encoding.of_table(table)
    region = RuleSet(None, encoding, encoding.read(table)).region(encoding.encode(table)[0], 0)
    assert (region.upper - region.lower).tolist() == [0, 0, 1]
    assert region.up[2] == pytest.approx(90 / table.rare.std(ddof=0))
    assert np.isfinite(region.up).all()


def test_rules_apply_to_a_matrix_that_is_encoded_already():
    encoding = Encoding.of_matrix({"x": None, "colour": ["red", "blue"]})
    matrix = np.array([[0.1, 1, 0], [0.7, 0, 1], [0.4, 1, 0]])
    rules = {"features": {"x": {"weight": 1, "direction": "up"}, "colour": {"weight": 2}}}
    region = RuleSet(rules, encoding, encoding.values(matrix)).region(matrix[2], 0)
    assert region.cost(matrix[1]) == pytest.approx(np.abs(matrix[1] - matrix[2]).sum())
    assert region.violation(matrix[1]) is None
    assert region.violation(matrix[0])
    assert region.violation(np.array([0.5, 1, 1]))


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"features": {"gradee": {}}}, "Did you mean 'grade'"),
        ({"features": {"a": {"frozn": True}}}, "Did you mean 'frozen'"),
        ({"features": {"a": {"frozen": "no"}}}, "true or false"),
        ({"features": {"a": {"min": 3, "max": 1}}}, "above max"),
        ({"features": {"a": {"weight": 0}}}, "features.a.weight must be above 0"),
        ({"features": {"a": {"kind": "integer", "step": 0.5}}}, "must be whole"),
        ({"features": {"a": {"allowed": [1]}}}, "needs kind"),
        ({"features": {"job": {"allowed": ["nurce"]}}}, "Did you mean 'nurse'"),
        ({"features": {"job": {"direction": "up"}}}, "needs an order"),
        ({"features": {"job": {"kind": "real"}}}, "holds 'clerk'"),
        ({"features": ["a"]}, "must be a table"),
        ({"max_changes": 1.5}, "whole number"),
        ({"cost": "L1 "}, "unknown cost"),
        ({"format": 2}, "reads format 1"),
        ({"links": [{"terms": {"a": 1}}]}, "either equals"),
        ({"links": [{"terms": {"job": 1}, "max": 1}]}, "needs an order"),
        ({"links": [{"if": {"aa": 1}, "then": {"b": 1}}]}, "Did you mean 'a'"),
        ({"links": [{"if": {"a": 1}}]}, "if and then"),
        ({"applicants": {"7": {"features": {"a": {"kind": "real"}}}}}, "applicants.7.features.a"),
    ],
)
def test_bad_rules_are_named(rules, message):
    with pytest.raises(InputError, match=message):
        bound(rules)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_rules_files_as_editors_save_them(tmp_path, encoding):
    text = '# Regeln für die Prüfung\r\nmax_changes = 2\r\n[features."Größe"]\r\nfrozen = true\r\n'
    (tmp_path / "rules.toml").write_bytes(text.encode(encoding))
    assert load_rules(tmp_path / "rules.toml")["features"] == {"Größe": {"frozen": True}}
