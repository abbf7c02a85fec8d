"""Find a data file: in the folder that KDRRA_DATA names, else by a checked download into the cache."""

import io
import os
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from kdrra_opt.core.errors import InputError

_UCI = "https://archive.ics.uci.edu"


class Source(NamedTuple):
    """Where a file is published. Without ``sha256`` it is never downloaded; ``members`` lead into zips."""

    url: str
    sha256: str | None = None
    members: tuple[str, ...] = ()


SOURCES = {
    "german/german.data": Source(
        f"{_UCI}/ml/machine-learning-databases/statlog/german/german.data",
        "b21f3d81db8071257d5ff1deaeba1fd4303b62712e6fcc9715c7a86202cb5871",
    ),
    "german/SouthGermanCredit.asc": Source(
        f"{_UCI}/static/public/522/south+german+credit.zip",
        "5f363343f356ca38a0236baab849e472846399b2176ccc5bd686483dd8a7562f",
        ("SouthGermanCredit.asc",),
    ),
    "student/student-por.csv": Source(
        f"{_UCI}/static/public/320/student+performance.zip",
        "a7594a11d7771c0efe1a740824e0e833da9c4cad07c39a9766a874575563fb3f",
        ("student.zip", "student-por.csv"),
    ),
    "adult/adult.data": Source(
        f"{_UCI}/ml/machine-learning-databases/adult/adult.data",
        "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
    ),
    "adult/adult.test": Source(
        f"{_UCI}/ml/machine-learning-databases/adult/adult.test",
        "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
    ),
    "sba/SBAcase.11.13.17.csv": Source("https://doi.org/10.1080/10691898.2018.1434342"),
    "diabetes/diabetes.csv": Source("https://www.openml.org/d/37"),
}


def locate(name: str) -> Path:
    """The path of the file ``name``, a key of ``SOURCES``. Nothing is downloaded while KDRRA_DATA is set."""
    source = SOURCES[name]
    get = f"Get {Path(name).name} from {source.url}"
    if folder := os.environ.get("KDRRA_DATA"):
        path = Path(folder, name).expanduser()
        if not path.is_file():
            raise InputError(f"KDRRA_DATA is set, but {path} is missing. {get} and save it there")
        return path
    remedy = f"{get}, save it as FOLDER/{name} and set KDRRA_DATA=FOLDER"
    if source.sha256 is None:
        raise InputError(f"{name} is not downloaded for you, because its licence is unconfirmed. {remedy}")
    import pooch

    pooch.get_logger().setLevel("WARNING")
    cached = pooch.os_cache("kdrra_opt") / name
    try:
        pooch.retrieve(
            source.url, source.sha256, cached.name, cached.parent, downloader=partial(_fetch, source)
        )
    except ValueError:
        raise InputError(f"the download of {name} does not match its checksum. {remedy}") from None
    except (OSError, BadZipFile, KeyError) as error:
        raise InputError(f"could not download {name} ({type(error).__name__}). {remedy}") from None
    return cached


def _fetch(source: Source, url: str, target: str, registry: Any) -> None:
    """Unpack before pooch compares checksums: publishers rebuild their zips, but the files inside stay."""
    import pooch

    buffer = io.BytesIO()
    pooch.HTTPDownloader(timeout=20)(url, buffer, registry)
    for member in source.members:
        buffer = io.BytesIO(ZipFile(buffer).read(member))
    Path(target).write_bytes(buffer.getvalue())
