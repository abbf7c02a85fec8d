"""Plugins change the process's registries, so those that load run in processes of their own."""

import json
import os
import subprocess
import sys

import pytest
from conformance.support import direct, small

from kdrra_opt import InputError, write_instance
from kdrra_opt.core.plugins import load_plugins, loaded_plugins

PLUGIN = """
from kdrra_opt.formulations import FORMULATIONS
from kdrra_opt.solvers import SOLVERS

FORMULATIONS.add("mine", FORMULATIONS["cvar"])
SOLVERS.add("own", type("Own", (SOLVERS["clarabel"],), {}))
"""


def python(folder, *words, **variables):
    done = subprocess.run(
        [sys.executable, *words],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_file_given_twice_reaches_the_workers(tmp_path):
    (tmp_path / "my plugin.py").write_text(PLUGIN)
    write_instance(small(points=2), tmp_path / "instance.json")
    options = [
        "--instance",
        "instance.json",
        "--formulation",
        "mine",
        "--solver",
        "own",
        "--jobs",
        "2",
        "--out",
        "out.json",
    ]
    python(
        tmp_path, "-m", "kdrra_opt.solve", *options, "--plugin", "my plugin.py", "--plugin", "./my plugin.py"
    )
    first, second = json.loads((tmp_path / "out.json").read_text())["results"]
    assert (second["status"], second["solver"]) == ("optimal", "own")
    assert first["cost"] == pytest.approx(direct(small(points=2), "cvar").cost)


@pytest.mark.parametrize("route", ["variable", "entry point"])
def test_the_solvers_command_lists_installed_plugins(tmp_path, route):
    (tmp_path / "extra.py").write_text(PLUGIN)
    variables = {"KDRRA_PLUGINS": str(tmp_path / "extra.py")} if route == "variable" else {}
    if route == "entry point":
        (metadata := tmp_path / "extra-1.dist-info").mkdir()
        (metadata / "METADATA").write_text("Name: extra\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text("[kdrra_opt.plugins]\nextra = extra\n")
    listing = python(tmp_path, "-c", "from kdrra_opt.cli.main import main; main(['solvers'])", **variables)
    lines = {line.split()[0]: line for line in listing.splitlines() if line}
    assert "cones" in lines["own"]
    assert "own" in lines["mine"]
    assert "own" not in lines["miqcp"]


def test_listing_names_imports_no_solver(tmp_path):
    code = (
        "import sys; from kdrra_opt.formulations import FORMULATIONS; from kdrra_opt.solvers import SOLVERS;"
        "list(FORMULATIONS); modules = {SOLVERS[name].module for name in SOLVERS} | {'pyomo'};"
        "print(modules & set(sys.modules))"
    )
    assert python(tmp_path, "-c", code) == "set()\n"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("absent.py", None, "does not exist"),
        ("notes.txt", "", "is not a .py file"),
        ("broken.py", "def f(:", "SyntaxError.*line 1"),
        ("raises.py", "\n1 / 0", "at line 2: ZeroDivisionError"),
        ("clash.py", PLUGIN.replace('"mine"', '"hinge"'), "'hinge' exists already"),
    ],
)
def test_a_bad_plugin_gets_one_message(tmp_path, name, text, message):
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load_plugins([tmp_path / name])
    assert tmp_path / name not in loaded_plugins()
