import getpass
import json
import socket
from pathlib import Path

import pandas as pd
import pytest

from kdrra_opt.cli.main import main
from kdrra_opt.experiments import runner
from kdrra_opt.experiments.study import KINDS, read_study


@pytest.fixture(autouse=True)
def toy(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setitem(KINDS._entries, "toy", "toy_kind")
    monkeypatch.chdir(tmp_path)


def run(text, *options, out="out"):
    Path("study.toml").write_text(f'kind = "toy"\n{text}')
    return main(["experiments", "run", ".", "--out", out, *options])


def results(out="out"):
    return pd.read_csv(Path(out, "results.csv"))


def test_a_failure_costs_only_its_own_rows():
    assert run('acts = ["crash", "work", "hang", "raise", "refuse", "more"]') == 0
    rows = results()
    assert rows.point.tolist() == [0, 1] * 6
    first = rows[rows.point == 0].set_index("act")
    assert first.status.tolist() == ["error", "optimal", "no-solution", "error", "unsupported", "optimal"]
    assert first.message["crash"].startswith("the worker crashed")
    assert first.message["hang"] == "killed: no answer after 0.3 s"
    assert first.message["raise"] == "OSError: no licence at solver.lic"
    assert "no licence at solver.lic" in Path("out/report.html").read_text()


def test_retry_runs_only_the_failures_again(capsys):
    run('acts = ["work", "raise"]')
    assert "rows with an error: 2. The first: OSError" in capsys.readouterr().err
    for options, lines in (([], 2), (["--retry"], 3)):
        run('acts = ["work", "raise"]', *options)
        assert Path("out/rows.jsonl").read_text().count('"task"') == lines
        assert results().act.tolist() == ["work", "work", "raise", "raise"]


def test_one_pinned_worker_serves_every_task(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    run("number = [1, 2, 3]")
    rows = results()
    assert rows.square.tolist() == [1, 1, 4, 4, 9, 9]
    assert rows.served.tolist() == [1, 1, 2, 2, 3, 3]
    assert set(rows.threads) == {1}
    assert "_weights" not in rows


def test_rows_of_parallel_workers_keep_the_study_order():
    run(f"number = {list(range(12))}", "--jobs", "2")
    assert results().square.tolist() == [number**2 for number in range(12) for _ in range(2)]
    assert results().process.nunique() == 2


def test_a_dask_cluster_isolates_tasks_too():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, dashboard_address=None
    ) as cluster:
        assert run('acts = ["work", "crash"]\nnumber = 3', "--dask", cluster.scheduler_address) == 0
    assert results().status.tolist() == ["optimal", "optimal", "error", "error"]
    assert results().square[0] == 9


def test_a_line_cut_short_is_run_again_and_no_other():
    run("number = [1, 2, 3]")
    before, journal = results(), Path("out/rows.jsonl")
    journal.write_bytes(journal.read_bytes()[:-20])
    assert main(["experiments", "report", "out"]) == 0
    assert "it holds 2 of 3 tasks" in Path("out/report.html").read_text()
    run('number = [1, 2, 3]\ntitle = "A new title is no change"')
    assert results().square.tolist() == before.square.tolist()
    assert (results().process == before.process).tolist() == [True] * 4 + [False] * 2
    assert main(["experiments", "report", "out"]) == 0
    assert len(results()) == 6


@pytest.mark.parametrize("change", ["parameters", "--quick", "content of a file", "software"])
def test_a_changed_study_is_refused_and_the_rows_stay(change, capsys, monkeypatch):
    Path("input.json").write_text("1")
    text = 'file = "input.json"\nnumber = [1]\n[quick]\nnumber = [2]'
    run(text)
    before = {path: path.read_bytes() for path in Path("out").glob("*.*")}
    if change == "content of a file":
        Path("input.json").write_text("2")
    if change == "software":
        machine = runner.describe_machine() | {"software": "highspy 0.1"}
        monkeypatch.setattr(runner, "describe_machine", lambda: machine)
    changed = text.replace("[1]", "[1, 2]") if change == "parameters" else text
    assert run(changed, *["--quick"] * (change == "--quick")) == 2
    assert change in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in Path("out").glob("*.*")}


def test_files_that_no_run_wrote_are_not_replaced(capsys):
    Path("results.csv").write_text("mine")
    assert run("", out=".") == 2
    assert "already holds results.csv" in capsys.readouterr().err
    assert Path("results.csv").read_text() == "mine"


def test_runs_of_one_study_join(capsys):
    run('solvers = ["a"]', out="a")
    run('solvers = ["b"]', out="b")
    run("number = 2", out="other")
    for _ in range(2):
        assert main(["experiments", "report", "a", "b", "a", "--out", "both", "--summary", "short"]) == 0
    assert results("both").run.tolist() == [1, 1, 2, 2]
    assert "Run 2:" in Path("short/summary.md").read_text()
    assert main(["experiments", "report", "a", "other", "--out", "mixed"]) == 2
    assert "different studies" in capsys.readouterr().err
    assert main(["experiments", "report", "a", "b", "--out", "a"]) == 2
    assert len(results("a")) == 2


def test_the_record_names_versions_but_not_the_machine(tmp_path):
    run("")
    text = Path("out/run.json").read_text()
    assert f"pyomo {pytest.importorskip('pyomo').__version__}" in json.loads(text)["machine"]["software"]
    for private in (str(tmp_path), f'"{socket.gethostname()}"', f"/{getpass.getuser()}/"):
        assert private not in text + Path("out/report.html").read_text()


def test_quick_overrides_tables_field_by_field():
    Path("s.toml").write_text("\ufeffa = [1, 2]\n[t]\nb = 1\nc = 2\n[quick]\na = [3]\nt.c = 4", "utf-8")
    assert read_study("s.toml").parameters == {"a": [1, 2], "t": {"b": 1, "c": 2}}
    assert read_study("s.toml", quick=True).parameters == {"a": [3], "t": {"b": 1, "c": 4}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("numbers = [1]", "Did you mean 'number'?"),
        ("number = []", "number is empty"),
        ("number = [1", "not valid TOML"),
        ("format = 2", "this release reads format 1"),
        ("title = 3", "must be text"),
        ('plugins = ["absent.py"]', "cannot read absent.py"),
        (f"number = {list(range(2000))}\nacts = {list(range(2000))}", "above the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_study_gets_one_message_and_no_folder(text, message, capsys):
    assert run(text) == 2
    assert message in capsys.readouterr().err
    assert not Path("out").exists()
