import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from kdrra_opt import InputError
from kdrra_opt.datasets import RECIPES, load_dataset, loan_table

# Columns; rows and favourable rows of the source and of the shift; the matrix's sum; accuracy; rejected rows.
CHECKS = {
    "german": (8, 1000, 700, 1000, 700, 2270.945, 0.738, 172),
    "sba": (19, 1159, 973, 943, 443, 7388.982, 0.890, 93),
    "sba-reduced": (14, 1159, 973, 943, 443, 5061.749, 0.875, 65),
    "student": (19, 423, 268, 226, 80, 2753.023, 0.903, 132),
    "adult": (51, 28_631, 4601, 20_211, 7086, 213075.034, 0.890, 25_266),
    "credit": (72, 1000, 700, 1000, 700, 17710.278, 0.784, 230),
    "sba-numeric": (9, 1159, 973, 943, 443, 1637.956, 0.895, 92),
}


@pytest.mark.parametrize("name", CHECKS)
def test_recipes_meet_their_check_values(data_folder, name):
    *counts, total, accuracy, rejected = CHECKS[name]
    data = load_dataset(name)
    assert [data.X.shape[1], len(data.y), data.y.sum(), len(data.y_shifted), data.y_shifted.sum()] == counts
    assert data.X.sum() == pytest.approx(total, abs=1e-3)
    predicted = LogisticRegression().fit(data.X, data.y).predict(data.X)
    assert (predicted == data.y).mean() == pytest.approx(accuracy, rel=0.01)
    assert (predicted == 0).sum() == pytest.approx(rejected, rel=0.025)
    recipe = RECIPES[name]
    assert data.columns(recipe.integer + recipe.frozen + recipe.rising + recipe.falling)
    natural = (data.X * data.scale + data.offset)[:, data.columns(recipe.integer)]
    np.testing.assert_allclose(natural, natural.round(), atol=1e-6)


def test_the_german_shift_rotates_the_status_weights(data_folder):
    data = load_dataset("german")
    before = LogisticRegression().fit(data.X, data.y).coef_[0]
    after = LogisticRegression().fit(data.X_shifted, data.y_shifted).coef_[0]
    status = data.blocks["status"]
    np.testing.assert_allclose(after[status], np.roll(before[status], -1), atol=0.02)


def test_halves_never_pool_the_same_people(data_folder):
    credit, diabetes = load_dataset("credit", split="halves"), load_dataset("diabetes")
    assert credit.X.shape == credit.X_shifted.shape == (500, 72)
    assert diabetes.X.shape == diabetes.X_shifted.shape == (384, 8)
    assert diabetes.y.sum() + diabetes.y_shifted.sum() == 500


@pytest.mark.parametrize("scaling", ["minmax", "standard", "standard-all", "none"])
def test_scaling_uses_the_source_and_can_be_undone(scaling):
    data = load_dataset("loans", scaling)
    for X, table in [(data.X, data.table), (data.X_shifted, data.table_shifted)]:
        natural = X * data.scale + data.offset
        np.testing.assert_allclose(natural[:, data.numeric], table[list(data.recipe.numeric)], atol=1e-8)
        np.testing.assert_allclose(
            natural[:, data.names.index("housing=own")], table.housing == "own", atol=1e-9
        )
    if scaling == "minmax":
        np.testing.assert_allclose([data.X.min(axis=0), data.X.max(axis=0) - 1], 0)
    standardised = np.isclose(data.X.std(axis=0), 1).sum()
    assert standardised == {"standard": 6, "standard-all": 9}.get(scaling, 0)


def test_a_comparison_picks_the_shifted_rows():
    assert set(load_dataset("loans", split="branch == north").table_shifted.branch) == {"north"}
    data = load_dataset("loans", split="year > 2021")
    assert (data.table.year.max(), data.table_shifted.year.min()) == (2021, 2022)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "germen"}, "Did you mean 'german'"),
        ({"scaling": "robust"}, "unknown scaling"),
        ({"split": "random"}, "unknown split"),
        ({"split": "yaer > 2021"}, "Did you mean 'year'"),
        ({"split": "year > 2030"}, "without rows"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        load_dataset(**{"name": "loans"} | arguments)


def test_the_loan_table_is_seeded_and_grows_stricter():
    table = loan_table()
    assert table.equals(loan_table())
    assert not table.equals(loan_table(seed=1))
    approved = (table.decision == "approved").groupby(table.year).mean()
    assert approved[2024] < approved[2020] - 0.05
