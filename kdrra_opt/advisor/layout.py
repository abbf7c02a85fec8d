"""Choose the encoding from the table, the model and the rules."""

import warnings
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kdrra_opt.classifiers.decision import Decision
from kdrra_opt.classifiers.encoding import Column, Encoding, find_level, require_columns
from kdrra_opt.classifiers.linear import single_changes
from kdrra_opt.classifiers.pipelines import Vocabulary, used_columns, vocabularies
from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.rules import RuleSet
from kdrra_opt.rules.dummies import dummy_links
from kdrra_opt.rules.links import linked_columns
from kdrra_opt.rules.schema import Rules, as_list, overridden
from kdrra_opt.rules.traits import frozen_traits


def bind_rules(
    rules: Rules, decision: Decision, table: pd.DataFrame, recent: pd.DataFrame | None = None
) -> RuleSet:
    """The rules on an encoding that holds every training row, the recent ones too."""
    if recent is not None:
        require_columns(recent, used_columns(decision.core, list(decision.example.columns)))
        table = pd.concat([table, recent[[name for name in table if name in recent]]], ignore_index=True)
    sections = [rules, *rules["applicants"].values()]
    linked = {name for part in sections for link in part["links"] for name in linked_columns(link)}
    encoding = _choose_encoding(decision, table, rules, linked)
    names = [str(column.name) for column in encoding.columns]
    rules = overridden(rules, {"features": frozen_traits(names, rules, linked)})
    rule_set = RuleSet(rules, encoding, values := encoding.read(table))
    rule_set = rule_set.replaced(overridden(rules, {"links": dummy_links(rule_set, values)}))
    for own in rules["applicants"].values():  # refuse a bad override now, not when its applicant comes
        rule_set.replaced(overridden(rules, own))
    return rule_set


def _choose_encoding(decision: Decision, table: pd.DataFrame, rules: Rules, linked: set[str]) -> Encoding:
    """Encode the columns that the model reads or a link needs. The others never change."""
    names = list(decision.example.columns)
    used, known = used_columns(decision.core, names), vocabularies(decision.core, names)
    columns = [
        _column(table[name], known.get(name), rules["features"].get(str(name), {}))
        for name in table
        if name in used or str(name) in linked
    ]
    ignored = [name for name in table if name not in used and str(name) not in linked]
    encoding = Encoding(columns, ignored)
    base = np.nan_to_num(encoding.read(table.iloc[:1])[0])
    if fault := _fault(decision, encoding.frame(single_changes(encoding, base))):
        raise InputError(f"the model cannot score the table: {fault}")
    gaps = _columns_it_can_miss(decision, encoding, base)
    return Encoding([replace(one, optional=True) if one.name in gaps else one for one in columns], ignored)


def _column(cells: pd.Series, known: Vocabulary | None, entries: dict[str, Any]) -> Column:
    kind, levels, ordered = entries.get("kind"), None, False
    if known is not None:
        seen = set(cells.dropna().unique().tolist())
        levels = [level for level in known.levels if level in seen or level not in known.fills]
        ordered = known.ordered
    elif kind in ("ordinal", "categorical") or "levels" in entries:
        levels = []
    column = Column.describe(cells, levels, ordered)
    where = f"features.{cells.name}.levels"
    if "levels" not in entries:
        if (
            kind == "ordinal"
            and not column.ordered
            and any(isinstance(level, str) for level in column.levels)
        ):
            raise InputError(f"{where} must list the levels of an ordinal column, lowest first")
        return column
    listed = [_as_level(column, level) for level in as_list(entries["levels"], where)]
    for level in cells.dropna().unique().tolist():
        if level not in listed:
            raise unknown_name(f"level, which the table has but not {where}:", level, listed)
    if len(set(listed)) < len(listed):
        raise InputError(f"{where} lists a level twice")
    return replace(column, levels=tuple(listed), ordered=kind != "categorical")


def _as_level(column: Column, level: Any) -> Hashable:
    try:
        return column.levels[find_level("level", column.levels, level)]
    except InputError:
        return level


def _columns_it_can_miss(decision: Decision, encoding: Encoding, base: Any) -> set[Hashable]:
    """Applicants may lack a value that no training row lacks, if the model copes with that."""
    rows = encoding.frame(np.where(np.eye(len(base), dtype=bool), np.nan, base))
    names = [column.name for column in encoding.columns]
    if not _fault(decision, rows):
        return set(names)
    if len(decision.core) == 1:
        return set()
    return {name for place, name in enumerate(names) if not _fault(decision, rows.iloc[[place]])}


def _fault(decision: Decision, rows: pd.DataFrame) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            decision.accepts(rows)
    except (ValueError, TypeError) as error:
        return str(error).partition("\n")[0] or type(error).__name__
    return ""
