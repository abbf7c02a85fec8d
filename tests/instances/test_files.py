import json
from pathlib import Path

import numpy as np
import pytest

from kdrra_opt import InputError, Settings, find_recourse, read_instance, write_instance
from kdrra_opt.core.files import replacing

FORMAT_1 = Path(__file__).with_name("format-1.json")


def test_every_field_of_format_1_is_read_and_written_back(tmp_path):
    write_instance(read_instance(FORMAT_1), tmp_path / "copy.json")
    assert json.loads((tmp_path / "copy.json").read_text()) == json.loads(FORMAT_1.read_text())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_advice(tmp_path, encoding):
    (tmp_path / "saved.json").write_text(FORMAT_1.read_text(), encoding=encoding, newline="\r\n")
    (result,) = find_recourse(read_instance(tmp_path / "saved.json"), Settings("miqcp"))
    np.testing.assert_allclose(result.x, [3, 0.5])


def test_counts_may_have_a_decimal_point(tmp_path):
    content = json.loads(FORMAT_1.read_text(), parse_int=float)
    (tmp_path / "floats.json").write_text(json.dumps(content))
    assert read_instance(tmp_path / "floats.json").actions.integer == [0]


def test_a_repeated_field_is_refused(tmp_path):
    (tmp_path / "twice.json").write_text(FORMAT_1.read_text().replace("{", '{"delta": 0.5, ', 1))
    with pytest.raises(InputError, match="'delta' is given twice"):
        read_instance(tmp_path / "twice.json")


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path):
    def write():
        with replacing(tmp_path / "out.json") as scratch:
            scratch.write_text("half")
            raise OSError(28, "No space left on device")

    (tmp_path / "out.json").write_text("kept")
    with pytest.raises(InputError, match="No space left"):
        write()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
