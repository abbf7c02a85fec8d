"""Tell the columns that name a row from those that describe it."""

import re

import pandas as pd

_ID_NAME = re.compile(
    r"(?i:^(|#|index|row|unnamed: 0)$|(^|[\W_])(id|uuid|number|no|nr)\.?$|^id[\W_])|[a-z](Id|ID)$"
)
_FEWEST_ROWS = 30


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
