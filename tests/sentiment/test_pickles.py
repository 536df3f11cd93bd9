import collections
import os
import pickle

import numpy as np
import pytest

from floorjax.base.errors import FloorjaxError
from floorjax.sentiment.pickles import load_pickle

CUBE = np.arange(24.0).reshape(2, 3, 4)
ARRAYS = {
    "plain": CUBE,
    "fortran": np.asfortranarray(CUBE),
    "permuted": CUBE.transpose(1, 2, 0),
    "strided": CUBE[:, ::2],
    "big-endian": CUBE.astype(">f4"),
    "half": CUBE.astype(np.float16),
    "flags": CUBE > 3,
    "empty": np.zeros((0, 3), np.int64),
    "text": np.array(["a$_$1", "é"]),
    "bytes": np.array([b"a", b"bc"]),
    "objects": np.array(["a", "bc"], object),
    "scalars": [np.float32(1.5), np.int64(2)],
    "text scalars": [np.str_("a"), np.str_("")],
    "rows": list(CUBE),
}


class Calls:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_arrays_and_containers_load_as_pickle_itself_loads_them(saved, protocol):
    document = collections.OrderedDict(arrays=collections.defaultdict(list, ARRAYS), other=[(1, None), {2}])
    loaded = load_pickle(saved(document, protocol=protocol))
    assert loaded["other"] == document["other"]
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(np.asarray(loaded["arrays"][name]), array, name)


def test_a_file_from_numpy_1_loads(tmp_path):
    (tmp_path / "old.pkl").write_bytes(pickle.dumps(CUBE, 2).replace(b"numpy._core", b"numpy.core"))
    np.testing.assert_array_equal(np.asarray(load_pickle(tmp_path / "old.pkl")), CUBE)


@pytest.mark.parametrize("hidden", [lambda x: x, lambda x: {"train": {"id": np.array([x], object)}}])
def test_a_pickle_that_would_run_code_is_refused(saved, tmp_path, hidden):
    path = saved(hidden(Calls(os.mkdir, (str(tmp_path / "ran"),))))
    with pytest.raises(FloorjaxError, match=r"clips\.pkl: refused.*mkdir"):
        load_pickle(path)
    assert not (tmp_path / "ran").exists()
    pickle.loads(path.read_bytes())
    assert (tmp_path / "ran").exists()


def test_the_rest_of_numpy_is_not_admitted(saved):
    with pytest.raises(FloorjaxError, match=r"refused.*numpy\.load"):
        load_pickle(saved(Calls(np.load, ("other.npy",))))


def test_only_plain_element_types_are_decoded(saved):
    with pytest.raises(ValueError, match="plain numbers or text"):
        np.asarray(load_pickle(saved(np.zeros(2, [("a", object)]))))


@pytest.mark.parametrize("content", [b"", b"id,label\n", pickle.dumps(CUBE)[:-40]])
def test_a_damaged_file_is_named(tmp_path, content):
    (tmp_path / "cut.pkl").write_bytes(content)
    with pytest.raises(FloorjaxError, match=r"cut\.pkl: "):
        load_pickle(tmp_path / "cut.pkl")
