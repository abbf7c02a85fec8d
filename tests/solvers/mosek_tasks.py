"""Solve a MOSEK task without a licence, from the data that MOSEK itself reads out of a file."""

import numpy as np
from scipy import sparse

from kdrra_opt import SolverOptions
from kdrra_opt.solvers import SOLVERS
from kdrra_opt.solvers.choice import choose_solver
from kdrra_opt.solvers.program import Cone, Program


def solve_file(path):
    """The outcome on Clarabel, or on SCIP if there are integers. The task's variables come first."""
    import mosek

    with mosek.Task() as task:
        task.readdata(str(path))
        assert task.getobjsense() == mosek.objsense.minimize
        program = _program(task)
    backend = SOLVERS[choose_solver("auto", program.needs)](program, SolverOptions())
    backend.transfer()
    return backend.run()


def _program(task):
    """Each affine expression of a conic constraint becomes a variable that an equation defines."""
    width, height, extra = task.getnumvar(), task.getnumcon(), task.getnumafe()
    lower, upper = _sides(*task.getvarboundslice(0, width)[1:])
    row_lower, row_upper = _sides(*task.getconboundslice(0, height)[1:])
    lower, upper = np.r_[lower, np.full(extra, -np.inf)], np.r_[upper, np.full(extra, np.inf)]
    cones = []
    for index in range(task.getnumacc()):
        kind = str(task.getdomaintype(task.getaccdomain(index))).split(".")[-1]
        columns = width + np.array(task.getaccafeidxlist(index))
        assert kind in ("quadratic_cone", "rplus", "rminus", "rzero")
        assert not any(task.getaccb(index))
        if kind == "quadratic_cone":
            cones.append(Cone(columns, np.ones(len(columns))))
            lower[columns[0]] = 0
        lower[columns] = 0 if kind in ("rplus", "rzero") else lower[columns]
        upper[columns] = 0 if kind in ("rminus", "rzero") else upper[columns]
    linear, affine = _matrix(task.getatrip(), height, width), _matrix(task.getafeftrip(), extra, width)
    rows = sparse.block_array([[linear, None], [-affine, sparse.eye_array(extra)]], format="csr")
    constants = np.array(task.getafegslice(0, extra))
    integer = np.array([j < width and "int" in str(task.getvartype(j)) for j in range(width + extra)])
    objective = np.r_[task.getc(), np.zeros(extra)]
    sides = np.r_[row_lower, constants], np.r_[row_upper, constants]
    return Program(objective, task.getcfix(), lower, upper, integer, lower * np.nan, rows, *sides, cones)


def _sides(lower, upper):
    return np.where(np.array(lower) < -1e29, -np.inf, lower), np.where(np.array(upper) > 1e29, np.inf, upper)


def _matrix(triplets, *shape):
    rows, columns, entries = map(np.array, triplets)
    return sparse.coo_array((entries, (rows, columns)), shape=shape)
