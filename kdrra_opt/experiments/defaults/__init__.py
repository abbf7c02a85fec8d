"""The kind of study that holds the default settings against real shifts and against the cheapest possible."""

from kdrra_opt.experiments.defaults.measure import run, tasks
from kdrra_opt.experiments.defaults.report import sections

__all__ = ["run", "sections", "tasks"]
