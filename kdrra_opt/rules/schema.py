"""The shape of a rules file, format 1. What depends on the table is checked where it is used."""

import tomllib
from collections.abc import Collection, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.core.validation import as_count
from kdrra_opt.tables.text import read_text

Rules = dict[str, Any]

RULES_FORMAT = 1
COSTS = ("l1", "l2", "percentile")
KINDS = ("real", "integer", "ordinal", "categorical")
_PERSONAL_KEYS = ("max_changes", "features", "links")
_MOVE_KEYS = (
    *("frozen", "min", "max", "direction", "max_move", "step", "allowed"),
    *("weight", "weight_up", "weight_down"),
)


def load_rules(source: Mapping[str, Any] | str | PathLike[str] | None) -> Rules:
    """A checked copy of a dictionary of rules, or the rules in a TOML file, with every section present."""
    if isinstance(source, str | PathLike):
        if not (text := read_text(Path(source))).strip():
            raise InputError(f"{source} is empty, so it would allow any change")
        try:
            source = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{source} is not valid TOML: {error}") from None
    given = as_table({} if source is None else source, "rules")
    if given.get("format", RULES_FORMAT) != RULES_FORMAT:
        raise InputError(
            f"rules: format is {given['format']!r}, but this release reads format {RULES_FORMAT}"
        )
    as_table(given, "rules", ("format", "cost", *_PERSONAL_KEYS, "applicants"))
    return {
        "cost": as_choice(given.get("cost", "l1"), "cost", COSTS),
        **_sections(given, "", ("kind", "levels", *_MOVE_KEYS)),
        "applicants": load_overrides(given.get("applicants", {})),
    }


def load_overrides(overrides: Any) -> dict[str, Rules]:
    """Rules for single applicants, by the text of their labels."""
    return {
        label: _sections(
            as_table(own, f"applicants.{label}", _PERSONAL_KEYS), f"applicants.{label}.", _MOVE_KEYS
        )
        for label, own in as_table(overrides, "applicants").items()
    }


def overridden(rules: Rules, own: Rules) -> Rules:
    """``rules`` for one applicant: their own entries replace those of the same name, and their links add."""
    features = dict(rules["features"])
    for name, entries in own.get("features", {}).items():
        features[name] = features.get(name, {}) | entries
    return rules | own | {"features": features, "links": rules["links"] + own.get("links", [])}


def as_table(value: Any, where: str, keys: Collection[str] | None = None) -> dict[str, Any]:
    """``value`` with text keys, and without the entries that are None."""
    if not isinstance(value, Mapping):
        raise InputError(f"{where} must be a table of names and values, not {value!r}")
    table = {str(key): entry for key, entry in value.items() if entry is not None}
    for key in table:
        if keys is not None and key not in keys:
            raise unknown_name(f"key in {where}:", key, keys)
    return table


def as_list(value: Any, where: str) -> list[Any]:
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        raise InputError(f"{where} must be a list, not {value!r}")
    return list(value)


def as_choice(value: Any, where: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise unknown_name(where, value, choices)
    return value


def _sections(given: Rules, prefix: str, feature_keys: tuple[str, ...]) -> Rules:
    features = as_table(given.get("features", {}), f"{prefix}features")
    links = as_list(given.get("links", []), f"{prefix}links")
    sections: Rules = {
        "features": {
            name: as_table(entries, f"{prefix}features.{name}", feature_keys)
            for name, entries in features.items()
        },
        "links": [as_table(link, f"each of {prefix}links") for link in links],
    }
    if "max_changes" in given:
        sections["max_changes"] = as_count(given["max_changes"], f"{prefix}max_changes", least=0)
    return sections
