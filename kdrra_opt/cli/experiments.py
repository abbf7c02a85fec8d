"""``kdrra experiments``: run a study, or rebuild its report."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    start = actions.add_parser("run", help="run or resume a study, then report", allow_abbrev=False)
    start.add_argument("study", type=Path, help="a TOML file, or a folder with study.toml")
    start.add_argument("--out", type=Path, required=True, metavar="DIR", help="where rows and report go")
    start.add_argument("--quick", action="store_true", help="apply the study's [quick] table")
    start.add_argument("--retry", action="store_true", help="run error and unlicensed rows again")
    workers = start.add_mutually_exclusive_group()
    workers.add_argument("--jobs", type=int, default=1, metavar="N", help="worker processes (default: 1)")
    workers.add_argument("--dask", metavar="ADDRESS", help="run on this Dask scheduler's workers")
    report = actions.add_parser("report", help="rebuild a report from saved rows", allow_abbrev=False)
    report.add_argument(
        "runs", type=Path, nargs="+", metavar="DIR", help="a run's folder; several are joined"
    )
    report.add_argument("--out", type=Path, metavar="DIR", help="where the report goes (default: the run)")
    for action in (start, report):
        action.add_argument(
            "--summary", type=Path, metavar="DIR", help="also write summary.md and its figures here"
        )


def run(arguments: argparse.Namespace) -> None:
    if arguments.action == "run":
        from kdrra_opt.experiments.runner import run_study
        from kdrra_opt.experiments.study import read_study

        study = read_study(arguments.study, arguments.quick)
        run_study(study, arguments.out, jobs=arguments.jobs, dask=arguments.dask, retry=arguments.retry)
        arguments.runs = [arguments.out]
    from kdrra_opt.experiments.reporting import report_runs

    print(f"Wrote {report_runs(arguments.runs, arguments.out, arguments.summary)} and results.csv beside it.")
