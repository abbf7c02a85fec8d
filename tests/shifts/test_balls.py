from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from kdrra_opt import Box, InputError, Instance, Kernel, Settings, find_recourse
from kdrra_opt.datasets import load_dataset
from kdrra_opt.shifts.atoms import lift_needed, weakened
from kdrra_opt.shifts.balls import future_balls, sampled_balls, score_transform
from kdrra_opt.shifts.draws import doubting_evidence
from kdrra_opt.shifts.examples import dataset_instance, loan_instance
from kdrra_opt.shifts.radius import calibrated_radius, concentration_radius
from kdrra_opt.shifts.refits import LogisticRefit, refit_each
from kdrra_opt.shifts.settings import ATOMS, ShiftSettings
from kdrra_opt.shifts.validity import shifted_models, validity

DATA = load_dataset("loans")
X, Y, YEARS = DATA.X[::4], DATA.y[::4], DATA.table["year"].to_numpy()[::4]
REFIT = LogisticRefit(X, Y)


def balls(evidence=None, **fields):
    settings = ShiftSettings(**{"samples": 20, "synthetic": 20} | fields)
    return future_balls(X, Y, REFIT.nominal, REFIT, settings, **evidence or {})


def actions(instance, formulation="hinge"):
    return np.array([result.x for result in find_recourse(instance, Settings(formulation))], dtype=float)


@pytest.mark.parametrize("center", ["empirical", "bayes"])
@pytest.mark.parametrize("recipe", [*ATOMS, "tilt+perturb+convex"])
def test_every_recipe_is_seeded_and_free_of_units(recipe, center):
    scale, offset = 10.0 ** np.arange(-3, 6), np.arange(9.0)

    def converted(models):
        weights = models[..., :-1] / scale
        return np.concatenate([weights, models[..., -1:] - weights @ (offset * scale)[:, None]], axis=-1)

    evidence = {"recent": YEARS == 2023} if recipe == "evidence" else {}
    settings = ShiftSettings(center, recipe, samples=20, synthetic=20, kernel="laplacian")
    [ball] = future_balls(X, Y, REFIT.nominal, REFIT, settings, **evidence)
    [other] = future_balls(
        (X + offset) * scale,
        Y,
        converted(REFIT.nominal),
        lambda draws: converted(REFIT(draws)),
        settings,
        **evidence,
    )
    assert len(ball.synthetic) == (0 if recipe == "none" else 20)
    np.testing.assert_allclose(other.gram, ball.gram, atol=1e-5)
    np.testing.assert_allclose(other.atoms, converted(ball.atoms), rtol=1e-4, atol=1e-9)


def test_the_kernel_measures_the_gap_between_scores():
    gap = np.random.default_rng(0).normal(size=(2, 10))
    expected = ((X @ gap[:, :-1].T + gap[:, -1]) ** 2).mean(axis=0).sum()
    assert ((score_transform(X, rivals=2) @ gap.ravel()) ** 2).sum() == pytest.approx(expected)


def test_a_weakened_feature_hands_its_effect_to_its_twin():
    rng = np.random.default_rng(0)
    first = rng.normal(size=5000)
    rows = np.column_stack([first, first, rng.random(5000) < 0.5])
    atoms = weakened(np.array([2.0, 0.0, 1.0, 0.0]), rows, 2, rng)
    np.testing.assert_allclose(atoms[0, :2], [2 - 1.2, 1.2 / 1.1], atol=0.01)
    np.testing.assert_allclose(atoms[1, :3], [2, 0, -1])
    np.testing.assert_allclose(atoms @ np.append(rows.mean(axis=0), 1), 2 * first.mean() + rows[:, 2].mean())


def test_the_lift_is_the_least_that_leaves_room():
    rows, nominal = np.array([[0.0], [2.0]]), np.array([3.0, -1.0])
    crossing = np.array([[1.0, -1.0], [-1.0, 0.5]])  # their least score peaks at -0.25
    np.testing.assert_allclose(lift_needed(crossing, nominal, rows, 1.5), [0, 1.75])
    np.testing.assert_allclose(lift_needed(nominal[None], nominal, rows, 1.5), [0, 0])


def test_advice_exists_when_one_indicator_decides_everything():
    rng = np.random.default_rng(0)
    rows = (rng.random((400, 1)) < 0.5).astype(float)
    refit = LogisticRefit(rows, y := (6 * rows[:, 0] - 3 + rng.logistic(size=400) > 0).astype(int))
    instance = Instance(
        refit.nominal, future_balls(rows, y, refit.nominal, refit), 0.05, Box([0], [1]), [[0.0]]
    )
    assert find_recourse(instance)[0].status == "optimal"


