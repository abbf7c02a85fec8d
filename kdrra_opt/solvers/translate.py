"""Read a Pyomo model into a :class:`Program`, refusing whatever a solver would drop or misread."""

from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.gc_manager import PauseGC
from pyomo.repn import generate_standard_repn
from scipy import sparse

from kdrra_opt.core.errors import InputError, UnsupportedModelError
from kdrra_opt.core.validation import MAX_MAGNITUDE, Floats
from kdrra_opt.solvers.modelling import INDICATORS
from kdrra_opt.solvers.program import Cone, Program, Quadratic

_DATA = {pyo.Block, pyo.Var, pyo.Param, pyo.Set, pyo.SetOf, pyo.RangeSet, pyo.Expression, pyo.Suffix}


class Translation:
    """A model's ``program``, with the Pyomo ``variables`` of its columns and ``constraints`` of its rows."""

    def __init__(self, model: Any) -> None:
        self.variables: list[Any] = []
        self.constraints: list[Any] = []
        self._columns: dict[int, int] = {}
        self._cones: list[Cone] = []
        self._quadratics: list[Quadratic] = []
        _refuse_other_components(model)
        objectives = list(model.component_data_objects(pyo.Objective, active=True))
        if len(objectives) != 1:
            raise InputError(f"the model needs one active objective, but has {len(objectives)}")
        self.sign = 1 if objectives[0].is_minimizing() else -1
        with PauseGC():
            self.program = self._read(model, objectives[0])

    def _read(self, model: Any, objective: Any) -> Program:
        goal = _terms(objective, objective.expr)
        if goal.quadratic_vars:
            raise UnsupportedModelError(
                f"objective {objective.name} is quadratic: minimise a new variable that bounds it instead"
            )
        goal_columns = self._indices(goal.linear_vars)
        columns: list[int] = []
        coefficients: list[float] = []
        starts, sides = [0], []
        for constraint in model.component_data_objects(pyo.Constraint, active=True):
            lower, body, upper = constraint.to_bounded_expression(evaluate_bounds=True)
            terms = _terms(constraint, body)
            lower = -np.inf if lower is None else lower - terms.constant
            upper = np.inf if upper is None else upper - terms.constant
            if terms.quadratic_vars:
                self._add_quadratic(terms, lower, upper)
                continue
            columns += self._indices(terms.linear_vars)
            coefficients += terms.linear_coefs
            starts.append(len(columns))
            sides.append((lower, upper))
            self.constraints.append(constraint)
        indicators = self._indicators()
        count = len(self.variables)
        costs = np.zeros(count)
        costs[goal_columns] = goal.linear_coefs
        row_lower, row_upper = np.array(sides, dtype=float).reshape(-1, 2).T.copy()
        return Program(
            objective=self.sign * costs,
            offset=self.sign * float(goal.constant),
            lower=np.array([-np.inf if v.lb is None else v.lb for v in self.variables], dtype=float),
            upper=np.array([np.inf if v.ub is None else v.ub for v in self.variables], dtype=float),
            integer=np.array([not v.is_continuous() for v in self.variables], dtype=bool),
            start=np.array([v.value for v in self.variables], dtype=float),
            rows=sparse.csr_array((coefficients, columns, starts), shape=(len(sides), count), dtype=float),
            row_lower=row_lower,
            row_upper=row_upper,
            cones=self._cones,
            quadratics=self._quadratics,
            indicators=indicators,
        )

    def _indices(self, variables: Any) -> list[int]:
        for variable in variables:
            if id(variable) not in self._columns:
                if not (variable.is_continuous() or variable.is_integer()):
                    raise UnsupportedModelError(
                        f"{variable.name} takes neither real nor consecutive whole values"
                    )
                self._columns[id(variable)] = len(self.variables)
                self.variables.append(variable)
        return [self._columns[id(variable)] for variable in variables]

    def _add_quadratic(self, terms: Any, lower: float, upper: float) -> None:
        left, right = (np.array(self._indices(side)) for side in zip(*terms.quadratic_vars, strict=True))
        linear_columns = np.array(self._indices(terms.linear_vars), dtype=int)
        for sign, limit in ((1, upper), (-1, -lower)):
            if limit == np.inf:
                continue
            squares = sign * np.array(terms.quadratic_coefs, dtype=float)
            if not (limit or terms.linear_vars) and (left == right).all() and self._has_axis(left, squares):
                order = np.argsort(squares > 0, kind="stable")
                self._cones.append(Cone(left[order], np.sqrt(np.abs(squares[order]))))
                continue
            columns = np.unique(np.r_[left, right, linear_columns])
            matrix, linear = np.zeros((len(columns), len(columns))), np.zeros(len(columns))
            np.add.at(matrix, (columns.searchsorted(left), columns.searchsorted(right)), squares / 2)
            linear[columns.searchsorted(linear_columns)] = terms.linear_coefs
            self._quadratics.append(Quadratic(columns, matrix + matrix.T, sign * linear, limit))

    def _has_axis(self, columns: Any, squares: Floats) -> bool:
        """A sum of squares is a cone only if it subtracts one square, of a variable that stays positive."""
        axes = [self.variables[column] for column in columns[squares < 0]]
        return len(axes) == 1 and axes[0].lb is not None and axes[0].lb >= 0

    def _indicators(self) -> dict[int, int]:
        found = {}
        for index, constraint in enumerate(self.constraints):
            binary = (constraint.parent_block().component(INDICATORS) or {}).get(constraint)
            if binary is not None and binary.is_binary() and not binary.fixed:
                found[index] = self._indices([binary])[0]
        return found


def _terms(component: Any, expression: Any) -> Any:
    terms = generate_standard_repn(expression, quadratic=True)
    if terms.nonlinear_expr is not None:
        raise UnsupportedModelError(
            f"{component.name} is neither linear nor quadratic. Write a norm with second_order_cone"
        )
    numbers = np.array([terms.constant, *terms.linear_coefs, *terms.quadratic_coefs], dtype=float)
    if not (np.abs(numbers) < MAX_MAGNITUDE).all():
        raise InputError(
            f"{component.name} has a coefficient that is NaN or at least {MAX_MAGNITUDE:g} in size: "
            "check the data, and tighten the bounds"
        )
    return terms


def _refuse_other_components(model: Any) -> None:
    for kind in model.collect_ctypes(active=True) - _DATA - {pyo.Constraint, pyo.Objective}:
        for component in model.component_data_objects(kind, active=True):
            raise UnsupportedModelError(
                f"{component.name} is a {kind.__name__}, which the solvers would ignore: "
                "transform it into constraints first"
            )
