import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorjax.base.errors import FloorjaxError
from floorjax.corpora.egospeak import EgoSpeak, read_egospeak
from floorjax.protocol.settings import Protocol
from floorjax.protocol.targets import dense_targets
from tests.corpora.strategies import mutated
from tests.layouts import save_json

INFO = {
    "Mine": {"fps": 5, "num_classes": 3, "train_session_set": ["a"], "test_session_set": ["b"]},
    "THUMOS": {"fps": 4, "num_classes": 22, "train_session_set": ["video_1"], "test_session_set": []},
}


def layout(root, info=INFO):
    (root / "Mine/target_perframe").mkdir(parents=True)
    for name in "ab":
        np.save(root / f"Mine/target_perframe/{name}.npy", np.eye(3))
    return save_json(root / "data_info.json", info)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1), st.sampled_from(["f4", "f8", "i8", "u1", "?"]))
def test_bare_targets_come_back_as_the_dense_targets(tmp_path_factory, rows, dtype):
    folder = tmp_path_factory.mktemp("targets")
    targets = np.array([(not (wearer or others), wearer, others) for wearer, others in rows])
    np.save(folder / "Session_1.npy", targets.astype(dtype))
    corpus = read_egospeak(folder)
    np.testing.assert_array_equal(dense_targets(corpus.recordings[0].views[0], Protocol()), targets)
    assert "resume and handover are not told apart" in corpus.caveats[0]


def test_rows_with_no_class_are_unknown_and_odd_rows_are_counted(tmp_path):
    np.save(tmp_path / "a.npy", [[1, 0, 0], [0, 0, 0], [0, 1, 1], [-100] * 3, [1, 1, 0]])
    corpus = read_egospeak(tmp_path)
    assert corpus.recordings[0].spans == ((0, 200), (400, 600), (800, 1000))
    assert [line.rpartition(": ")[2] for line in corpus.notes] == ["1 (a)", "1 (a)", "2 (a)"]


@pytest.mark.parametrize("source", [".", "data_info.json", "Mine", "Mine/target_perframe"])
def test_data_info_is_found_from_anywhere_in_the_layout(tmp_path, source):
    layout(tmp_path)
    assert read_egospeak(tmp_path / source).own_split == {"a": "train", "b": "test"}


@pytest.mark.parametrize("train", [[], ["a"]])
def test_an_entry_for_inference_is_no_split(tmp_path, train):
    layout(tmp_path, {"Mine_inference": {"train_session_set": train, "test_session_set": ["a", "b"]}, **INFO})
    assert read_egospeak(tmp_path).own_split == {"a": "train", "b": "test"}


def test_data_sets_that_disagree_must_be_chosen_between(tmp_path):
    layout(tmp_path, {**INFO, "Shuffled": {"train_session_set": ["b"], "test_session_set": ["a"]}})
    with pytest.raises(FloorjaxError, match=r"Mine, Shuffled split .* --dataset"):
        read_egospeak(tmp_path)
    assert read_egospeak(tmp_path, EgoSpeak(dataset="Shuffled")).own_split == {"a": "test", "b": "train"}


@pytest.mark.parametrize(
    ("change", "message"), [({"fps": 4}, "Mine: fps"), ({"test_session_set": ["a"]}, "a in both its train and")]
)
def test_bad_data_info(tmp_path, change, message):
    with pytest.raises(FloorjaxError, match=message):
        read_egospeak(layout(tmp_path, {"Mine": INFO["Mine"] | change}))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((3, 9)), r"shape \(3, 9\)"),
        (np.zeros((0, 3)), "has 0 rows"),
        ([[1, 0, 0], [0.5, 0.5, 0]], "row 1 holds 0.5"),
        ([[np.nan, 0, 0]], "row 0 holds nan"),
        (np.array([[{}] * 3]), "pickles are never loaded"),
    ],
)
def test_bad_targets(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(FloorjaxError, match=f"a.npy: .*{message}"):
        read_egospeak(tmp_path)


@given(mutated(INFO))
def test_any_damage_to_data_info_is_read_or_refused(tmp_path_factory, info):
    try:
        assert read_egospeak(layout(tmp_path_factory.mktemp("egospeak"), info)).own_split.get("b") != "train"
    except FloorjaxError as error:
        assert "data_info.json" in str(error)
