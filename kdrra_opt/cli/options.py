"""Options that several subcommands share, and what they stand for."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.files import check_writable

if TYPE_CHECKING:
    from kdrra_opt.core.settings import Settings
    from kdrra_opt.instances.instance import Instance

OWN_METHODS = ("kdrra", "bkdrra", "wasserstein")
_INPUTS = ("instance", "data", "rules", "applicants", "model", "recent", "actions")
_SHIFT_OPTIONS = ("center", "atoms", "radius", "kernel", "gamma", "geometry", "strength", "seed")


def add_instance_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("input (default: a generated loan example)")
    source = group.add_mutually_exclusive_group()
    source.add_argument("--instance", metavar="FILE", help="an instance file (JSON)")
    source.add_argument("--dataset", metavar="NAME", help="german, sba, student, adult, ...")
    group.add_argument("--limit", type=int, metavar="N", help="only the first N applicants")


def add_ball_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("risk and future models")
    group.add_argument("--delta", type=float, help="the largest chance of rejection allowed")
    group.add_argument("--radius", type=_number_or_text, help="the MMD radius, or the name of a rule for it")
    group.add_argument("--gamma", type=float, help="the kernel's bandwidth (default: the median rule)")
    group.add_argument("--kernel", help="rbf, laplacian, matern, matern52 or imq")
    group.add_argument("--center", help="empirical, or bayes for BKDRRA")
    group.add_argument("--atoms", help="the recipe for synthetic atoms")
    group.add_argument(
        "--strength", type=float, help="how far synthetic atoms stray: 0 not at all, default 1"
    )
    group.add_argument("--geometry", help="compare models by their scores or their parameters")
    group.add_argument("--seed", type=int, default=0, metavar="N", help="for the refits and the solver")


def add_model_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("formulation")
    group.add_argument(
        "--formulation",
        default="hinge",
        help="miqcp, cvar, hinge (default) or envelope find actions; "
        "worst-case, primal-socp and dual-socp evaluate the points as given",
    )
    group.add_argument("--surrogate", default="hinge", help="hinge[:SCALE], squared-hinge or pieces:H,S;H,S")
    group.add_argument("--dual", default="compact", help="compact (default), or paper for its form (10)")
    group.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE",
        help="a file of your own formulations or solvers",
    )


def add_solver_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("solver")
    group.add_argument(
        "--solver",
        default="auto",
        help="auto (default), builtin, highs, clarabel, scip, ipopt, gurobi, mosek",
    )
    group.add_argument("--algorithm", default="auto", help="auto (default), direct or cuts")
    group.add_argument("--method", default="kdrra", help="kdrra (default), bkdrra, wasserstein or a baseline")
    group.add_argument(
        "--parameter", action="append", default=[], metavar="KEY=VALUE", help="a method's setting"
    )
    group.add_argument("--indicators", action="store_true", help="native indicators instead of big-M rows")
    group.add_argument(
        "--time-limit", type=float, metavar="S", help="seconds for each applicant (default 60)"
    )
    group.add_argument("--gap", type=float, help="the relative gap at which a search stops")
    group.add_argument("--threads", type=int, metavar="N", help="the solver's threads")
    group.add_argument("--log", action="store_true", help="show the solver's log")
    group.add_argument("--warm-start", action="store_true", help="give the solver a first answer")
    group.add_argument(
        "--option", action="append", default=[], metavar="KEY=VALUE", help="a solver's own option"
    )
    group.add_argument("--jobs", type=int, default=1, metavar="N", help="worker processes")


def given(arguments: Namespace, *names: str) -> dict[str, Any]:
    """The named options that were set, so that each default is stated in one place."""
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def check_outputs(arguments: Namespace, **suffixes: tuple[str, ...]) -> None:
    """Refuse, before any work, an output that has the wrong type or would replace another option's file."""
    taken = {Path(path).resolve(): name for name, path in given(arguments, *_INPUTS).items()}
    for name, path in given(arguments, *suffixes).items():
        option = name.replace("_", "-")
        if (other := taken.setdefault(Path(path).resolve(), option)) != option:
            raise InputError(f"--{option} would overwrite {path}, the file of --{other}")
        if Path(path).suffix.lower() not in suffixes[name]:
            raise InputError(f"--{option}: {path} must end in {' or '.join(suffixes[name])}")
        check_writable(path)


def settings_from(arguments: Namespace) -> Settings:
    """The model and solver options, whichever of them the subcommand has. Loads the plugins."""
    from kdrra_opt.core.plugins import load_plugins
    from kdrra_opt.core.settings import Settings, SolverOptions
    from kdrra_opt.core.surrogate import Surrogate

    load_plugins(arguments.plugin)
    native = _pairs(getattr(arguments, "option", []), "--option")
    common = given(arguments, "time_limit", "gap", "threads", "seed", "log", "warm_start")
    method = getattr(arguments, "method", OWN_METHODS[0])
    return Settings(
        surrogate=Surrogate.parse(arguments.surrogate),
        baseline=None if method in OWN_METHODS else method,
        parameters=_pairs(getattr(arguments, "parameter", []), "--parameter"),
        options=SolverOptions(native=native, **common),
        **given(arguments, "formulation", "solver", "algorithm", "dual", "indicators"),
    )


def shift_options(arguments: Namespace) -> dict[str, Any]:
    """The fields of ShiftSettings that were set."""
    bayes = {"center": "bayes"} if getattr(arguments, "method", None) == "bkdrra" else {}
    return given(arguments, *_SHIFT_OPTIONS) | bayes


def instance_from(arguments: Namespace) -> Instance:
    shifts = shift_options(arguments)
    if arguments.instance is not None:
        from kdrra_opt.instances.files import read_instance

        for name in ("center", "atoms", "geometry", "strength"):
            if name in shifts:
                raise InputError(
                    f"an instance file holds its own future models, so its {name} cannot be chosen"
                )
        changes = given(arguments, "delta", "radius", "gamma", "kernel", "limit")
        return read_instance(arguments.instance).varied(**changes)

    from kdrra_opt.shifts.examples import dataset_instance, loan_instance
    from kdrra_opt.shifts.settings import ShiftSettings

    settings = ShiftSettings(**shifts)
    if arguments.dataset is None:
        instance = loan_instance(arguments.seed, settings=settings)
    else:
        instance = dataset_instance(arguments.dataset, arguments.seed, settings=settings)
    return instance.varied(**given(arguments, "delta", "limit"))


def _number_or_text(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text


def _pairs(words: list[str], option: str) -> dict[str, Any]:
    pairs = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"{option} takes KEY=VALUE, not {word!r}")
        try:
            pairs[key] = json.loads(value)
        except ValueError:
            pairs[key] = value
    return pairs