def test_each_group_gives_a_ball_around_its_own_models():
    rng = np.random.default_rng(0)
    rows, groups = rng.normal(size=(3000, 1)), np.repeat(["c", "a", "b"], 1000)
    y = (rows[:, 0] + np.repeat([1.0, -1.0, 0.0], 1000) + rng.logistic(size=3000) > 0).astype(int)
    refit, settings = LogisticRefit(rows, y), ShiftSettings(samples=10, synthetic=10)
    found = future_balls(rows, y, refit.nominal, refit, settings, groups=groups)
    np.testing.assert_allclose([ball.samples[:, -1].mean() for ball in found], [-1, 0, 1], atol=0.2)
    recent = groups == "a"
    found = future_balls(rows, y, refit.nominal, refit, settings, recent=recent, periods=groups[~recent])
    np.testing.assert_allclose([ball.samples[:, -1].mean() for ball in found], [0, 1, -1], atol=0.2)


@pytest.mark.parametrize(
    "recent", [np.arange(len(Y)) < 3, Y.cumsum() * Y > Y.sum() - 40], ids=["few", "one class"]
)
def test_thin_evidence_does_not_switch_the_stress_off(recent):
    [ball], [stressed] = balls({"recent": recent}), balls({"recent": recent}, atoms="evidence+stress")
    np.testing.assert_array_equal(ball.atoms, stressed.atoms)


def test_flat_models_are_scaled_until_the_hinge_can_be_met():
    def flat(draws):
        return REFIT(draws) / 100

    nominal, settings = REFIT.nominal / 100, ShiftSettings(samples=20, synthetic=20)
    [ball] = future_balls(X, Y, nominal, flat, settings)
    [unscaled] = future_balls(X, Y, nominal, flat, replace(settings, gamma=1.0))
    factors = ball.atoms / unscaled.atoms
    assert factors == pytest.approx(np.full_like(factors, factors[0, 0]))
    box, points = Box(X.min(axis=0), X.max(axis=0)), X[X @ nominal[:-1] + nominal[-1] < 0][:1]
    results = [find_recourse(Instance(nominal, [one], 0.05, box, points))[0] for one in (ball, unscaled)]
    assert [result.status for result in results] == ["optimal", "infeasible"]


def test_fewer_recent_rows_than_columns_keep_the_stress():
    rng = np.random.default_rng(0)
    rows, y = rng.normal(size=(300, 30)), np.arange(300) % 2
    refit = LogisticRefit(rows, y)

    def atoms(count, recipe):
        settings = ShiftSettings(samples=4, synthetic=8, atoms=recipe)
        return future_balls(rows, y, refit.nominal, refit, settings, recent=np.arange(300) < count)[0].atoms

    np.testing.assert_array_equal(atoms(29, "auto"), atoms(29, "evidence+stress"))
    np.testing.assert_array_equal(atoms(30, "auto"), atoms(30, "evidence"))


@pytest.mark.parametrize(
    ("seen", "desired", "share"), [(30, 15, (0.5 + 0.275) / 2), (30, 3, 4 / 32), (60, 30, 0.5)]
)
def test_only_thin_and_mild_evidence_is_doubted(seen, desired, share):
    y = np.repeat([1, 0], 500)
    evidence = np.isin(np.arange(1000), np.arange(500 - desired, 500 - desired + seen))
    [rows] = doubting_evidence(y, evidence, 1, np.random.default_rng(0))
    assert y[rows].mean() == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("recipe", ["auto", "small", "subpopulation", "tilt"])
def test_any_model_can_be_refitted_with_rare_classes_and_levels(recipe):
    y = np.where(np.arange(len(Y)) == 0, 2, Y)
    rows = np.column_stack([X[:, :2], np.arange(len(y)) == 5, np.ones(len(y))])

    def fit(draw):
        model = LogisticRegression().fit(rows[draw], y[draw])
        scores = np.column_stack([model.coef_, model.intercept_])
        return (scores[1] - scores[[0, 2]]).ravel()

    settings = ShiftSettings(atoms=recipe, samples=3, synthetic=6)
    [ball] = future_balls(rows, y, fit(np.arange(len(y))), refit_each(fit), settings)
    assert ball.atoms.shape == (9, 10)
    assert np.isfinite(ball.gram).all()


def test_other_vectors_are_only_retrained_or_combined():
    def refit(draws):
        return np.array([[Y[rows].mean(), 1 - Y[rows].mean()] for rows in draws])

    for evidence in ({}, {"periods": YEARS}):
        settings = ShiftSettings("bayes", samples=10, synthetic=10)
        for ball in future_balls(X, Y, np.array([0.6, 0.4]), refit, settings, linear=False, **evidence):
            np.testing.assert_allclose(ball.atoms.sum(axis=1), 1)


def test_sampled_models_are_the_centre():
    samples = balls()[0].samples
    [ball] = sampled_balls(X, REFIT.nominal, samples, ShiftSettings(synthetic=2000))
    np.testing.assert_array_equal(ball.samples, samples)
    np.testing.assert_allclose(ball.synthetic.std(axis=0), 3 * samples.std(axis=0), rtol=0.1)
    with pytest.raises(InputError, match="made by retraining"):
        sampled_balls(X, REFIT.nominal, samples, ShiftSettings(atoms="lean"))


