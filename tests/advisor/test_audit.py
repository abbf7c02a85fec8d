import numpy as np
import pandas as pd
import pytest
from small_tables import FEW, loans, pipeline

from kdrra_opt import InputError, RobustRecourse

X, y = loans(200)
MODEL = pipeline().fit(X, y)
PEOPLE = X[MODEL.predict(X) == "no"][:4]
RULES = {"max_changes": 2, "features": {"job": {"frozen": True}, "income": {"max_move": 20_000}}}


@pytest.fixture(scope="module")
def advisor():
    return RobustRecourse(MODEL, "yes", rules=RULES, shifts=FEW).fit(X, y)


def test_own_advice_passes_with_its_own_figures(advisor):
    advice = advisor.recourse(PEOPLE)
    audit = advisor.audit(PEOPLE, advice.actions)
    assert audit.certified.tolist() == advice.found.tolist()
    found = advice.found
    assert found.any()
    pd.testing.assert_frame_equal(
        audit.loc[found, ["cost", "worst_case"]], advice.summary.loc[found, ["cost", "worst_case"]]
    )
    assert (audit.stress[found] > audit.worst_case[found]).all()


def test_advice_on_the_boundary_is_accepted_but_not_certified(advisor):
    plain = RobustRecourse(MODEL, "yes", rules=RULES, method="margin", parameters={"margin": 0}, shifts=FEW)
    audit = advisor.audit(PEOPLE, plain.fit(X, y).recourse(PEOPLE).actions)
    assert audit.accepted.all()
    assert (audit.worst_case > 0.1).all()
    assert not audit.certified.any()


def test_broken_rules_are_named_for_several_actions_of_one_person(advisor):
    person = {"income": 30_000.0, "debt": 20.0, "years": 1, "grade": "low", "job": "clerk"}
    # Columns may be left out or added, and numbers may come as text.
    actions = pd.DataFrame({"income": ["90000", "30000"], "debt": [0, 0], "years": [20, 1.5], "y": 1})
    audit = advisor.audit(person, actions.assign(job=["clerk", "nurse"]))
    assert audit.broken_rules.tolist() == [
        "features.income.max_move, max_changes",
        "features.years.step, features.job.frozen, max_changes",
    ]
    assert (audit.accepted.iloc[0], audit.certified.iloc[0]) == (True, False)


def test_actions_find_their_applicants_by_label(advisor):
    assert advisor.audit(PEOPLE, PEOPLE.iloc[[2, 2, 0]]).cost.tolist() == [0, 0, 0]
    with pytest.raises(InputError, match="cannot tell whose"):
        advisor.audit(PEOPLE, PEOPLE[:3].reset_index(drop=True))


def test_population_by_group(advisor, tmp_path):
    labels = X.job.replace({"nurse": "<script>", "driver": np.nan})
    audit = advisor.audit_population(X, by=labels)
    rejected = X[(MODEL.predict(X) == "no") & (X.job == "clerk")]
    summary = advisor.recourse(rejected).summary
    clerks = audit.groups.loc["clerk"]
    assert clerks.rejected == len(rejected)
    assert 0 < clerks.share_low < clerks.share == summary.cost.notna().mean() < clerks.share_high
    assert clerks.median_cost == pytest.approx(summary.cost.median())
    assert audit.groups.people.iloc[:-1].sum() == audit.groups.people.iloc[-1] == len(X)
    audit.write_report(tmp_path / "audit.html")
    assert "&lt;script&gt;" in (tmp_path / "audit.html").read_text()
