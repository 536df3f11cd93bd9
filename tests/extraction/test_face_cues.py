import itertools

import cv2
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.sensors import measure_facing, rows_of
from floorjax.extraction.catalogue import build
from floorjax.extraction.cues import people
from floorjax.extraction.cues.crops import square_crop
from floorjax.extraction.cues.tracking import Tracker
from floorjax.extraction.decoding import Media, whole_file
from floorjax.extraction.frames import Frame
from floorjax.extraction.settings import ExtractOptions
from floorjax.extraction.windows import Bin
from floorjax.features import cues
from tests.helpers import floorjax, refusal

ROOM = cv2.resize(np.random.default_rng(0).integers(256, size=(40, 120), dtype=np.uint8), (1920, 360))


@pytest.fixture(scope="module")
def extractor(models):
    return build("face_cues", ExtractOptions())


def found(*lefts, score=0.9):
    return np.array([[left, 100, left + 40, 150, score] for left in lefts]).reshape(-1, 5)


def in_view(tracker):
    return {track.id: track.box[0] for track in tracker.tracks if not track.unseen_rows}


def test_faces_keep_their_ids_when_the_head_turns_by_their_spacing():
    tracker = Tracker().after(ROOM[:, :640], found(200, 300), slots=4)
    assert in_view(tracker.after(ROOM[:, 100:740], found(200, 100), slots=4)) == {1: 100, 2: 200}


def test_a_face_that_leaves_the_image_and_comes_back_keeps_its_id():
    tracker = Tracker().after(ROOM[:, :640], found(30), slots=4)
    for pan, faces in ((90, ()), (180, ()), (90, ()), (0, (32,))):
        tracker = tracker.after(ROOM[:, pan : pan + 640], found(*faces), slots=4)
    assert in_view(tracker) == {1: 32}


def test_only_a_clear_face_starts_a_track_and_only_an_absent_one_loses_its_slot():
    tracker = Tracker().after(ROOM[:, :640], np.r_[found(0, 200), found(400, score=0.55)], slots=2)
    assert in_view(tracker.after(ROOM[:, :640], found(0, 200, 400), slots=2)) == {1: 0, 2: 200}
    assert in_view(tracker.after(ROOM[:, :640], np.r_[found(200, score=0.55), found(400)], slots=2)) == {2: 200, 3: 400}


def test_a_crop_is_centred_and_repeats_the_edge():
    ramp = np.tile(np.arange(100, dtype=np.uint8), (50, 1))[:, 10:]
    assert square_crop(ramp, np.array([30, 25]), 10, 10)[5].tolist() == list(range(35, 45))
    assert square_crop(ramp, np.array([2, 1]), 10, 10)[0].tolist() == [10] * 4 + list(range(11, 17))


def test_small_shaken_blurred_faces_are_tracked_and_the_speaker_is_found(three_people, extractor):
    path, scene = three_people
    rows = rows_of(extractor, Media(whole_file(path)).bins())[: len(scene.speaking)]
    left_to_right = sorted(rows[0]["people"], key=lambda who: rows[0]["people"][who].box[0])
    assert len(left_to_right) == 3 and all(row["people"].keys() == set(left_to_right) for row in rows)
    speaking = np.array([[row["people"][who].speaking for who in left_to_right] for row in rows])
    voiced = scene.speaking.any(axis=1)  # so that voice activity cannot help
    assert roc_auc_score(scene.speaking[voiced].ravel(), speaking[voiced].ravel()) > 0.88


def test_facing_and_pose_follow_the_photos_labels(shared_data, models):
    figures = measure_facing(shared_data / "faces/pointing04", scale=0.4, every=7)
    assert figures["auc"] > 0.93 and figures["missed"] < 0.02
    assert figures["yaw_error_degrees"] < 10 and figures["pitch_error_degrees"] < 13


def test_given_boxes_replace_the_detector_and_come_back_in_the_files_pixels(grid, extractor):
    image = np.pad(grid[0].images[0], ((0, 0), (30, 152), (0, 0)))  # a photo strip, then 16:9
    frame = Frame.from_rgb(image, has_strip=True)
    (detected,) = rows_of(extractor, [Bin(frame=frame)])[0]["people"].values()
    box = np.subtract(detected.box, [30, 0, 30, 0])
    (row,) = rows_of(extractor, [Bin(frame=frame, faces={"ana": box, "outside": (600, 0, 700, 90)})])
    assert row["people"] == {"ana": detected} and detected.facing > 0.5
    np.testing.assert_allclose(row["tracks"]["ana"][4:6], (box[:2] + box[2:]) / 2 / (512, 288), rtol=1e-6)
    (empty,) = rows_of(extractor, [Bin(frame=frame, faces={})])
    assert not empty["tracks"] and not empty["vision"].any()


def test_pooled_cues_cannot_tell_whether_the_speaker_is_the_one_who_faces():
    faces = np.random.default_rng(0).random((3, len(cues.FACE_FEATURES)))
    for order in itertools.permutations(range(3)):
        mixed = np.c_[faces[list(order), :1], faces[:, 1:]]
        np.testing.assert_allclose(cues.pooled(list(mixed)), cues.pooled(list(faces)), rtol=1e-6)


def test_the_cues_pass_the_leak_check_on_real_media_and_a_planted_leak_fails_it(three_people, capsys, monkeypatch):
    floorjax("extract", "--leak_check", backbone="cues", media=three_people[0])
    assert "no look-ahead found in speech, audio, tracks, vision" in capsys.readouterr().out
    causal = people.FaceCues.advance

    def smoothed_over_the_batch(self, windows, memory):
        rows, memory = causal(self, windows, memory)
        return [row | {"tracks": rows[-1]["tracks"]} for row in rows], memory

    monkeypatch.setattr(people.FaceCues, "advance", smoothed_over_the_batch)
    assert "tracks looks ahead" in refusal("extract", "--leak_check", backbone="cues", media=three_people[0])
