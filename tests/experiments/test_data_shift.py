from pathlib import Path

import pandas as pd
import pytest

from kdrra_opt.core.errors import InputError
from kdrra_opt.experiments import data_shift
from kdrra_opt.experiments.study import Study, read_study
from kdrra_opt.reports.document import Report, Table
from kdrra_opt.reports.writing import write_report

FOLDER = Path(__file__).parents[2] / "experiments" / "data-shift"
SMALL = {
    "cases": [{"dataset": "loans", "hidden": 3}],
    "applicants": 2,
    "rows": 200,
    "epochs": 10,
    "rate": 0.03,
    "confidence": 0.5,
    "share": 0.8,
    "proto_steps": 40,
}


def tables_of(study, rows, folder):
    report = Report("Test", list(data_shift.sections(study, rows)))
    write_report(report, folder / "report.html")
    return {block.name: block.frame for block in report.blocks() if isinstance(block, Table)}


def test_every_method_is_measured_and_set_beside_its_published_figures(tmp_path):
    (tmp_path / "paper.csv").write_text(
        "dataset,method,v1,v2,l1,lof,seconds\nloans,milp-apds,1,0.9,0.1,1,7\n"
    )
    study = Study("data-shift", "Test", parameters=SMALL | {"published": "paper.csv"}, folder=tmp_path)
    rows = pd.DataFrame([task.key | row for task in data_shift.tasks(study) for row in data_shift.run(task)])
    assert (rows.v1[rows.certified] == 1).all()
    cost = rows.pivot(index="point", columns="method", values="l1")
    assert (cost["milp-apds"] <= cost["milp-rf"] + 1e-9).all()
    tables = tables_of(study, rows, tmp_path)
    validity = tables["validity-1"].set_index("method")
    assert list(validity.index) == list(data_shift.METHODS)
    assert validity["paper v2"].dropna().to_dict() == {"milp-apds": 0.9}
    assert validity.loc["kdrra", "l1"] == pytest.approx(cost["kdrra"].mean())
    assert tables["time"]["paper APΔS s"].tolist() == [7]
    assert len(tables_of(study, rows[rows.method == "roar"], tmp_path)["validity-1"]) == 1
    assert not tables_of(study, rows[["dataset", "split", "method", "status"]], tmp_path)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"methods": ["milp-ours"]}, "unknown method"),
        ({"cases": []}, "number of cases"),
        ({"cases": [{"dataset": "loans", "split": "thirds"}]}, "unknown split"),
        ({"cases": [{"dataset": "loans", "hidden": [0]}]}, "each of hidden"),
        ({"share": 1.5}, "share must lie"),
    ],
)
def test_bad_studies_are_refused(fields, cause):
    with pytest.raises(InputError, match=cause):
        list(data_shift.tasks(Study("data-shift", "Test", parameters=SMALL | fields)))


def test_the_quick_study_keeps_every_case_and_method(data_folder):
    full, quick = ([task.key for task in data_shift.tasks(read_study(FOLDER, q))] for q in (False, True))
    assert full == quick
    assert len(full) == 70
