"""A kind of study whose tasks misbehave on request."""

import os
import signal
import time

import numpy as np

from kdrra_opt.core.errors import UnsupportedModelError
from kdrra_opt.experiments.study import Task, grid, with_defaults
from kdrra_opt.reports.document import Section, Table

prepared = []


def tasks(study):
    fields = with_defaults(study.parameters, {"acts": ["work"], "number": [1], "solvers": [], "file": ""})
    if fields["file"]:
        study.file(fields["file"])
    for key in grid({"act": fields["acts"], "number": fields["number"]}):
        yield Task(key, seconds=0.3 if key["act"] == "hang" else 60, lost=[{"point": 0}, {"point": 1}])


def prepare(task):
    prepared.append(task.key)


def run(task):
    print("chatter from a solver")
    match task.key["act"]:
        case "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        case "hang":
            time.sleep(600)
        case "raise":
            raise OSError("no licence at /home/someone/licences/solver.lic")
        case "refuse":
            raise UnsupportedModelError("no cones")
    for point in np.arange(2):
        yield {
            "point": point,
            "status": "optimal",
            "square": np.float64(task.key["number"] ** 2),
            "served": len(prepared),
            "threads": os.environ["OPENBLAS_NUM_THREADS"],
            "process": os.getpid(),
            "_weights": np.eye(2)[:, point],
        }


def sections(study, rows):
    return [
        Section("Counts", [Table("counts", "Rows.", rows.value_counts("status").reset_index(), summary=True)])
    ]