def test_named_radii():
    assert balls(samples=100, radius="theorem-4.8")[0].radius == pytest.approx(0.345, abs=5e-4)
    assert balls(samples=100, center="bayes", radius="theorem-5.6")[0].radius == pytest.approx(
        0.345, abs=5e-4
    )
    expected = (1 + np.sqrt(2 * np.log(4 / 0.05))) / np.sqrt(20)
    assert [ball.radius for ball in balls({"groups": YEARS}, radius="corollary-4.9")] == pytest.approx(
        [expected] * 4
    )


@pytest.mark.parametrize("shifts", [1, 8])
def test_the_bounds_cover_the_true_embedding(shifts):
    """A sharp kernel on a large finite population is the hardest case, and its MMD is known exactly."""
    rng, size, population = np.random.default_rng(0), 30, 200
    shares = rng.multinomial(size, np.full(population, 1 / population), (2000, shifts)) / size
    worst = np.linalg.norm(shares - 1 / population, axis=2).max(axis=1)
    for confidence in (0.5, 0.95):
        radius = concentration_radius(size, confidence, shifts)
        assert (worst <= radius).mean() >= confidence
        assert (worst <= radius / 4.5).mean() < confidence


def test_a_calibrated_radius_reaches_the_nearest_known_shift():
    kernel, history = Kernel(gamma=0.1), [np.array([[place]]) for place in (0.0, 3.0, 1.0)]
    assert calibrated_radius(history, kernel, 0.95, ordered=True) == pytest.approx(
        np.sqrt(2 - 2 * np.exp(-0.9))
    )
    assert calibrated_radius(history, kernel, 0.95, ordered=False) == pytest.approx(
        np.sqrt(2 - 2 * np.exp(-0.4))
    )
    same, moved = (
        balls({"recent": rows}, radius="calibrated", gamma=0.1)[0].radius
        for rows in (np.arange(len(Y)) % 2 == 0, (Y == 0) ^ (np.arange(len(Y)) % 4 == 0))
    )
    assert same < moved / 2


@pytest.mark.parametrize(
    ("evidence", "fields", "message"),
    [
        ({}, {"atoms": "lean+tilts"}, "Did you mean 'tilt'"),
        ({}, {"atoms": "evidence"}, "need recent rows"),
        ({}, {"radius": "calibrated"}, "needs a history"),
        ({}, {"radius": -1}, "radius must be at least 0"),
        ({}, {"center": "bayesian"}, "unknown center"),
        ({}, {"samples": 20_000}, "above the limit"),
        ({"groups": np.arange(len(Y))}, {}, "between 2 and 250 different labels"),
        ({"groups": YEARS[:5]}, {}, "one label for each row"),
        ({"periods": np.where(Y, np.nan, 1)}, {}, "periods is missing"),
        ({"groups": YEARS, "periods": YEARS}, {}, "not both"),
        ({"recent": Y == 1}, {}, "both the desired class and another"),
    ],
)
def test_bad_input_is_named(evidence, fields, message):
    with pytest.raises(InputError, match=message):
        balls(evidence, **fields)


@pytest.mark.parametrize("center", ["empirical", "bayes"])
def test_every_formulation_advises_every_applicant_of_the_loan_example(center):
    instance = loan_instance(center=center)
    results = [find_recourse(instance, Settings(name)) for name in ("miqcp", "cvar", "hinge", "envelope")]
    assert {result.status for batch in results for result in batch} == {"optimal"}
    assert (np.diff([[result.cost for result in batch] for batch in results], axis=0) > -1e-4).all()


def test_strength_trades_cost_for_validity():
    later, outcomes = shifted_models(DATA.X_shifted, DATA.y_shifted), []
    for strength in (0, 1):
        instance = dataset_instance(DATA, settings=ShiftSettings(strength=strength)).varied(limit=20)
        x = actions(instance, "cvar")
        outcomes.append((np.abs(x - instance.points).sum(), validity(later, x).mean()))
    assert outcomes[0][0] < outcomes[1][0]
    assert outcomes[0][1] < 0.5 < 0.8 < outcomes[1][1]


def test_shifted_rows_reach_an_instance_only_as_recent():
    blind = replace(DATA, X_shifted=None, y_shifted=None, table_shifted=None)
    np.testing.assert_array_equal(
        dataset_instance(blind).balls[0].atoms, dataset_instance(DATA).balls[0].atoms
    )


@pytest.mark.parametrize("scaling", ["minmax", "standard"])
@pytest.mark.parametrize("name", ["german", "sba", "student"])
def test_default_advice_survives_the_real_shifts(data_folder, name, scaling):
    data = load_dataset(name, scaling)
    later = shifted_models(data.X_shifted, data.y_shifted)
    assert validity(later, actions(dataset_instance(data))).mean() >= 0.9


def test_the_noise_of_a_few_recent_rows_does_not_block_all_advice(data_folder):
    data = load_dataset("german", "standard", "housing != 2")
    for seed in range(12):
        seen = np.random.default_rng([seed, 1]).permutation(len(data.y_shifted))[:29]
        instance = dataset_instance(data, seed, recent=(data.X_shifted[seen], data.y_shifted[seen]))
        assert find_recourse(replace(instance, points=instance.points[:1]))[0].status == "optimal"
