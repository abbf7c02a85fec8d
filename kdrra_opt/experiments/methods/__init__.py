"""The kind of study that compares recourse methods by validity after a real shift, and by cost."""

from kdrra_opt.experiments.methods.measure import prepare, run
from kdrra_opt.experiments.methods.plan import tasks
from kdrra_opt.experiments.methods.report import sections

__all__ = ["prepare", "run", "sections", "tasks"]
