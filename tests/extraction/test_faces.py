import dataclasses

import numpy as np
import pytest

from floorjax.base.errors import FloorjaxError
from floorjax.extraction.faces import annotated_faces, listed_faces, tracked_people
from floorjax.extraction.frames import Frame
from tests import media


def frame_at(time_ms):
    frame = Frame.from_rgb(np.zeros((media.CAMERA[1], media.STRIP + media.CAMERA[0], 3), np.uint8), has_strip=True)
    frame.time_ms = time_ms
    return frame


def test_a_corpus_and_a_file_give_the_boxes_of_the_frame(tmp_path):
    dinner = media.dinner("a")
    for find in (annotated_faces(dinner), listed_faces(media.write_faces(tmp_path / "faces.jsonl", dinner))):
        found = [{who: list(box) for who, box in find(frame_at(time), time + 50).items()} for time in (550, 749.6)]
        assert found == [{"3": [22, 50, 62, 90]}, {"3": [30, 50, 70, 90], "4": [230, 30, 270, 70]}]
        assert find(frame_at(999), 1000)["3"][0] == 38, "a box from the cutoff on is the future"
        assert not find(frame_at(2750), 2800)


def test_an_empty_file_does_not_pass_for_an_empty_room(tmp_path):
    (tmp_path / "faces.jsonl").touch()
    with pytest.raises(FloorjaxError, match="is empty"):
        listed_faces(tmp_path / "faces.jsonl")


def test_the_wearer_is_never_tracked():
    assert tracked_people(dataclasses.replace(media.dinner("a"), wearers=("3",))) == ("4",)


@pytest.mark.parametrize("size", [None, media.CAMERA], ids=["unknown", "that of a downscaled clip"])
def test_boxes_must_fit_the_size_of_the_image(size):
    with pytest.raises(FloorjaxError, match="outside its video of 320 x 180"):
        annotated_faces(dataclasses.replace(media.dinner("a"), image_size=size))(frame_at(150), 200)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("time_ms,person", "not one JSON value"),
        ('{"time_ms": 0, "faces": {}}', "must rise"),
        ('{"time_ms": 50, "faces": {"a": [1, 2, 3]}}', "faces.a"),
        ('{"time_ms": 50, "faces": {"a": [100, 100, 40, 40]}}', "x1 < x2"),
        ('{"time_ms": 50, "faces": {"a": [0.1, 0.2, 0.3, 0.6]}}', "must be in pixels"),
        ('{"time_ms": 0.05, "faces": {}}', "milliseconds .* not seconds"),
        ('{"time_ms": 1.8e12, "faces": {}}', "milliseconds from the video's start"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "faces.jsonl").write_text(f'\ufeff{{"time_ms": 0, "faces": {{}}}}\r\n\r\n{line}\r\n', "utf-8")
    with pytest.raises(FloorjaxError, match=f"faces.jsonl, line 3: .*{cause}"):
        listed_faces(tmp_path / "faces.jsonl")(frame_at(150), 200)
