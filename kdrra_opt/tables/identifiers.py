"""Tell the columns that describe a row from those that name it or give its label away."""

import re

import pandas as pd
from sklearn.metrics import roc_auc_score

from kdrra_opt.core.validation import Bools

_ID_NAME = re.compile(
    r"(?i:^(|#|index|row|unnamed: 0)$|(^|[\W_])(id|uuid|number|no|nr|ref|key)\.?$|^id[\W_])"
    r"|[a-z](Id|ID|Nr|No|Number)($|_)"
)
_FEWEST_ROWS = 30
_TELLING_AREA = 0.99  # under the ROC curve


def is_identifier(cells: pd.Series) -> bool:
    """Mostly distinct, and either called an ID or a count of the rows."""
    if cells.nunique() <= len(cells) / 2:
        return False
    if _ID_NAME.search(str(cells.name)):
        return True
    numbers = pd.to_numeric(cells.head(1000), errors="coerce").astype(float)
    return len(cells) >= _FEWEST_ROWS and bool((numbers.diff().iloc[1:] == 1).all())


def is_free_text(values: pd.Series) -> bool:
    """Names, dates and remarks: text with too many distinct values to be levels."""
    return values.dtype.kind == "O" and values.nunique() > max(_FEWEST_ROWS, min(len(values) / 5, 1000))


def restates(values: pd.Series, outcome: Bools) -> bool:
    """Whether one column all but settles the outcome, as those do that were recorded after it."""
    if min(outcome.sum(), (~outcome).sum()) < _FEWEST_ROWS:
        return False
    if values.dtype.kind in "iuf":
        scores = values.rank(na_option="top")
    else:
        scores = pd.Series(outcome).groupby(values.factorize()[0]).transform("mean")
    return bool(abs(roc_auc_score(outcome, scores) - 0.5) >= _TELLING_AREA - 0.5)
