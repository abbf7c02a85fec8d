"""The ``kdrra`` command: one module for each subcommand."""
