"""Turn the estimator's arguments into frames, labels and fitted models, or name what is wrong."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

from kdrra_opt.classifiers.decision import Decision
from kdrra_opt.classifiers.encoding import require_columns
from kdrra_opt.classifiers.retraining import seeded_clone
from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.core.validation import MAX_APPLICANTS, as_vector, check_limit


def as_table(rows: Any, field: str, like: pd.DataFrame | None = None) -> pd.DataFrame:
    """A frame, also from an array, or one row as a Series or dictionary. ``like`` names unnamed columns."""
    if isinstance(rows, dict) and all(np.ndim(value) == 0 for value in rows.values()):
        rows = pd.DataFrame([rows])
    elif isinstance(rows, pd.Series):
        rows = rows.to_frame().T.infer_objects()
    elif hasattr(rows, "to_pandas") or isinstance(rows, dict):
        rows = pd.DataFrame(rows) if isinstance(rows, dict) else rows.to_pandas()
    elif not isinstance(rows, pd.DataFrame):
        cells = rows.toarray() if hasattr(rows, "toarray") else rows
        try:
            rows = pd.DataFrame(
                [cells] if np.ndim(cells) == 1 and like is not None else cells
            ).infer_objects()
        except ValueError:
            raise InputError(f"{field} must be a table, such as a DataFrame or a 2-D array") from None
    if like is not None and isinstance(rows.columns, pd.RangeIndex):
        if rows.shape[1] != like.shape[1]:
            raise InputError(f"{field} has {rows.shape[1]} unnamed columns, but needs {like.shape[1]}")
        rows = rows.set_axis(like.columns, axis=1)
    if rows.columns.has_duplicates:
        raise InputError(f"{field} has two columns named {rows.columns[rows.columns.duplicated()][0]!r}")
    check_limit(f"rows of {field}", len(rows), MAX_APPLICANTS)
    return rows


def training_table(X: Any, model: Any) -> pd.DataFrame:
    names = getattr(model, "feature_names_in_", None)
    table = as_table(X, "X", None if names is None else pd.DataFrame(columns=names))
    if table.empty:
        raise InputError("X is empty, but needs rows and columns")
    return table


def recent_rows(recent: Any, decision: Decision) -> tuple[pd.DataFrame | None, NDArray[Any] | None]:
    if recent is None:
        return None, None
    if not isinstance(recent, tuple | list) or len(recent) != 2 or not np.shape(recent[0])[0]:
        raise InputError("recent must be a pair (X, y) with at least one row")
    table = as_table(recent[0], "recent", decision.example)
    return table, as_labels(recent[1], "y of recent", table)


def as_labels(labels: Any, field: str, table: pd.DataFrame, complete: bool = True) -> NDArray[Any]:
    array = np.asarray(labels)
    if array.shape not in ((len(table),), (len(table), 1)):
        raise InputError(
            f"{field} needs one entry for each of the {len(table)} rows, not shape {array.shape}"
        )
    if complete and (missing := pd.isna(array.ravel())).any():
        raise InputError(f"{field} is missing in row {table.index[missing].tolist()[0]!r}")
    return array.ravel()


def row_labels(labels: Any, field: str, table: pd.DataFrame, complete: bool = True) -> NDArray[Any] | None:
    """A label for each row, given as such or as the name of a column."""
    if labels is not None and np.ndim(labels) == 0:
        require_columns(table, [labels])
        labels = table[labels]
    return None if labels is None else as_labels(labels, field, table, complete)


def check_classes(labels: NDArray[Any], field: str, classes: list[Any], every: bool) -> None:
    seen = pd.unique(labels).tolist()
    for label in seen:
        if label not in classes:
            raise unknown_name(f"label in {field}:", label, classes)
    if every and (absent := [label for label in classes if label not in seen]):
        raise InputError(f"{field} has no row of class {absent[0]!r}, so the model cannot be retrained")


def fitted(model: Any, table: pd.DataFrame, labels: NDArray[Any] | None, seed: int) -> Any:
    """``model`` itself if it is fitted, else a fitted copy."""
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(f"model must be a scikit-learn classifier or pipeline, not {model!r}")
    try:
        check_is_fitted(model)
    except NotFittedError:
        if labels is None:
            raise InputError("the model is not fitted, so fit needs y") from None
        try:
            model = seeded_clone(model, seed).fit(table, labels)
        except (ValueError, TypeError) as error:
            raise InputError(f"the model cannot be fitted to the table: {error}") from error
    if np.ndim(getattr(model, "classes_", 0)) != 1 or len(model.classes_) < 2:
        raise InputError("model must be a classifier of one target with at least two classes")
    return model


def model_columns(model: Any, table: pd.DataFrame) -> pd.DataFrame:
    """The columns that the model was fitted on, in its order."""
    names = getattr(model, "feature_names_in_", None)
    if names is not None:
        require_columns(table, names)
        return table[list(names)]
    if (count := getattr(model, "n_features_in_", table.shape[1])) != table.shape[1]:
        raise InputError(f"X has {table.shape[1]} columns, but the model was fitted on {count} unnamed ones")
    return table


def sampled_decision(
    model: Any, decision: Decision, threshold: float | None, table: pd.DataFrame
) -> Decision:
    """One of the user's future models: a fitted classifier, or coefficients for the current last step."""
    if hasattr(model, "predict"):
        if np.asarray(getattr(model, "classes_", [])).tolist() != decision.classes:
            raise InputError(f"each of models must be fitted, to the classes {decision.classes}")
        return Decision(model, decision.desired, threshold, model_columns(model, table))
    last = copy(decision.core[-1])
    if not hasattr(last, "coef_"):
        raise InputError("models can be rows of coefficients only if the model's last step has coef_")
    classes, inputs = np.atleast_2d(last.coef_).shape
    rows = as_vector(np.ravel(model), "each of models (coefficients, then intercept)", classes * (inputs + 1))
    last.coef_, last.intercept_ = rows.reshape(classes, -1)[:, :-1], rows.reshape(classes, -1)[:, -1]
    return decision.with_core(make_pipeline(*decision.core[:-1], last))
