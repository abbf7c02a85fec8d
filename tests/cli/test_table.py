import json
import pickle
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from small_tables import loans, pipeline

from kdrra_opt import RobustRecourse
from kdrra_opt.cli.main import main

X, y = loans(150)
X = X.assign(job=X.job.replace("nurse", "=nurse"))
TABLE = X.assign(decision=y)
DATA = ["--data", "loans.csv", "--target", "decision", "--desired", "yes"]
QUICK = [*DATA, "--atoms", "perturb"]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("loans.csv", index=False)


def solve(*words):
    assert main(["solve", *QUICK, "--out", "out.csv", *words]) == 0
    return pd.read_csv("out.csv")


def test_exported_values_are_accepted_by_the_saved_model():
    model = pipeline(numbers=make_pipeline(SimpleImputer(), StandardScaler())).fit(X, y)
    skops.io.dump(model, "model.skops")
    Path("rules.toml").write_text("[features.debt]\nfrozen = true\n[features.job]\nweight = 0.01\n")
    out = solve("--model", "model.skops", "--rules", "rules.toml", "--formulation", "cvar")
    assert out.point.tolist() == np.flatnonzero(model.predict(X) == "no").tolist()
    assert (out.status == "optimal").all()
    assert pd.read_csv("out.csv", dtype=str).debt.map(float).tolist() == X.debt[out.point].tolist()
    assert "'=nurse" in set(out.job)  # a spreadsheet would run it otherwise
    assert (model.predict(out.assign(job=out.job.str.lstrip("'"))[X.columns]) == "yes").all()
    assert (
        main(["audit", *QUICK, "--model", "model.skops", "--actions", "out.csv", "--out", "audit.csv"]) == 0
    )
    assert pd.read_csv("audit.csv").certified.tolist() == [True] * len(out)


def test_a_messy_file_gives_the_clean_files_result():
    clean = solve("--limit", "5")
    messy = TABLE.assign(name=[f"Person {i}" for i in X.index]).set_axis(
        pd.Index(X.index * 7 + 3, name="Case ID")
    )
    text = "Loans\n\n" + messy.to_csv(sep=";", decimal=",") + "\nTotal;7500000,5\n"
    Path("loans.csv").write_text(text, encoding="utf-16")
    Path("rules.toml").write_text('[features."Case ID"]\nfrozen = true\n')
    out = solve("--limit", "5", "--rules", "rules.toml")
    assert out["Case ID"].tolist() == (clean.point * 7 + 3).tolist()
    pd.testing.assert_frame_equal(out[["cost", *X]], clean[["cost", *X]], check_exact=True)


def test_applicants_with_their_own_rules_and_a_column_called_status(capsys):
    TABLE.rename(columns={"grade": "status"}).to_csv("loans.csv", index=False)
    Path("new.csv").write_text(
        "id,job,status,years,debt,income\n007,CLERK,low,1,25,20000\n008,driver,low,1,,15000\n"
    )
    Path("rules.toml").write_text("[applicants.008]\nmax_changes = 0\n")
    out = solve("--applicants", "new.csv", "--rules", "rules.toml", "--id", "id", "--explain")
    assert out.status.tolist() == ["optimal", "infeasible"]
    assert out.x_status[1] == "low"
    assert "Without max_changes" in capsys.readouterr().out
    assert (
        main(["audit", *QUICK, "--applicants", "new.csv", "--actions", "out.csv", "--out", "audit.csv"]) == 0
    )
    assert pd.read_csv("audit.csv", dtype=str).set_index("id").certified.to_dict() == {
        "007": "True",
        "008": "False",
    }


def test_json_options_and_the_curve():
    words = ["--limit", "2", "--alternatives", "2", "--out", "out.json", "--tradeoff", "curve.html"]
    assert main(["solve", *QUICK, *words]) == 0
    saved = json.loads(Path("out.json").read_text())
    assert saved["features"] == list(X)
    assert [one["details"]["applicant"][1] for one in saved["results"]] == [1, 2, 1, 2]
    assert saved["results"][0]["x"][3] in set(X.grade)
    assert "Cost against risk" in Path("curve.html").read_text()


def test_printed_rules_change_nothing_and_are_not_overwritten():
    assert main(["rules", *DATA, "--out", "rules.toml"]) == 0
    text = Path("rules.toml").read_text()
    kinds = {name: one["kind"] for name, one in tomllib.loads(text)["features"].items()}
    assert list(kinds.values()) == ["real", "real", "integer", "categorical", "categorical"]
    assert solve("--limit", "3", "--rules", "rules.toml").cost.equals(solve("--limit", "3").cost)
    assert main(["rules", *DATA, "--out", "rules.toml"]) == 2


