"""``kdrra export``: one applicant's model as a file for other tools."""

from argparse import ArgumentParser, Namespace

from kdrra_opt.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="FILE", help="a .mps, .lp, .nl or .cbf file")
    parser.add_argument("--point", type=int, default=0, metavar="N", help="the applicant, counted from 0")
    options.add_instance_arguments(parser)
    options.add_model_arguments(parser)
    options.add_ball_arguments(parser)


def run(arguments: Namespace) -> None:
    from kdrra_opt.formulations import FORMULATIONS
    from kdrra_opt.solvers.export import check_model_path, write_model

    settings = options.settings_from(arguments)
    formulation = FORMULATIONS[settings.formulation]
    check_model_path(arguments.out)
    instance = options.instance_from(arguments)
    write_model(formulation.build(instance, instance.region(arguments.point), settings), arguments.out)
    print(f"Wrote the {settings.formulation} model of point {arguments.point} to {arguments.out}")
