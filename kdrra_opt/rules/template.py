"""The rules in force, with their defaults, as a file to edit."""

import json
from typing import Any

import numpy as np
import tomli_w

from kdrra_opt.rules.actions import RuleSet
from kdrra_opt.rules.features import Feature
from kdrra_opt.rules.numbers import Number
from kdrra_opt.rules.schema import RULES_FORMAT

_HEAD = """\
# Rules for kdrra. A commented line shows a default, or an example: remove its # to change it.
# Freeze what a person cannot or should not be asked to change. Only traits such as age and sex start frozen.
"""
_EXAMPLES = """\
# [[links]]
# terms = { debt = 1, income = -0.4 }
# max = 0
#
# [[links]]
# if = { education = { moves = "up" } }
# then = { age = { min_change = 2 } }
"""


def rules_text(rules: RuleSet) -> str:
    """TOML that gives the same advice as ``rules``."""
    given = _plain(rules.rules)
    top = {"format": RULES_FORMAT} | {key: given[key] for key in ("cost", "max_changes") if key in given}
    parts = [_HEAD + tomli_w.dumps(top) + "# max_changes = 3\n" * ("max_changes" not in top)]
    for feature in rules.features:
        name = str(feature.column.name)
        own = given["features"].pop(name, {})
        entries = {"kind": feature.kind, "frozen": False} | own
        if feature.kind == "ordinal":
            entries["levels"] = _plain(feature.column.levels)
        hints = {key: value for key, value in _defaults(feature).items() if key not in entries}
        commented = "".join(
            f"# {key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in hints.items()
        )
        parts.append(tomli_w.dumps({"features": {name: entries}}) + commented)
    rest = {key: given[key] for key in ("features", "links", "applicants") if given[key]}
    if "links" in rest:  # under its own heading, or it would join the table above
        parts.insert(1, tomli_w.dumps({"links": rest.pop("links")}))
    return "\n".join(filter(None, [*parts, tomli_w.dumps(rest), _EXAMPLES * (not given["links"])]))


def _defaults(feature: Feature) -> dict[str, Any]:
    defaults: dict[str, Any] = {}
    if isinstance(feature, Number):
        number = int if feature.seen.whole else float
        defaults |= {"min": number(feature.seen.low), "max": number(feature.seen.high)}
    else:
        defaults["allowed"] = _plain(feature.column.levels)
    if feature.kind != "categorical":
        defaults["direction"] = "any"
    return defaults | {"weight": float(f"{feature.default_weight:.4g}")}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(entry) for key, entry in value.items() if entry is not None}
    if isinstance(value, list | tuple | set | range | np.ndarray):
        return [_plain(entry) for entry in value]
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, bool | int | float) else str(value)
