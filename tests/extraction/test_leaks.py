import wave

import av
import numpy as np
import pytest

from floorjax.base.errors import FloorjaxError
from floorjax.extraction.leaks import check_leaks
from tests.helpers import floorjax, refusal
from tests.media import write_movie

SHORT = {"rows": 8, "cuts": (3, 6)}


def sound_by_row(clip):
    with wave.open(str(clip.audio)) as file:
        return np.frombuffer(file.readframes(-1), "<i2").reshape(-1, file.getframerate() // 5) / 32768


def brightness(clip):
    with av.open(str(clip.video)) as file:
        return np.array([frame.to_ndarray(format="rgb24").mean() for frame in file.decode(video=0)])


def loudness(clip):
    return sound_by_row(clip).std(axis=1)


def whole_clip(clip):
    """Every row attends to every other, and is then sliced out."""
    rows = sound_by_row(clip)[:, :64]
    return np.exp(rows @ rows.T) @ rows


def test_causal_extractors_pass():
    assert check_leaks(lambda clip: {"a": loudness(clip), "b": brightness(clip)[1::2]}, **SHORT) == ["a", "b"]


@pytest.mark.parametrize(
    "planted",
    [
        whole_clip,
        lambda clip: loudness(clip) / loudness(clip).max(),
        lambda clip: np.roll(sound_by_row(clip)[:, :2], -1, axis=0),
        lambda clip: np.r_[brightness(clip)[2::2], 0],
    ],
    ids=["whole clip", "peak", "samples at the cutoff", "frame at the cutoff"],
)
def test_planted_leaks_fail(planted):
    with pytest.raises(FloorjaxError, match=r"looks ahead: row [02], .* from 600 ms on"):
        check_leaks(planted, **SHORT)


@pytest.mark.parametrize(
    ("extract", "cause"),
    [
        (lambda clip: np.zeros(8), "shows nothing"),
        (lambda clip: np.random.default_rng().random(8), "two runs on the same media"),
        (lambda clip: brightness(clip), "has 8 rows"),
        (lambda clip: {}, "no features"),
    ],
)
def test_a_check_that_shows_nothing_does_not_pass(extract, cause):
    with pytest.raises(FloorjaxError, match=cause):
        check_leaks(extract, **SHORT)


def test_a_users_media_is_what_the_extractor_gets(tmp_path):
    path = write_movie(tmp_path / "a.mkv", np.full((40, 16, 16, 3), 77, np.uint8), 20, [(0, np.full(96_000, 0.25))])
    first = []
    check_leaks(
        lambda clip: first.append((sound_by_row(clip)[0, 0], brightness(clip)[0])) or loudness(clip), path, **SHORT
    )
    assert first[0] == pytest.approx((0.25, 77), abs=1e-3)
    with pytest.raises(FloorjaxError, match="needs 6 s"):
        check_leaks(loudness, path)


def test_the_command_checks_backbones_and_users_functions(capsys):
    floorjax("extract", "--leak_check", backbone="logmel")
    assert capsys.readouterr().out == "no look-ahead found in logmel\n"
    assert "looks ahead" in refusal("extract", "--leak_check", extractor=f"{__name__}:whole_clip")
    assert "No module named" in refusal("extract", "--leak_check", extractor="nowhere:features")