def test_population_report_by_a_column_that_is_no_feature():
    TABLE.assign(sex=np.where(X.index % 2, "f", "m")).to_csv("loans.csv", index=False)
    assert (
        main(["audit", *QUICK, "--by", "sex", "--ignore", "sex", "--out", "a.csv", "--report", "a.html"]) == 0
    )
    assert pd.read_csv("a.csv").set_index("group").people.to_dict() == {"f": 75, "m": 75, "(everyone)": 150}
    assert "Who has recourse" in Path("a.html").read_text()


@pytest.mark.parametrize("words", [[], ["--alternatives", "1"]])
def test_an_interrupted_run_keeps_its_finished_answers(monkeypatch, words):
    whole = solve("--limit", "12", *words)
    name = "options" if words else "recourse"
    real, calls = getattr(RobustRecourse, name), []

    def once(*arguments):
        if calls:
            raise KeyboardInterrupt
        calls.append(real(*arguments))
        return calls[0]

    monkeypatch.setattr(RobustRecourse, name, once)
    assert main(["solve", *QUICK, "--out", "out.csv", *words]) == 130
    assert pd.read_csv("out.csv").equals(whole)
    assert pd.read_csv("out.partial.csv").advice.tolist() == whole.advice[: len(calls[0])].tolist()


def test_the_default_model_refuses_what_gives_the_label_away(capsys):
    clean = solve("--limit", "3")
    late = {"paid": np.where(y == "yes", X.index + 1.5, np.nan), "letter": y.map({"yes": "A", "no": "B"})}
    TABLE.assign(**late, LoanNr_Chk=X.index * 37 % 151).to_csv("loans.csv", index=False)
    assert main(["solve", *QUICK]) == 2
    assert "read off 'paid', 'letter' alone" in capsys.readouterr().err
    for words in (["--ignore", *late], ["--features", *X]):
        assert solve("--limit", "3", *words).advice.equals(clean.advice)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_saved_model_may_take_booleans_as_numbers(suffix):
    flags = {"owner": X.years > 9, "insured": (X.debt > 9).astype("boolean").mask(X.index % 9 == 0)}
    table = X[["income"]].assign(**flags)
    model = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()).fit(table, y)
    skops.io.dump(model, "model.skops")
    getattr(table.assign(decision=y), f"to_{suffix}")(f"flags.{suffix}", index=False)
    out = solve("--data", f"flags.{suffix}", "--model", "model.skops")
    assert out.point.tolist() == np.flatnonzero(model.predict(table) == "no").tolist()
    assert set(model.predict(out.query("status == 'optimal'")[table.columns])) == {"yes"}
    assert set(solve("--data", f"flags.{suffix}").owner) <= {True, False}


def test_an_empty_rules_file_is_not_taken_for_no_rules(capsys):
    Path("rules.toml").touch()
    assert main(["solve", *QUICK, "--rules", "rules.toml"]) == 2
    assert "is empty" in capsys.readouterr().err


def halved(table):
    return table / 2


def test_code_in_a_model_file_needs_consent(capsys):
    Path("model.pkl").write_bytes(pickle.dumps(pipeline().fit(X, y)))
    assert main(["rules", *DATA, "--model", "model.pkl"]) == 2
    assert "--allow-pickle" in capsys.readouterr().err
    assert main(["rules", *DATA, "--model", "model.pkl", "--allow-pickle"]) == 0
    skops.io.dump(
        pipeline(numbers=make_pipeline(FunctionTransformer(halved), StandardScaler())).fit(X, y), "m.skops"
    )
    assert main(["rules", *DATA, "--model", "m.skops"]) == 2
    assert "halved" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--target", "decison"], "Did you mean 'decision'"),
        (["--desired", "yse"], "Did you mean 'yes'"),
        (["--target", "income"], "needs 2 to 50 labels"),
        (["--rules", "loans.csv"], "not valid TOML"),
        (["--applicants", "none.csv"], "cannot read none.csv"),
        (["--ignore", "jobs"], "Did you mean 'job'"),
        (["--out", "loans.csv"], "would overwrite"),
        (["--out", "out.txt"], "must end in"),
    ],
)
def test_bad_input_is_one_message(capsys, words, message):
    assert main(["solve", *DATA, *words]) == 2
    assert message in capsys.readouterr().err
    assert pd.read_csv("loans.csv").shape == TABLE.shape


def test_the_second_papers_method_states_its_own_promise(capsys):
    words = ["--method", "wasserstein", "--radius", "0.001", "--delta", "0.2", "--limit", "1", "--seed", "3"]
    assert main(["solve", *DATA, *words]) == 0
    assert "perturbed within the radius" in capsys.readouterr().out
