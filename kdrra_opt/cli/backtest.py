"""``kdrra backtest``: how advice would have survived the shifts in a table's own history."""

from argparse import ArgumentParser, Namespace

from kdrra_opt.cli import options, table
from kdrra_opt.core.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    table.add_data_arguments(parser)
    group = parser.add_argument_group("backtest")
    split = group.add_mutually_exclusive_group()
    split.add_argument("--periods", metavar="COLUMN", help="advise on earlier periods, retrain on the next")
    split.add_argument("--groups", metavar="COLUMN", help="advise on the other groups, retrain on one")
    group.add_argument("--holdout", nargs="+", metavar="LABEL", help="one fold, with these labels held out")
    group.add_argument("--folds", type=int, metavar="N", help="the N latest or largest labels (default 5)")
    group.add_argument("--history", action="store_true", help="give each earlier period or group a ball")
    group.add_argument("--strengths", nargs="*", type=float, metavar="S", help="the strengths to try")
    group.add_argument("--margins", nargs="*", type=float, metavar="M", help="the margin controls to try")
    group.add_argument("--validity", type=float, metavar="P", help="name the cheapest setting that reaches P")
    group.add_argument("--limit", type=int, dest="count", metavar="N", help="applicants a fold (default 100)")
    group.add_argument("--refits", type=int, metavar="N", help="retrained models a fold (default 30)")
    group.add_argument("--fraction", type=float, help="their share of the held-out rows (default 0.8)")
    group.add_argument("--out", metavar="FILE", help="every setting in every fold, as .csv")
    group.add_argument("--report", metavar="FILE", help="a page with the plot, as .html")
    options.add_ball_arguments(parser)
    options.add_model_arguments(parser)
    options.add_solver_arguments(parser)


def run(arguments: Namespace) -> None:
    options.check_outputs(arguments, out=(".csv",), report=(".html",))
    split = options.given(arguments, "periods", "groups")
    if not split:
        raise InputError("say how to split the rows: give --periods COLUMN or --groups COLUMN")

    from kdrra_opt.advisor.backtesting import as_validity, backtest
    from kdrra_opt.reports.escaping import csv_text
    from kdrra_opt.reports.files import write_file

    wanted = None if arguments.validity is None else as_validity(arguments.validity)
    problem = table.load_problem(arguments, labels=split.values(), ignore=split.values())
    advisor = table.advisor_from(arguments, options.settings_from(arguments), problem)
    chosen = options.given(
        arguments, "holdout", "folds", "history", "strengths", "margins", "refits", "fraction"
    )
    if arguments.count is not None:
        chosen["applicants"] = arguments.count
    result = backtest(advisor, problem.X, problem.y, **split, **chosen)
    if arguments.out is not None:
        write_file(arguments.out, csv_text(result.folds.merge(result.shifts, on="fold")))
    if arguments.report is not None:
        result.write_report(arguments.report, wanted)
    table.show(result.text(wanted))
