"""Cues in a prepared dataset, from real media."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from floorjax.corpora.corpus import Corpus
from floorjax.extraction.cues.speech import SpeechCues
from floorjax.extraction.sound import mono
from floorjax.ingest import extract, pieces
from floorjax.ingest.prepare import prepare
from floorjax.input_pipeline.columns import stream_columns
from floorjax.runs.run import BUNDLED, Run
from floorjax.store.prepared import PreparedDataset
from floorjax.store.streams import open_stream
from tests import media
from tests.extraction.test_speech_cues import samples_of
from tests.helpers import conversation, floorjax, refusal

pytestmark = pytest.mark.usefixtures("models")


def stored(folder, name):
    data = PreparedDataset(folder)
    return [column.mapped() for column in stream_columns(data, open_stream(data, name))]


def streamed(capsys, **flags):
    capsys.readouterr()
    floorjax("stream", **flags)
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.fixture(scope="module")
def calls(shared_data, tmp_path_factory):
    """The first 12 s of a call, with both as wearers."""
    folder = tmp_path_factory.mktemp("calls")
    media.write_wav(folder / "SNG0480.wav", samples_of(shared_data / "calls/SNG0480.flac")[: 12 * 16_000], 16_000)
    (folder / "calls.uem").write_text("SNG0480 1 0 12")
    shutil.copyfile(shared_data / "calls/calls.rttm", folder / "calls.rttm")
    floorjax("prepare", corpus="rttm", source=folder, out=folder / "data")
    return folder


@pytest.fixture
def data(calls, tmp_path):
    return shutil.copytree(calls / "data", tmp_path / "data")


@pytest.mark.parametrize("known", [False, True])
def test_the_bundled_model_reads_extracted_cues_as_it_streams(calls, data, known, tmp_path, capsys):
    floorjax("extract", "--wearer_speech_known" if known else "--wearer_channel=A:1,B:2", data=data, backbone="cues")
    assert "speech (4 x 2): 0 of 120 rows are masked" in capsys.readouterr().out
    floorjax("evaluate", data=data, split="all", run="pretrained", out=tmp_path / "scores")
    summary = json.loads((tmp_path / "scores/summary.json").read_text())
    assert summary["oracle"] == known == any("own speech is known" in label for label in summary["labels"])

    wearer = {"wearer_speech": calls / "calls.rttm", "wearer": "B"} if known else {"wearer_channel": 2}
    lines = streamed(capsys, media=calls / "SNG0480.wav", **wearer)
    offline = Run(BUNDLED).forecasts(PreparedDataset(data), ["SNG0480"])["SNG0480.B"]
    np.testing.assert_allclose([line["dense"] for line in lines], offline.dense, atol=1e-5)
    assert lines[0]["labels"] == ["wearer_speech_known"] * known and "people" not in lines[0]


def test_a_killed_job_resumes_with_the_memory_that_it_had(data, monkeypatch):
    for module in (extract, pieces):
        monkeypatch.setattr(module, "PIECE_ROWS", 16)
    job = {"data": data, "backbone": "cues", "wearer_channel": "A:1,B:2", "streams": "audio"}
    floorjax("extract", **job, prefix="whole_")
    step = SpeechCues.step

    def dying(self, window, memory):
        if window.rows > 40:
            raise KeyboardInterrupt
        return step(self, window, memory)

    with monkeypatch.context() as patch:
        patch.setattr(SpeechCues, "step", dying)
        assert "interrupted" in refusal("extract", **job)
    floorjax("extract", **job)
    np.testing.assert_array_equal(stored(data, "audio")[0], stored(data, "whole_audio")[0])
    assert "made from other media" in refusal("extract", **job | {"wearer_channel": "A:2,B:1"})
    for mistyped, cause in [("A:1,b:2", "b is no wearer"), ("A:1,2", "each wearer once"), ("1,2", "each wearer once")]:
        assert cause in refusal("extract", **job | {"wearer_channel": mistyped})


def test_a_break_makes_the_cues_forget(calls, tmp_path):
    sound = mono(samples_of(calls / "SNG0480.wav"))[:80_000]
    media.write_wav(tmp_path / "talk.wav", np.tile(sound, 2), 16_000)
    prepare(Corpus("rttm", [conversation(("B", 0, 900), spans=((0, 5000), (5000, 10_000)))]), tmp_path / "data")
    floorjax("extract", data=tmp_path / "data", media=tmp_path, backbone="cues", streams="audio")
    values = stored(tmp_path / "data", "audio")[0]
    np.testing.assert_array_equal(values[:25], values[25:])


def test_one_microphone_is_never_given_to_several_wearers(calls, data, tmp_path):
    assert "has the wearers A, B" in refusal("extract", data=data, backbone="cues")
    assert "has the wearers A, B" in refusal("extract", data=data, backbone="cues", wearer_channel=1)
    assert "C is no wearer" in refusal("extract", data=data, backbone="cues", wearer_channel="C:1")
    assert "is not a channel" in refusal("extract", data=data, backbone="cues", wearer_channel="A:0")
    assert "channel 3 was asked for" in refusal("extract", data=data, backbone="cues", wearer_channel="A:3")
    shutil.copy(calls / "SNG0480.wav", tmp_path / "B.wav")
    named = dataclasses.replace(conversation(("B", 0, 900), name="B"), wearers=("W", "B"))
    prepare(Corpus("rttm", [named]), tmp_path / "named")
    floorjax("extract", data=tmp_path / "named", media=tmp_path, backbone="cues", streams="speech")
    assert stored(tmp_path / "named", "speech")[1].reshape(2, -1).mean(axis=1).tolist() == [0, 1]


def test_detected_faces_are_stored_drawn_and_streamed_alike(three_people, tmp_path, capsys):
    path, data = three_people[0], tmp_path / "data"
    prepare(Corpus("rttm", [conversation(("B", 0, 900), duration=9000, name="three")]), data)
    floorjax("extract", data=data, media=path.parent, backbone="cues")
    assert str(data / "sheets/tracks.png") in capsys.readouterr().out
    assert np.asarray(Image.open(data / "sheets/tracks.png")).std() > 30
    assert stored(data, "tracks")[1].tolist() == [[True] * 3 + [False] * 5] * 45
    assert stored(data, "vision")[0][:, 0].tolist() == [3] * 45

    lines = streamed(capsys, media=path)[:45]
    offline = Run(BUNDLED).forecasts(PreparedDataset(data), ["three"])["three"]
    np.testing.assert_allclose([line["dense"] for line in lines], offline.dense, atol=1e-5)
    assert {who: list(person) for who, person in lines[9]["people"].items()} == {
        who: ["box", "speaking", "facing", "yaw", "pitch"] for who in "123"
    }
    taught = {"config": "finetune", "inputs.state": "", "loss.speaker": 1, "selection": "fixed-budget"}
    assert "whose each track is" in refusal("train", data=data, out=tmp_path / "run", **taught)


def test_easycoms_boxes_name_the_tracks_and_the_sheet_shows_what_is_in_them(tmp_path):
    dinner, root, data = media.dinner("Session_4", 1600), tmp_path / "easycom", tmp_path / "data"
    floorjax("prepare", corpus="easycom", source=media.write_dinner(root, dinner), out=data)
    floorjax("extract", data=data, backbone="cues")
    values, mask = stored(data, "tracks")
    assert open_stream(PreparedDataset(data), "tracks").people == {"Session_4": ("3", "4")}
    assert mask.T.tolist() == [[True] * 8, [False] * 3 + [True] * 4 + [False]]
    np.testing.assert_allclose(values[3, 1, 4:8], [1500 / 1920, 300 / 1080, 240 / 1920, 240 / 1080], atol=1e-6)
    assert Image.open(data / "sheets/tracks.png").getpixel((100, 100)) == media.COLOURS["3"]
