import dataclasses
import json
import shutil

import numpy as np
import pytest

from floorjax import prepare
from floorjax.base.errors import FloorjaxError
from floorjax.configs import ami_gaze
from floorjax.corpora.easycom import EasyCom, read_easycom
from floorjax.features import oracle
from floorjax.store.streams import stream_names
from floorjax.studies.folds import study_folds
from floorjax.timeline.recording import Gaze
from tests.helpers import meeting
from tests.layouts import as_easycom, save_json, write_easycom

SESSION = as_easycom(meeting("Session_4", seconds=15).views[0])
FILE = "Main/Tracked_Poses/Session_4/00-00-000.json"


def guests_gaze(recording):
    return oracle.person_activity(recording.views[0], 3).values[..., 1:]


def edit(root, change):
    save_json(root / FILE, change(json.loads((root / FILE).read_text())))


@pytest.fixture
def root(tmp_path):
    return write_easycom(tmp_path / "EasyCom", SESSION, poses=True)


def test_poses_give_the_gaze_that_turned_the_heads(tmp_path):
    looks = [("3", 0, 61_000, "2"), ("3", 61_000, 61_100, "5"), ("4", 200, 900, "3"), ("2", 0, 30_000, "5")]
    session = dataclasses.replace(SESSION, duration_ms=62_000, spans=((0, 62_000),), gaze=tuple(map(Gaze._make, looks)))
    corpus = read_easycom(write_easycom(tmp_path, session, poses=True))
    gaze = guests_gaze(corpus.recordings[0])
    np.testing.assert_array_equal(gaze[..., :2], guests_gaze(session)[..., :2])
    assert gaze[305].tolist() == [[0, 0.5, 0.5], [0, 0, 1], [0, 0, 1]]
    np.testing.assert_allclose(oracle.pooled_gaze(corpus.recordings[0].views[0]).values, gaze.mean(axis=1), rtol=1e-6)
    assert "agree with the face boxes" in corpus.notes[-1] and "the wearer 33% of the time" in corpus.notes[-1]


def _swapped(positions, quaternions):
    return positions[[0, 2, 1, 3]], quaternions[[0, 2, 1, 3]]


def _one_guest_backwards(positions, quaternions):
    x, y, z, w = quaternions[1]
    return positions, np.array([quaternions[0], (-z, w, x, -y), *quaternions[2:]])


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda p, q: (p, q * (-1, -1, -1, 1)), "disagree with the face boxes"),
        (lambda p, q: (p * (-1, 1, 1), q), "disagree with the face boxes"),
        (lambda p, q: (p * (1, 1, -1), q), "disagree with the face boxes"),
        (lambda p, q: (p[:, [0, 2, 1]], q), "disagree with the face boxes"),
        (lambda p, q: (p, np.roll(q, 1, axis=1)), "disagree with the face boxes"),
        (_swapped, "disagree with the face boxes"),
        (_one_guest_backwards, "participant 3 mostly has their back"),
        (lambda p, q: (p, 0 * q), "cannot be checked"),
    ],
)
def test_another_convention_gives_no_gaze(tmp_path, spoil, reason):
    corpus = read_easycom(write_easycom(tmp_path, SESSION, poses=spoil))
    assert not corpus.recordings[0].gaze and reason in corpus.notes[-1]


def test_inverse_quaternions_are_caught_when_the_wearer_never_turns(tmp_path):
    still = dataclasses.replace(
        SESSION, gaze=tuple(Gaze(who, 0, 15_000, whom) for who, whom in ("24", "32", "42", "52"))
    )
    assert read_easycom(write_easycom(tmp_path, still, poses=True)).recordings[0].gaze
    corpus = read_easycom(write_easycom(tmp_path, still, poses=lambda p, q: (p, q * (-1, -1, -1, 1))))
    assert not corpus.recordings[0].gaze and "turns too little" in corpus.notes[-1]


def test_no_row_reads_a_later_pose_and_lost_tracking_is_unknown(root):
    def lose(frames):
        for frame in frames[200:]:
            frame["Participants"][1] |= {"isUpSideDown": True, "Position_X": 9.0}
        return [frame | {"Frame_Number": frame["Frame_Number"] - 1} for frame in frames]

    before = guests_gaze(read_easycom(root).recordings[0])
    edit(root, lose)
    after = guests_gaze(read_easycom(root).recordings[0])
    assert before[50:, 0].any() and not after[50:, 0].any()
    np.testing.assert_array_equal(after[:50], before[:50])
    np.testing.assert_array_equal(after[:, 1:], before[:, 1:])


def test_pooled_gaze_holds_only_those_in_view(root):
    recording = read_easycom(root).recordings[0]
    one_seen = dataclasses.replace(recording, faces=recording.faces[recording.faces["person"] == 2])
    np.testing.assert_array_equal(oracle.pooled_gaze(one_seen.views[0]).values, guests_gaze(recording)[:, 1])


def test_poses_that_cannot_be_read_or_checked_do_not_stop_the_import(root):
    assert not read_easycom(root, EasyCom(poses=False)).recordings[0].gaze
    shutil.rmtree(root / "Main/Face_Bounding_Boxes")
    assert "cannot be checked without face boxes" in read_easycom(root).notes[-1]
    (root / FILE).unlink()
    assert "000.json: no such file" in read_easycom(root).notes[-1]


def test_a_dataset_without_gaze_stays_as_it_is_and_the_study_says_why(root, tmp_path):
    with_gaze = prepare("easycom", tmp_path / "new", root)
    assert with_gaze.entries["Session_4"].has_gaze and "pooled_gaze" in stream_names(with_gaze)
    before = prepare("easycom", tmp_path / "old", root, poses=False)
    again = prepare("easycom", tmp_path / "old", root)
    assert again.fingerprint == before.fingerprint and "pooled_gaze" not in stream_names(again)
    with pytest.raises(FloorjaxError, match=r"needs gaze or head poses.*--poses is off"):
        study_folds(ami_gaze.get_config("easycom"), again)
