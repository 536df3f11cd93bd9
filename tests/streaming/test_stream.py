import dataclasses
import io
import json
import shutil
import subprocess
import sys
import types
import wave

import jax
import numpy as np
import pytest

from floorjax.extraction.catalogue import build
from floorjax.extraction.decoding import Media, whole_file
from floorjax.extraction.extractor import empty_window, encode_rows
from floorjax.extraction.settings import ExtractOptions
from floorjax.extraction.windows import span_windows
from floorjax.runs import train
from floorjax.runs.run import Run
from floorjax.store.prepared import PreparedDataset
from tests import media
from tests.helpers import floorjax, refusal


@pytest.fixture(scope="module")
def talks(tmp_path_factory):
    """The whole path on log-mel audio, up to a frozen run."""
    folder = tmp_path_factory.mktemp("talks")
    source, data, run = media.write_talks(folder / "source"), folder / "data", folder / "run"
    floorjax("prepare", corpus="rttm", source=source, wearer="A", out=data)
    floorjax("extract", data=data, media=source, backbone="logmel")
    floorjax("train", config="logmel", data=data, out=run, epochs=2, batch_size=4)
    assert "is not frozen" in refusal("stream", run=run, media=source / "talk0.wav")
    floorjax("freeze", run=run)
    name = PreparedDataset(data).names("dev")[0]
    return types.SimpleNamespace(data=data, run=run, name=name, wav=source / f"{name}.wav")


@pytest.fixture
def stream(capsys):
    def lines(*words, **flags):
        capsys.readouterr()
        floorjax("stream", *words, **flags)
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return lines


def assert_equal_offline(lines, run, data, name):
    offline = Run(run).forecasts(PreparedDataset(data), [name])[name]
    assert [line["time_ms"] for line in lines] == [200 * (row + 1) for row in range(len(offline.dense))]
    np.testing.assert_allclose([line["dense"] for line in lines], offline.dense, rtol=0, atol=1e-5)
    for family, incidence in offline.incidence.items():
        np.testing.assert_allclose([line[f"{family}_by_horizon"] for line in lines], incidence, rtol=0, atol=1e-5)
    assert np.ptp(offline.dense, axis=0).max() > 1e-2


def test_a_file_streams_the_offline_forecast_and_fires_at_the_frozen_thresholds(talks, stream):
    lines = stream(run=talks.run, media=talks.wav, recall=0.7)
    assert_equal_offline(lines, talks.run, talks.data, talks.name)
    threshold = Run(talks.run).result.thresholds["pre"]["response"]["recall_70"].value
    clear = [line for line in lines if abs(line["response"] - threshold) > 1e-6]
    assert [line["response_fires"] for line in clear] == [line["response"] > threshold for line in clear]
    assert {line["response_fires"] for line in clear} == {False, True}


def test_pcm_is_answered_as_it_comes_with_neither_tensorflow_nor_pytorch(talks, stream):
    program = (
        "import sys; from floorjax.launch.main import main; main(); print({'tensorflow', 'torch'} & {*sys.modules})"
    )
    flags = [f"--run={talks.run}", "--pcm=s16le", "--rate=44100", "--channels=1"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", program, "stream", *flags], **pipes) as child,
        wave.open(str(talks.wav)) as wav,
    ):
        for expected in stream(run=talks.run, media=talks.wav):
            child.stdin.write(wav.readframes(8820))
            child.stdin.flush()
            assert json.loads(child.stdout.readline()) == expected
        assert child.communicate(b"half a row")[0] == b"set()\n"


def test_feature_rows_give_the_same_lines_and_must_have_the_runs_origin(talks, stream, tmp_path):
    logmel, path = [build("logmel", ExtractOptions())], tmp_path / "rows.jsonl"
    windows = span_windows(Media(whole_file(talks.wav)).bins(), [range(100)], empty_window(logmel, 0))
    rows = [{"logmel": row["logmel"].tolist()} for row in encode_rows(logmel, windows, 1)][:5]
    (header,) = stream("--describe", run=talks.run)

    def written(*lines):
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))
        return {"run": talks.run, "features": path}

    lines = stream(**written(header, *rows, {"logmel": None}, "break", rows[0]))
    assert lines[:5] == stream(run=talks.run, media=talks.wav)[:5]
    assert not lines[5]["valid"] and lines[6] == lines[0] | {"time_ms": 1400}
    assert "line 1: feature rows start with a header" in refusal("stream", **written(*rows))
    assert "line 2: logmel must be numbers" in refusal("stream", **written(header, {"logmel": [1]}))
    header["streams"]["logmel"]["origin"]["channel"] = 2
    assert "origin.channel was 0, now 2" in refusal("stream", **written(header, *rows))


