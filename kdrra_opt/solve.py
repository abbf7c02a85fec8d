"""``python -m kdrra_opt.solve``: the same as ``kdrra solve``."""

import sys

from kdrra_opt.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["solve", *sys.argv[1:]]))
