"""The kind of study that compares formulations and solvers on the same instances."""

from kdrra_opt.experiments.formulations.analysis import annotate
from kdrra_opt.experiments.formulations.measure import prepare, run
from kdrra_opt.experiments.formulations.plan import tasks
from kdrra_opt.experiments.formulations.report import sections

__all__ = ["annotate", "prepare", "run", "sections", "tasks"]
