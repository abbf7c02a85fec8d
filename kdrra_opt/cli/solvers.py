"""``kdrra solvers``: what is installed, licensed and able."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--plugin", action="append", default=[], metavar="FILE", help="list its additions too"
    )


def run(arguments: Namespace) -> None:
    from importlib.metadata import packages_distributions, version

    from tabulate import tabulate

    from kdrra_opt.core.plugins import load_plugins
    from kdrra_opt.formulations import FORMULATIONS, build_model
    from kdrra_opt.instances.generated import random_instance
    from kdrra_opt.methods.cuts import CUT_FORMULATIONS
    from kdrra_opt.solvers import SOLVERS
    from kdrra_opt.solvers.choice import able_solvers
    from kdrra_opt.solvers.translate import Translation

    load_plugins(arguments.plugin)
    packages, solvers = packages_distributions(), []
    for name in SOLVERS:
        backend = SOLVERS[name]
        state = [f"no: needs {backend.module}", ""]
        if backend.installed():
            versions = [f"{package} {version(package)}" for package in packages.get(backend.module, [])]
            state = [", ".join(versions) or "yes", backend.licence()]
        solvers.append([name, *state, str(backend.capabilities)])
    print(
        tabulate(
            solvers, ["solver", "installed", "licensed", "takes, beyond linear rows"], disable_numparse=True
        )
    )

    example = random_instance(features=2, atoms=4, points=1)
    formulations = [
        [
            name,
            "evaluates a point" if FORMULATIONS[name].evaluates else "finds an action",
            ", ".join(able_solvers(Translation(build_model(example, name)).program.needs)),
            "" if name not in CUT_FORMULATIONS else "auto" if FORMULATIONS[name].evaluates else "auto, highs",
        ]
        for name in FORMULATIONS
    ]
    print(f"\n{tabulate(formulations, ['formulation', 'job', 'solved directly by', 'by cuts on'])}")
    print("\nInteger actions also need integer variables.")
    print("At radius 0, only the l2 cost and the squared hinge need cones.")
