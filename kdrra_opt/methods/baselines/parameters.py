"""A baseline's own settings."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kdrra_opt.core.errors import unknown_name
from kdrra_opt.core.settings import Settings
from kdrra_opt.core.validation import as_count, as_number, as_probability


class Parameters:
    """``settings.parameters`` over the defaults. A number may come as text, as from a command line."""

    def __init__(self, settings: Settings, defaults: Mapping[str, Any]) -> None:
        self._method = settings.baseline
        for name in settings.parameters:
            if name not in defaults:
                raise unknown_name(f"parameter of {self._method}:", name, defaults)
        self._values = {**defaults, **settings.parameters}

    def number(self, name: str, **limits: float) -> float:
        value, field = self._field(name, float)
        return as_number(value, field, **limits)

    def count(self, name: str, least: int = 1) -> int:
        return as_count(*self._field(name, int), least=least)

    def probability(self, name: str) -> float:
        return as_probability(*self._field(name, float))

    def choice(self, name: str, *choices: str) -> str:
        if self._values[name] not in choices:
            raise unknown_name(f"{name} of {self._method}:", self._values[name], choices)
        return self._values[name]

    def _field(self, name: str, kind: type) -> tuple[Any, str]:
        value = self._values[name]
        if isinstance(value, str):
            with suppress(ValueError):
                value = kind(value)
        return value, f"parameter {name} of {self._method}"
