"""Columns that, going by their names, nobody should be asked to change."""

import re
from collections.abc import Iterable

from kdrra_opt.rules.schema import Rules

_TRAITS = {
    *("age", "birth", "birthdate", "birthplace", "dob", "sex", "gender", "male", "female"),
    *("race", "ethnic", "ethnicity", "nationality", "native", "religion", "disability", "marital", "married"),
}


def frozen_traits(names: Iterable[str], rules: Rules, linked: set[str]) -> Rules:
    """Entries that freeze each such column, unless a rule or link of the user's says how it may change."""
    return {
        name: {"frozen": True}
        for name in names
        if _TRAITS.intersection(map(str.lower, re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)))
        if name not in linked and rules["features"].get(name, {}).keys() <= {"kind", "levels"}
    }
