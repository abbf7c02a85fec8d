"""A file's text, in whichever encoding it was saved."""

from pathlib import Path

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.validation import check_limit

MAX_FILE_BYTES = 2_000_000_000
# A table has too few accented words to tell one Latin code page from another, so only one competes.
_ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "cp1251",
    "cp1253",
    "cp1255",
    "cp1256",
    "cp932",
    "cp949",
    "gb18030",
)


def read_bytes(path: Path) -> bytes:
    try:
        check_limit(f"the size of {path} in bytes", path.stat().st_size, MAX_FILE_BYTES)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: Path, encoding: str | None = None) -> str:
    import chardet

    content = read_bytes(path)
    encoding = (
        encoding
        or chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    )
    if encoding is None:
        raise InputError(f"{path} is not a text file")
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
