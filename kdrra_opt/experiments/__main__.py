"""``python -m kdrra_opt.experiments``: the same as ``kdrra experiments``."""

import sys

from kdrra_opt.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["experiments", *sys.argv[1:]]))
