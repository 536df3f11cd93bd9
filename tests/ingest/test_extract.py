import dataclasses
import importlib.util
import shutil

import numpy as np
import pytest

from floorjax.corpora.corpus import Corpus
from floorjax.extraction.logmel import LogMel
from floorjax.ingest import extract, pieces
from floorjax.ingest.prepare import prepare
from floorjax.store.prepared import PreparedDataset
from floorjax.store.streams import open_stream, stored_blocks, stream_names
from tests import media
from tests.helpers import conversation, floorjax, refusal


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Three recordings of 4 s. `b` has a break after 1 s, and no valid time from 2 to 2.4 s."""
    folder, spans = tmp_path_factory.mktemp("talks"), {"b": ((0, 1000), (1000, 2000), (2400, 4000))}
    talks = [conversation(("B", 500, 1500), duration=4000, spans=spans.get(name), name=name) for name in "abc"]
    for seed, talk in enumerate(talks):
        media.write_wav(folder / "media" / f"{talk.name}.wav", media.voices(talk, 16_000, seed), 16_000)
    prepare(Corpus("rttm", talks), folder / "data")
    return folder


@pytest.fixture
def job(source, tmp_path, monkeypatch):
    for module in (extract, pieces):
        monkeypatch.setattr(module, "PIECE_ROWS", 8)
    shutil.copytree(source, tmp_path / "copy")
    return {"data": tmp_path / "copy/data", "media": tmp_path / "copy/media", "backbone": "logmel"}


@pytest.fixture
def encoded(monkeypatch):
    """Counts the windows encoded, and stands in for a kill once `limit` is passed."""
    seen, encode = {"windows": 0, "limit": 1000}, LogMel.encode

    def counting(self, windows):
        if seen["windows"] + len(windows) > seen["limit"]:
            raise KeyboardInterrupt
        seen["windows"] += len(windows)
        return encode(self, windows)

    monkeypatch.setattr(LogMel, "encode", counting)
    return seen


def stored(folder, name):
    data = PreparedDataset(folder)
    stream = open_stream(data, name)
    values, mask = (b"".join(parts) for parts in zip(*stored_blocks(data, stream), strict=True))
    spec = stream.spec
    return np.frombuffer(values, "f4").reshape(-1, *spec.shape), np.frombuffer(mask, bool).reshape(-1, *spec.mask_shape)


def digest(job, name="logmel"):
    return open_stream(PreparedDataset(job["data"]), name).digest


def test_a_killed_job_resumes_to_the_uninterrupted_result(job, encoded):
    floorjax("extract", **job, prefix="whole_")
    assert encoded["windows"] == 58
    encoded.update(windows=0, limit=30)
    assert "interrupted" in refusal("extract", **job)
    assert "logmel" not in stream_names(PreparedDataset(job["data"]))
    encoded["limit"] = 1000
    for _ in range(2):
        floorjax("extract", **job)
    assert encoded["windows"] == 58 and digest(job) == digest(job, "whole_logmel")
    assert not list(job["data"].rglob("*.npz"))


def test_shards_share_the_work_and_the_last_stores_it(job, encoded, capsys):
    floorjax("extract", **job, shard="1/2")
    assert "2 recordings are left to other shards" in capsys.readouterr().err
    floorjax("extract", **job, shard="0/2")
    assert encoded["windows"] == 58
    floorjax("extract", **job, prefix="whole_")
    assert digest(job) == digest(job, "whole_logmel")


def test_finished_work_outlives_its_media_and_unfinished_work_waits_for_it(job, encoded, capsys):
    encoded["limit"] = 30
    refusal("extract", **job)
    encoded["limit"] = 1000
    (job["media"] / "a.wav").unlink()
    (job["media"] / "b.wav").rename(job["media"] / "away")
    assert "/b: was begun with media that is now absent" in refusal("extract", **job)
    (job["media"] / "away").rename(job["media"] / "b.wav")
    floorjax("extract", **job)
    assert "0 of 58 rows are masked" in capsys.readouterr().out


def test_changed_media_is_extracted_again_or_refused(job):
    floorjax("extract", **job, shard="0/2")
    media.write_wav(job["media"] / "a.wav", np.zeros(64_000), 16_000)
    floorjax("extract", **job)
    assert np.ptp(stored(job["data"], "logmel")[0][:20]) == 0
    media.write_wav(job["media"] / "a.wav", np.full(64_000, 0.1), 16_000)
    assert "was made from other media for a" in refusal("extract", **job)
    assert "mels was 40, now 20" in refusal("extract", **job, mels=20)


def test_amis_name_for_the_mix_is_found(job, capsys):
    (job["media"] / "a.wav").rename(job["media"] / "a.Mix-Headset.wav")
    floorjax("extract", **job)
    assert "0 of 58 rows are masked" in capsys.readouterr().out


def test_missing_audio_is_masked_and_counted(job, capsys):
    (job["media"] / "a.wav").unlink()
    media.write_movie(job["media"] / "a.mkv", np.zeros((80, 16, 16, 3), np.uint8))
    media.write_wav(job["media"] / "c.wav", np.zeros(17_000), 16_000)
    floorjax("extract", **job)
    printed = capsys.readouterr()
    assert "1 of 3 recordings have no audio (a)" in printed.err and "35 of 58 rows are masked" in printed.out
    assert np.flatnonzero(stored(job["data"], "logmel")[1]).tolist() == [*range(20, 30), *range(32, 45)]


def test_no_stream_is_stored_for_a_kind_that_no_recording_has(job, monkeypatch, capsys):
    monkeypatch.setattr(extract, "build", lambda name, *_: name)
    assert list(extract.extractors_of(extract.Extraction("light"), {"video"})) == ["state", "audio", "logmel"]
    assert "no recording has video, so vision, tracks cannot be made" in capsys.readouterr().err
    assert "vision cannot be made" in refusal("extract", **job | {"backbone": "light"}, streams="vision")
    assert "--omni.video=false" in refusal("extract", **job | {"backbone": "omni"})
    media.write_movie(job["media"] / "silent/a.mkv", np.zeros((8, 16, 16, 3), np.uint8))
    assert "no recording has audio" in refusal("extract", **job | {"media": job["media"] / "silent"})


def test_a_git_lfs_pointer_is_an_absent_file(tmp_path, capsys):
    root = media.write_dinner(tmp_path / "easycom", media.dinner("Session_4", 1600))
    media.easycom_paths(root, "Session_4")[1].write_text("version https://git-lfs.github.com/spec/v1\n")
    floorjax("prepare", corpus="easycom", source=root, out=tmp_path / "data")
    floorjax("extract", data=tmp_path / "data", backbone="logmel")
    assert "0 of 8 rows are masked" in capsys.readouterr().out


def test_mistakes_are_refused_before_any_work(job, monkeypatch):
    assert "holds none of the media" in refusal("extract", **job | {"media": job["data"]})
    assert "do not apply to --backbone=logmel" in refusal("extract", **job, query="Who?")
    assert "not tracks" in refusal("extract", **job, streams="tracks")
    assert "--shard=2/2" in refusal("extract", **job, shard="2/2")
    assert "--prefix" in refusal("extract", **job, prefix="../")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert 'pip install -e ".[media]"' in refusal("extract", **job | {"backbone": "light"})
    shutil.copytree(job["media"], job["media"] / "again")
    assert "each could be the audio of a" in refusal("extract", **job)
    assert not (job["data"] / "extraction").exists()


def test_easycom_gives_tracks_and_its_strip_and_close_microphones_change_nothing(tmp_path, capsys):
    pytest.importorskip("transformers", reason="the media extra is not installed")
    dinner, root = media.dinner("Session_4", 1600), tmp_path / "easycom"
    for name in ("Session_4", "Session_5", "Session_12"):
        media.write_dinner(root, dataclasses.replace(dinner, name=name))
    other_strip = media.dinner_images(dinner, strip_colour=(255, 0, 255))
    media.write_movie(media.easycom_paths(root, "Session_5")[1], other_strip, codecs=("png", None))
    media.easycom_paths(root, "Session_12")[1].unlink()
    (close := root / "Main/Close_Microphone_Audio/Session_4").mkdir(parents=True)
    (close / "00-00-000_Participant_ID_4.wav").write_text("reading this would fail")
    floorjax("prepare", corpus="easycom", source=root, out=(data := tmp_path / "data"))
    small = {"light_audio.window_ms": 1000, "light_vision.width": 56, "light_vision.height": 28, "tracks.size": 28}
    floorjax("extract", data=data, media=root, backbone="light", **small)
    assert "vision (384): 8 of 24 rows are masked" in capsys.readouterr().out

    for name in ("state", "audio", "vision", "tracks", "logmel"):
        values, mask = stored(data, name)
        assert np.array_equal(values[:8], values[8:16]) and np.ptp(values[:8], axis=0).max() > 0.1
        assert mask[16:].any() == (name not in ("vision", "tracks"))
    tracks, (values, mask) = open_stream(PreparedDataset(data), "tracks"), stored(data, "tracks")
    assert tracks.people["Session_4"] == ("3", "4") and not tracks.spec.privileged
    assert mask[:8].T.tolist() == [[True] * 8, [False] * 3 + [True] * 4 + [False]]
    np.testing.assert_allclose(values[3, 1, -4:], [1500 / 1920, 300 / 1080, 240 / 1920, 240 / 1080], atol=1e-6)
    origin = tracks.spec.origin
    assert (origin["model"], len(origin["revision"]), origin["size"]) == ("facebook/dinov2-small", 40, 28)
