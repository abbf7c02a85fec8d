"""Errors that a user can act on. Infeasibility and time limits are statuses, not errors."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CHOICES_LISTED = 20


class KdrraError(Exception):
    """Base of the errors that the command line prints as one message."""


class InputError(KdrraError, ValueError):
    """A file, option or argument is wrong, or past a stated limit."""


class UnsupportedModelError(KdrraError):
    """The chosen solver or algorithm cannot take the model."""


def unknown_name(kind: str, name: object, choices: Iterable[object]) -> InputError:
    """The error for a name outside ``choices``, with the nearest match."""
    known = [str(choice) for choice in choices]
    message = f"unknown {kind} {name!r}."
    if nearest := get_close_matches(str(name), known, n=1):
        message += f" Did you mean {nearest[0]!r}?"
    listed = ", ".join(known[:_MOST_CHOICES_LISTED])
    more = ", ..." if len(known) > _MOST_CHOICES_LISTED else ""
    return InputError(f"{message} Choose from: {listed}{more}")