def test_unfit_input_is_refused(talks, tmp_path, monkeypatch):
    silent_film = media.write_movie(tmp_path / "film.mkv", np.zeros((8, 16, 16, 3), np.uint8))
    assert "film.mkv: has no audio" in refusal("stream", run=talks.run, media=silent_film)
    assert "give one of" in refusal("stream", run=talks.run)
    assert "go together" in refusal("stream", run=talks.run, pcm="s16le")
    assert "unknown flag --mels" in refusal("stream", run=talks.run, media=talks.wav, mels=20)
    monkeypatch.setattr(sys, "stdin", types.SimpleNamespace(buffer=io.BytesIO(talks.wav.read_bytes())))
    assert "audio file's header" in refusal("stream", run=talks.run, pcm="s16le", rate=44_100, channels=1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda spec: spec.update(privileged=True), "privileged streams logmel, which are made from annotations"),
        (lambda spec: spec.update(origin={"imported": "x"}), "was not made by `floorjax extract`"),
        (lambda spec: spec["origin"].update(extractor_version=0), "extractor_version was 0"),
    ],
)
def test_a_run_whose_streams_media_cannot_give_is_refused(talks, tmp_path, change, cause):
    run = shutil.copytree(talks.run, tmp_path / "run", ignore=shutil.ignore_patterns("lock.json"))
    job = json.loads((run / "job.json").read_text())
    change(job["streams"]["state"])
    (run / "job.json").write_text(json.dumps(job))
    floorjax("freeze", run=run)
    assert cause in refusal("stream", run=run, media=talks.wav)


def test_easycom_video_streams_through_the_tiny_omni_and_person_tracks(tiny_omni, tmp_path, stream, monkeypatch):
    def random_weights(trainings):
        rng, task = np.random.default_rng(0), trainings[0].task
        params = jax.tree.map(lambda leaf: np.float32(leaf + rng.normal(0, 0.1, leaf.shape)), task.params)
        return [types.SimpleNamespace(params=params, epoch=1, peak_bytes=None)]

    dinner, root, data, run = media.dinner("Session_12"), tmp_path / "easycom", tmp_path / "data", tmp_path / "run"
    media.write_dinner(root, dinner)
    media.write_dinner(root, dataclasses.replace(dinner, name="Session_4"), seed=1)
    first_place = shutil.copytree(tiny_omni, tmp_path / "omni")
    omni = {"model": first_place, "dtype": "float32", "width": 84, "height": 56, "window_ms": 2000}
    floorjax("prepare", corpus="easycom", source=root, out=data)
    floorjax("extract", data=data, backbone="omni", size=28, **{f"omni.{name}": value for name, value in omni.items()})
    monkeypatch.setattr(train, "fit_together", random_weights)  # quicker than training, and it opens the branch's gate
    inputs = {f"inputs.{role}": role for role in ("vision", "tracks")}
    floorjax("train", config="light", data=data, out=run, branch="person_set", selection="fixed-budget", **inputs)
    floorjax("freeze", run=run)

    shutil.rmtree(first_place)
    audio, video = media.easycom_paths(root, dinner.name)
    flags = {"run": run, "media": video, "audio": audio, "omni.model": tiny_omni}
    assert "needs face boxes" in refusal("stream", **flags)
    lines = stream(**flags, faces=media.write_faces(tmp_path / "faces.jsonl", dinner))
    assert_equal_offline(lines, run, data, dinner.name)
    assert {line["response_fires"] for line in lines} == {None}


def test_imported_rows_and_media_go_together(talks, stream, tmp_path):
    data, run = shutil.copytree(talks.data, tmp_path / "data"), tmp_path / "run"
    (tmp_path / "omni").mkdir()
    for index, name in enumerate(PreparedDataset(data).entries):
        np.save(tmp_path / "omni" / f"{name}.npy", np.random.default_rng(index).random((100, 2, 3), np.float32))
    floorjax("features", data=data, source=tmp_path / "omni", context_ms=0, privileged="no")
    floorjax("train", config="logmel", data=data, out=run, epochs=1, **{"inputs.state": "state", "audio": "logmel"})
    floorjax("freeze", run=run)
    (header,) = stream("--describe", run=run, media=talks.wav)
    rows = [{"state": row.tolist()} for row in np.load(tmp_path / "omni" / f"{talks.name}.npy")]

    def written(*lines):
        (tmp_path / "rows.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return {"run": run, "media": talks.wav, "features": tmp_path / "rows.jsonl"}

    assert_equal_offline(stream(**written(header, *rows)), run, data, talks.name)
    assert len(stream(**written(header, *rows[:97]))) == 97
    assert "its rows end early, at 10000 ms" in refusal("stream", **written(header, *rows[::2]))
    assert "the media ends early" in refusal("stream", **written(header, *rows, *rows))
    assert "logmel is computed from the media" in refusal("stream", **written(header, rows[0] | {"logmel": None}))
    assert "give its rows with --features" in refusal("stream", run=run, media=talks.wav)
    assert "reads no speech cues" in refusal("stream", run=talks.run, media=talks.wav, wearer_channel=1)
