"""A published claim as a comparison that the rows can settle."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.experiments.study import with_defaults

MEASURES = ("m1", "m2", "l1", "l2", "seconds")
RELATIONS = ("lower", "higher", "at least")
_TIE = 0.005  # validities are published to two decimals; costs and times tie within this share

Variant = tuple[str, str, Any]  # a method, and the setting and value of its sweep


class Claim(NamedTuple):
    """The mean ``measure`` ``of`` one method stands in ``relation`` to that of ``than``, or to a number."""

    text: str
    measure: str
    of: Variant
    relation: str
    than: Variant | float

    @classmethod
    def read(cls, table: Any) -> "Claim":
        fields = with_defaults(
            table, {"text": "", "measure": "", "of": [], "is": "", "than": None}, "a claim"
        )
        for name, choices in (("measure", MEASURES), ("is", RELATIONS)):
            if fields[name] not in choices:
                raise unknown_name(f"value of {name!r} in a claim:", fields[name], choices)
        than = fields["than"]
        other = (
            float(than)
            if isinstance(than, int | float)
            else _variant(than if isinstance(than, list) else [than])
        )
        return cls(fields["text"], fields["measure"], _variant(fields["of"]), fields["is"], other)

    def check(self, variants: Sequence[Variant]) -> None:
        for side in (self.of, self.than):
            if isinstance(side, tuple) and side not in variants:
                named = " ".join(map(str, side)).strip()
                raise InputError(f"the claim {self.text!r} names {named!r}, which the study does not run")

    def means(self, rows: pd.DataFrame) -> tuple[float, float]:
        """Both sides, over the applicants for whom both have the measure."""
        sides = {"of": self._values(rows, self.of)}
        sides["than"] = self._values(rows, self.than) if isinstance(self.than, tuple) else self.than
        left, right = pd.DataFrame(sides).dropna().mean()
        return left, right

    def holds(self, left: float, right: float) -> bool:
        tie = _TIE if self.measure in ("m1", "m2") else _TIE * abs(right)
        lead = left - right
        return bool({"lower": lead < -tie, "higher": lead > tie, "at least": lead >= -tie}[self.relation])

    def _values(self, rows: pd.DataFrame, variant: Variant) -> pd.Series:
        method, setting, value = variant
        chosen = rows[(rows["method"] == method) & (rows["setting"] == setting) & (rows["value"] == value)]
        return chosen.groupby(["seed", "point"])[self.measure].mean()


def _variant(names: list[Any]) -> Variant:
    if len(names) not in (1, 3):
        raise InputError(f"a claim names a method, or [method, setting, value], not {names!r}")
    method, setting, value = [*names, "", ""][:3]
    return method, setting, value
