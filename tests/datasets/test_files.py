import hashlib
import io
from zipfile import ZipFile

import pooch
import pytest

from kdrra_opt import InputError
from kdrra_opt.datasets import files, load_dataset

NAME, CONTENT = "student/student-por.csv", b"a;b\n1;2\n"


def zipped(name, content):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture(autouse=True)
def replies(monkeypatch, tmp_path):
    """What a mock publisher will answer, one entry a request. No test opens a socket."""
    queue = []

    def download(url, output, registry):
        if isinstance(reply := queue.pop(0), Exception):
            raise reply
        output.write(reply)

    monkeypatch.setattr(pooch, "HTTPDownloader", lambda **options: download)
    monkeypatch.setattr(pooch, "os_cache", lambda project: tmp_path / "cache")
    monkeypatch.delenv("KDRRA_DATA", raising=False)
    source = files.SOURCES[NAME]._replace(sha256=hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setitem(files.SOURCES, NAME, source)
    return queue


def test_a_nested_zip_is_unpacked_checked_and_fetched_once(replies):
    replies.append(zipped("student.zip", zipped("student-por.csv", CONTENT)))
    assert files.locate(NAME).read_bytes() == CONTENT
    assert files.locate(NAME).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (zipped("student.zip", zipped("student-por.csv", b"other")), "checksum"),
        (zipped("other.zip", b""), "could not download"),
        (b"<html>", "could not download"),
        (ConnectionError(), "could not download"),
    ],
    ids=["changed", "moved", "not a zip", "offline"],
)
def test_a_failed_download_leaves_nothing_and_gives_the_remedy(replies, tmp_path, reply, cause):
    replies.append(reply)
    with pytest.raises(InputError, match=f"{cause}.*FOLDER/{NAME} and set KDRRA_DATA"):
        files.locate(NAME)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_file_without_a_known_licence_is_not_fetched():
    with pytest.raises(InputError, match="licence is unconfirmed"):
        load_dataset("sba")


def test_the_named_folder_is_the_only_place_looked_in(monkeypatch, tmp_path):
    monkeypatch.setenv("KDRRA_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"student-por\.csv is missing"):
        load_dataset("student")
    (tmp_path / "student").mkdir()
    (tmp_path / NAME).write_bytes(CONTENT)
    with pytest.raises(InputError, match=r"the published file has \(649, 33\)"):
        load_dataset("student")
