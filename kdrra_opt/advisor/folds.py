"""Which rows a backtest advises on, and which it retrains on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kdrra_opt.classifiers.encoding import find_level
from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import Bools
from kdrra_opt.shifts.balls import ordered_labels

LEAST_ROWS = 20
_MOST_LABELS = 1000


class Fold(NamedTuple):
    name: str
    before: Bools
    after: Bools


def choose_folds(
    marks: NDArray[Any], y: NDArray[Any], ordered: bool, holdout: Any, most: int
) -> tuple[list[Fold], list[str]]:
    """The folds, and the names of those passed over as too small.

    The labels in ``holdout`` make one fold together. Otherwise each of the ``most`` latest periods, or
    largest groups, makes its own. A period is only ever tested with advice from the periods before it.
    """
    field = "periods" if ordered else "groups"
    codes, names = ordered_labels(marks, field)
    if not 2 <= len(names) <= _MOST_LABELS:
        raise InputError(
            f"{field} must have between 2 and {_MOST_LABELS:,} different labels, not {len(names):,}"
        )
    if holdout is not None:
        wanted = holdout if np.ndim(holdout) else [holdout]
        tested = [sorted({find_level(f"label of {field}", names, label) for label in wanted})]
        if not tested[0]:
            raise InputError("holdout is empty, but needs at least one label")
    else:
        order = range(len(names) - 1, 0, -1) if ordered else np.argsort(-np.bincount(codes), kind="stable")
        tested = [[int(code)] for code in order]
    classes = np.unique(y, return_inverse=True)[1]

    def trainable(rows: Bools) -> bool:
        counts = np.bincount(classes[rows], minlength=classes.max() + 1)
        return counts.sum() >= LEAST_ROWS and counts.min() >= 2

    folds: dict[int, Fold] = {}
    skipped = []
    for held in tested:
        if len(folds) == most:
            break
        after = np.isin(codes, held)
        fold = Fold(
            ", ".join(str(names[code]) for code in held), codes < held[0] if ordered else ~after, after
        )
        if trainable(fold.before) and trainable(fold.after):
            folds[held[0]] = fold
        else:
            skipped.append(fold.name)
    if not folds:
        raise InputError(
            f"{field} cannot be backtested: both the rows held out and the rows "
            f"{'before them' if ordered else 'left'} need {LEAST_ROWS} rows, with two of every class"
        )
    return [folds[code] for code in sorted(folds)], skipped
