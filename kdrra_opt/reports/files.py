"""Output folders and whole files."""

from pathlib import Path

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.files import replacing


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None


def write_file(path: str | Path, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
