"""``kdrra rules``: print the rules that a table implies, as a file to edit."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from kdrra_opt.cli import options, table
from kdrra_opt.core.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    table.add_data_arguments(parser).add_argument("--out", metavar="FILE", help="a new .toml file")


def run(arguments: Namespace) -> None:
    options.check_outputs(arguments, out=(".toml",))
    if arguments.out is not None and Path(arguments.out).exists():
        raise InputError(f"{arguments.out} exists and may hold your edits: choose another name, or remove it")

    from kdrra_opt.advisor.inputs import model_columns
    from kdrra_opt.advisor.layout import bind_rules
    from kdrra_opt.classifiers.decision import Decision
    from kdrra_opt.reports.files import write_file
    from kdrra_opt.rules.template import rules_text

    problem = table.load_problem(arguments)
    model = problem.model
    decision = Decision(model, model.classes_[0], None, model_columns(model, problem.X))
    text = rules_text(bind_rules(problem.rules, decision, problem.X))
    if arguments.out is None:
        print(text, end="")
    else:
        write_file(arguments.out, text)
