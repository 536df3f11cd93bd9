import errno
import os

import numpy as np
import pytest

from floorjax.base.errors import FloorjaxError
from floorjax.base.locks import lock_output_dir
from floorjax.base.reading import read_array, read_stored, read_text
from floorjax.base.writing import atomic_file, csv_text, write_stored, write_user_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_is_the_same_in_each_encoding(tmp_path, encoding):
    text = "SPEAKER dîner 1 0.5 1.0 <NA> <NA> Zoë <NA> <NA>\n"
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a") == text


def test_a_pickled_array_is_refused_unread(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.save(tmp_path / "a.npy", np.array([Payload()]))
    with pytest.raises(FloorjaxError, match="pickles are never loaded"):
        read_array(tmp_path / "a.npy")
    assert not (tmp_path / "ran").exists()


def test_another_format_version_is_refused(tmp_path):
    write_stored(tmp_path / "a.json", 2, {"x": 1})
    with pytest.raises(FloorjaxError, match="has format 2"):
        read_stored(tmp_path / "a.json", 1)


def test_a_failed_write_leaves_the_old_content_and_no_litter(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError), atomic_file(tmp_path / "a") as scratch:
        scratch.write_text("half")
        raise OSError(errno.ENOSPC, "full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_users_file_is_replaced_only_on_request(tmp_path):
    for text, overwrite in (("a", False), ("a", False), ("b", True)):
        write_user_file(tmp_path / "f", text, overwrite)
    with pytest.raises(FloorjaxError, match="other content"):
        write_user_file(tmp_path / "f", "c", False)
    assert (tmp_path / "f").read_text() == "b"


def test_formulas_stay_text_in_csv():
    assert csv_text(["a", "b"], [["=1+1", -1.5]]) == "a,b\n'=1+1,-1.5\n"
    assert csv_text(["id"], [["-3g-5$_$13"], ["-A1"], ["-1$_$+2"]]) == "id\n-3g-5$_$13\n'-A1\n'-1$_$+2\n"


def test_a_folder_belongs_to_one_job_and_one_writer(tmp_path):
    with lock_output_dir(tmp_path / "run", {"rate": 1}), pytest.raises(FloorjaxError, match="another floorjax process"):
        lock_output_dir(tmp_path / "run", {"rate": 1}).__enter__()
    with pytest.raises(FloorjaxError, match="rate was 1, now 2"):
        lock_output_dir(tmp_path / "run", {"rate": 2}).__enter__()
    with pytest.raises(FloorjaxError, match="already holds other files"):
        lock_output_dir(tmp_path, {"rate": 1}).__enter__()
