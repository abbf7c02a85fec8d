import numpy as np
import pandas as pd
import pytest

from kdrra_opt import InputError
from kdrra_opt.experiments import defaults
from kdrra_opt.experiments.defaults.measure import _trial
from kdrra_opt.experiments.study import Study


def study(**changes):
    methods = {"source": {}, "recent": {"recent": True}, "plain": {"margin": 0}}
    sets = {
        "loans": {
            "shifts": ["loans"],
            "scalings": ["standard"],
            "targets": {"source": {"validity": 0.9, "cost": 3}},
        }
    }
    return Study("defaults", "Test", parameters={"points": 5, "methods": methods, "sets": sets} | changes)


def test_the_limit_is_accepted_on_average_by_the_worst_tenth():
    trial = _trial("loans", "minmax", 0, 5)
    for limit in trial.limit:
        scores = np.sort(trial.models @ np.append(limit.x, 1))
        assert scores[:10].mean() == pytest.approx(0, abs=1e-4)


def test_robust_advice_beats_plain_advice_at_a_price():
    rows = pd.DataFrame(task.key | row for task in defaults.tasks(study()) for row in defaults.run(task))
    means = rows.groupby("method")[["m2", "l1"]].mean()
    assert means.loc["plain", "m2"] < 0.5 < means.loc["recent", "m2"]
    assert means.loc["source", "m2"] > 0.95
    for between in (rows["limit"].mean(), means.loc["recent", "l1"]):
        assert means.loc["plain", "l1"] < between < means.loc["source", "l1"]


def test_the_report_counts_missing_advice_as_zero_and_takes_geometric_means():
    rows = pd.DataFrame(
        {"shift": ["a", "a", "b"], "m2": [1, 0, 0.9], "l1": [2, None, 8], "limit": [1, 5, 1]}
    ).assign(set="loans", method="source", scaling="minmax", seed=0)
    overall = list(defaults.sections(study(), rows))[1].blocks[0].frame.iloc[0]
    assert overall[["lowest validity", "mean validity", "cost"]].tolist() == pytest.approx([0.5, 0.7, 4])
    assert overall["verdict"] == "missed"


def test_a_misspelt_setting_is_named():
    with pytest.raises(InputError, match="Did you mean 'atoms'"):
        list(defaults.tasks(study(methods={"source": {"atom": "lean"}})))
