"""``python -m kdrra_opt.solve``: the same as ``kdrra solve``."""

from kdrra_opt.cli.main import run_process

if __name__ == "__main__":
    run_process("solve")
