"""Dispatch to a subcommand, and turn what a user can fix into one message."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from kdrra_opt.core.errors import KdrraError

# Each has a module of its name here, with add_arguments(parser) and run(arguments).
COMMANDS = {
    "solve": "find or evaluate robust recourse",
    "solvers": "list which solvers are installed, licensed and able",
    "export": "write a model as MPS, LP, NL or CBF",
    "rules": "print the rules inferred from a table, as a file to edit",
    "audit": "certify advice from any source, or report on a population",
    "backtest": "measure how advice would have survived past shifts",
    "experiments": "run a study, or rebuild its report",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="kdrra", description="Robust algorithmic recourse, checked.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if words[:1] == [name]:
            module = import_module(f"kdrra_opt.cli.{name}")
            module.add_arguments(command)
    arguments = parser.parse_args(words)
    try:
        module.run(arguments)
        sys.stdout.flush()
    except KdrraError as error:
        print(f"kdrra: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("kdrra: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader has left, as head does; Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def run_process(*command: str) -> None:
    """Run :func:`main` as the whole process."""
    # Imports make many objects and no garbage: scanning them, now and at exit, costs a third of a short run.
    gc.set_threshold(200_000)
    status = main([*command, *sys.argv[1:]])
    gc.freeze()
    sys.exit(status)
