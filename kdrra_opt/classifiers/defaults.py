"""The model for a table that comes without one, and models saved in files."""

import zipfile
from collections.abc import Collection, Hashable, Sequence
from pathlib import Path
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from kdrra_opt.core.errors import InputError

# Plain data and scikit-learn's own helpers, which ordinary pipelines hold and skops does not list.
_HARMLESS = (
    "numpy.dtype",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
)


def default_pipeline(numbers: Sequence[Hashable], levels: Sequence[Hashable], classes: int = 2) -> Pipeline:
    """Logistic regression on standardised numbers and one-hot levels. Being missing is a feature."""
    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    columns = ColumnTransformer(
        [
            ("numbers", make_pipeline(imputer, StandardScaler()), list(numbers)),
            ("levels", OneHotEncoder(handle_unknown="ignore"), list(levels)),
        ]
    )
    if classes > 2:  # Newton's method would take the cube of their number
        return make_pipeline(columns, LogisticRegression(max_iter=1000))
    return make_pipeline(columns, LogisticRegression(solver="newton-cholesky", tol=1e-8))


def load_model(path: Path, trusted: Collection[str] = (), allow_pickle: bool = False) -> Any:
    """The model in a skops file. A pickle can run any code as it loads, so it needs ``allow_pickle``."""
    if not path.is_file():
        raise InputError(f"cannot read {path}: there is no such file")
    if not zipfile.is_zipfile(path) and not allow_pickle:
        raise InputError(
            f"{path} is not a skops file. Save the model with skops.io.dump(model, 'model.skops'); "
            "or, for a pickle that you trust to run code here, add --allow-pickle"
        )
    import joblib
    import skops.io

    try:
        if not zipfile.is_zipfile(path):
            return joblib.load(path)
        strange = sorted(set(skops.io.get_untrusted_types(file=path)) - {*_HARMLESS, *trusted})
        if not strange:
            return skops.io.load(path, trusted=[*_HARMLESS, *trusted])
    except Exception as error:  # a damaged file can fail in any of the model's own classes
        raise InputError(f"cannot load the model in {path}: {error}") from None
    options = " ".join(f"--trust {name}" for name in strange)
    raise InputError(
        f"{path} holds types that skops does not trust. If you know them to be safe, add {options}"
    )
