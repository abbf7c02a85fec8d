"""A file's text, in whichever encoding it was saved."""

from pathlib import Path

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import check_limit

MAX_FILE_BYTES = 2_000_000_000


def read_bytes(path: Path) -> bytes:
    try:
        check_limit(f"the size of {path} in bytes", path.stat().st_size, MAX_FILE_BYTES)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(read_bytes(path)).best()
    if match is None:
        raise InputError(f"{path} is not a text file")
    return str(match)
