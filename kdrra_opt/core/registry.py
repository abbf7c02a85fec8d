"""Things chosen by name, imported only when chosen."""

from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Generic, TypeVar

from kdrra_opt.core.errors import InputError, unknown_name

T = TypeVar("T")


class Registry(Generic[T]):
    """Maps names to objects, or to ``"module:attribute"`` strings that stand for them."""

    def __init__(self, kind: str, entries: dict[str, T | str]) -> None:
        self.kind = kind
        self._entries = entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __getitem__(self, name: str) -> T:
        if name not in self._entries:
            raise unknown_name(self.kind, name, self._entries)
        entry = self._entries[name]
        return resolve_name(entry) if isinstance(entry, str) else entry

    def add(self, name: str, entry: T) -> None:
        if name in self._entries:
            raise InputError(f"a {self.kind} named {name!r} exists already: choose another name")
        self._entries[name] = entry
