"""Columns of 0 and 1 that are one categorical column in disguise, as ``pandas.get_dummies`` makes them."""

import re
from collections import defaultdict
from typing import Any

import numpy as np

from kdrra_opt.core.validation import Floats
from kdrra_opt.rules.actions import RuleSet

DUMMY_LINK = "one level of "


def dummy_links(rules: RuleSet, values: Floats) -> list[dict[str, Any]]:
    """A link for each set of flags that share a prefix and are never set together, unless one is given."""
    families: dict[str, dict[str, Floats]] = defaultdict(dict)
    for feature, cells in zip(rules.features, values.T, strict=True):
        name, levels = str(feature.column.name), feature.column.levels
        if set(levels) <= {0, 1} and np.isin(flags := feature.positions(cells), (0, 1)).all():
            for separator in re.finditer("[_=:.]", name):
                families[name[: separator.start()]][name] = flags
    given = [set(map(str, link.get("terms", ()))) for link in rules.rules["links"]]
    links = []
    for prefix in sorted(families, key=len):
        names, total = set(families[prefix]), np.sum(list(families[prefix].values()), axis=0)
        if len(names) > 1 and total.max() == 1 and not any(names <= linked for linked in given):
            bound = "equals" if total.min() == 1 else "max"
            links.append({"name": DUMMY_LINK + prefix, "terms": dict.fromkeys(families[prefix], 1), bound: 1})
            given.append(names)
    return links
