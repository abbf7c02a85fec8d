import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from kdrra_opt import InputError, RobustRecourse
from kdrra_opt.advisor.backtesting import backtest
from kdrra_opt.advisor.folds import choose_folds
from kdrra_opt.cli.main import main

SMALL = {"samples": 10, "synthetic": 10}
QUICK = {"strengths": [], "margins": [], "applicants": 10, "refits": 5}


def history(bars, rows=400):
    """One period for each bar, in which a score of 2x above the bar is approved."""
    rng = np.random.default_rng(0)
    x, period = rng.uniform(-4, 4, rows * len(bars)), np.repeat(np.arange(len(bars)), rows)
    y = (2 * x - np.array(bars)[period] + rng.logistic(size=len(x)) > 0).astype(int)
    return pd.DataFrame({"x": x}), y, period


def advisor(model=None):
    return RobustRecourse(model or LogisticRegression(), shifts=SMALL)


@pytest.fixture(scope="module")
def stricter():
    X, y, period = history([0, 1.5], rows=2000)
    return backtest(advisor(), X, y, periods=period, **QUICK | {"strengths": [0, 0.9], "margins": [1, 3]})


def test_a_margin_survives_exactly_when_it_exceeds_the_rise_of_the_bar(stricter):
    summary = stricter.summary
    assert summary.loc[["plain", "margin 1", "margin 3"], "validity"].tolist() == [0, 0, 1]
    assert summary.loc["margin 3", "cost"] == pytest.approx(
        summary.loc["plain", "cost"] + 3 * (summary.loc["margin 1", "cost"] - summary.loc["plain", "cost"]),
        rel=0.01,
    )
    assert (stricter.shifts["mmd"] > 5 * stricter.shifts["radius"]).all()
    assert "In 1 of 1 folds the retrained models lay outside" in repr(stricter)


def test_the_cheapest_setting_that_suffices_is_chosen(stricter):
    own = stricter.summary.query("kind == 'advisor'")
    assert own["cost"].is_monotonic_increasing
    assert own["validity"].tolist() == [0, 1, 1]
    assert stricter.choose(0.9).shifts == SMALL | {"strength": 0.9}


def test_a_validity_out_of_reach_is_refused():
    X, y, period = history([0, 6])
    result = backtest(advisor(), X, y, periods=period, **QUICK)
    assert result.cheapest(0.5) is None
    with pytest.raises(InputError, match=r"the highest is 0\.000"):
        result.choose(0.5)
    with pytest.raises(InputError, match="at most 1"):
        result.cheapest(90)


def test_held_out_rows_never_shape_the_advice():
    costs = []
    for bar in (-3, 3):
        X, y, period = history([0, bar])
        fitted = LogisticRegression().fit(X, y)
        costs.append(backtest(advisor(fitted), X, y, periods=period, **QUICK).folds["cost"].tolist())
    assert costs[0] == costs[1]


def test_applicants_without_advice_count_as_zero():
    X, y, period = history([0, -6])
    frozen = RobustRecourse(LogisticRegression(), rules={"features": {"x": {"frozen": True}}}, shifts=SMALL)
    summary = backtest(frozen, X, y, periods=period, **QUICK).summary
    assert (summary[["validity", "with_advice"]] == 0).all(axis=None)


def test_levels_may_come_and_go_and_history_gives_balls():
    X, y, period = history([0, 0, 0], rows=150)
    X["office"] = np.where(np.arange(len(X)) % 2, "main", np.array(["old", "old", "new"])[period])
    X.index = np.zeros(len(X), int)
    encoder = make_column_transformer((OneHotEncoder(), ["office"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression())
    further = {"calibrated": {"radius": "calibrated"}}
    result = backtest(
        advisor(model), X, y, periods=period, holdout=2, history=True, settings=further, **QUICK
    )
    assert result.summary.loc[["strength 1", "calibrated"], "validity"].tolist() == [1, 1]


def test_folds_respect_time_and_pass_over_thin_labels():
    marks, y = np.repeat([2019, 2020, 2021, 2022, 2023], [40, 30, 50, 5, 60]), np.arange(185) % 2
    folds, skipped = choose_folds(marks, y, True, None, 2)
    assert ([fold.name for fold in folds], skipped) == (["2021", "2023"], ["2022"])
    assert set(marks[folds[0].before]) == {2019, 2020}
    [fold], _ = choose_folds(marks, y, False, ["2020", 2022], 5)
    assert (set(marks[fold.before]), set(marks[fold.after])) == ({2019, 2021, 2023}, {2020, 2022})
    with pytest.raises(InputError, match="cannot be backtested"):
        choose_folds(marks, y, True, 2019, 5)


def test_the_command_writes_a_table_and_a_page(tmp_path, capsys):
    X, y, period = history([0, 1], rows=150)
    data, out, page = (tmp_path / name for name in ("rows.csv", "folds.csv", "page.html"))
    X.assign(y=y, office=np.array(["=1+1", "<b>"])[period]).to_csv(data, index=False)
    command = (
        f"backtest --data {data} --target y --desired 1 --refits 3 --limit 5 --strengths --margins".split()
    )
    assert main(command) == 2
    assert "--periods COLUMN or --groups COLUMN" in capsys.readouterr().err
    assert (
        main([*command, "--groups", "office", "--validity", "0.9", "--out", str(out), "--report", str(page)])
        == 0
    )
    assert "at least 0.9: strength 1." in capsys.readouterr().out
    assert pd.read_csv(out)["fold"].tolist() == ["<b>", "<b>", "'=1+1", "'=1+1"]
    assert "&lt;b&gt;" in page.read_text(encoding="utf-8")
