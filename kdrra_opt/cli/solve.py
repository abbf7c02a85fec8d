"""``kdrra solve``: find or evaluate recourse for a batch of applicants."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from kdrra_opt.cli import options, table
from kdrra_opt.core.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    options.add_instance_arguments(parser)
    table.add_table_arguments(parser)
    options.add_ball_arguments(parser)
    options.add_model_arguments(parser)
    options.add_solver_arguments(parser)
    group = parser.add_argument_group("output")
    group.add_argument("--out", metavar="FILE", help=".json or .csv, one result for each applicant")
    group.add_argument("--save-instance", metavar="FILE", help="also write the instance as JSON")


def run(arguments: Namespace) -> None:
    settings = options.settings_from(arguments)
    if arguments.data is not None:
        if extra := options.given(arguments, "instance", "dataset", "save_instance"):
            raise InputError(f"--data does not go with --{next(iter(extra)).replace('_', '-')}")
        table.solve_table(arguments, settings)
        return
    table_parser = ArgumentParser()
    table.add_table_arguments(table_parser)
    for name, default in vars(table_parser.parse_args([])).items():
        if getattr(arguments, name) != default:
            raise InputError(f"--{name.replace('_', '-')} needs --data")
    if arguments.method == "wasserstein":
        raise InputError("--method wasserstein retrains on a table, so it needs --data")
    if settings.parameters and not settings.baseline:
        raise InputError(f"--method {arguments.method} has no parameter {next(iter(settings.parameters))!r}")

    options.check_outputs(arguments, out=(".json", ".csv"), save_instance=(".json",))

    from kdrra_opt.cli.summary import describe
    from kdrra_opt.core.result_files import write_results
    from kdrra_opt.instances.files import write_instance
    from kdrra_opt.methods.batch import iterate_recourse

    instance = options.instance_from(arguments)
    results = []
    try:
        for result in iterate_recourse(instance, settings, jobs=arguments.jobs, progress=True):
            results.append(result)
    finally:
        # An interrupted batch keeps its finished answers, but never in place of a whole file.
        if arguments.out is not None and 0 < len(results) < len(instance.points):
            partial = Path(arguments.out).with_suffix(f".partial{Path(arguments.out).suffix}")
            write_results(results, partial, instance.names)
            print(f"The first {len(results):,} results are in {partial}.")
    if arguments.out is not None:
        write_results(results, arguments.out, instance.names)
    if arguments.save_instance is not None:
        write_instance(instance, arguments.save_instance)
    source = arguments.instance or arguments.dataset or "Loan example (generated data, no real people)"
    print(describe(source, instance, settings, results, arguments.out))
