"""Read a linear map off any function of the table, and confirm it on other rows."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from kdrra_opt.classifiers.decision import Decision, NotLinearError
from kdrra_opt.classifiers.encoding import Encoding
from kdrra_opt.core.validation import Floats

PROBED = (-1.0, 2.0)  # numbers are tried one whole range beyond the data on each side
_CHECK_ROWS = 100
_TOLERANCE = 1e-7


class Probe:
    """Rows that determine an affine function of the encoding, followed by rows that would refute one.

    One-hot blocks leave the weights open to a constant, which is fixed by making each block's sum 0.
    """

    def __init__(self, encoding: Encoding, points: Floats) -> None:
        rng = np.random.default_rng(0)
        basis = single_changes(
            encoding, np.array([0.0 if one.levels else one.offset for one in encoding.columns])
        )
        real = encoding.values(points[rng.integers(len(points), size=_CHECK_ROWS)])
        mixed = np.column_stack(
            [
                rng.integers(len(column.levels), size=_CHECK_ROWS)
                if column.levels
                else column.offset + column.scale * rng.uniform(*PROBED, _CHECK_ROWS)
                for column in encoding.columns
            ]
        )
        values = np.vstack([basis, real, mixed])
        self.table = encoding.frame(values)
        self._design = extended(encoding.points(values))
        sums = np.zeros((encoding.dimension + 1 - len(basis), encoding.dimension + 1))
        for row, column in zip(sums, (one for one in encoding.columns if one.levels), strict=True):
            row[column.start : column.start + column.width] = 1.0
        self._solve = np.linalg.inv(np.vstack([self._design[: len(basis)], sums]))[:, : len(basis)]

    def fit(self, function: Callable[[pd.DataFrame], Floats]) -> Floats:
        """The matrix M with ``[x, 1] @ M = function(row)``. Raises NotLinearError if there is none."""
        try:
            with warnings.catch_warnings(action="ignore"):
                outputs = dense(function(self.table))
        except (ValueError, TypeError) as error:
            raise NotLinearError(f"the model fails on rows near the table's: {error}") from None
        matrix = self._solve @ outputs[: self._solve.shape[1]]
        confirm(self._design, matrix, outputs)
        return matrix

    def model(self, decision: Decision) -> Floats:
        """The decision as one flat model: weights and intercept against each rival class."""
        return self.fit(decision.scores).T.ravel()


def single_changes(encoding: Encoding, base: Floats) -> Floats:
    """``base``, then a copy for each other level, for a rise of each number and for each missing value."""
    rows = [base]
    for place, column in enumerate(encoding.columns):
        others = [level for level in range(len(column.levels)) if level != base[place]]
        for value in (others if column.levels else [base[place] + column.scale]) + [np.nan] * column.optional:
            rows.append(base.copy())
            rows[-1][place] = value
    return np.array(rows)


def affine_inputs(decision: Decision, encoding: Encoding, points: Floats) -> Floats:
    """The matrix M for which ``[x, 1] @ M`` is the input of the model's last step."""
    before = decision.core[:-1]
    return Probe(encoding, points).fit(
        lambda table: before.transform(decision.inputs(table)) if len(before) else decision.inputs(table)
    )


def confirm(design: Floats, matrix: Floats, outputs: Floats) -> None:
    error = np.abs(design @ matrix - outputs)
    if not (error <= _TOLERANCE * (1 + np.abs(design) @ np.abs(matrix))).all():
        raise NotLinearError(f"the model is not linear in its columns: it departs by {error.max():.3g}")


def extended(points: Floats) -> Floats:
    return np.column_stack([points, np.ones(len(points))])


def dense(matrix: Floats) -> Floats:
    return np.asarray(sparse.csr_array(matrix).toarray() if sparse.issparse(matrix) else matrix, dtype=float)
