"""The bundled model, how it is made, and runs that start from it."""

import dataclasses
import json

import numpy as np
import pytest

from floorjax.configs import pretrained as pretrained_config
from floorjax.corpora.corpus import Corpus
from floorjax.corpora.primock import read_primock
from floorjax.evaluation.metrics import all_metrics
from floorjax.evaluation.truth import Truth
from floorjax.ingest.prepare import prepare
from floorjax.runs import pretrain
from floorjax.runs.run import BUNDLED, Run
from floorjax.store.prepared import PreparedDataset
from floorjax.streaming.forecaster import frozen_run
from tests.helpers import floorjax, meeting, refusal


@pytest.fixture(scope="module")
def meetings(tmp_path_factory):
    """The last has no gaze, and is named as a user's copy of an AMI training meeting might be."""
    plain = dataclasses.replace(meeting("es2002a.Mix-Headset", seed=9), gaze=())
    recordings = [*(meeting(f"m{seed}", seed=seed) for seed in range(3)), plain]
    split = {"m0": "train", "m1": "train", "m2": "dev", plain.name: "unused"}
    return prepare(Corpus("rttm", recordings), tmp_path_factory.mktemp("meetings"), split)


def labels_of(data, out, **flags):
    floorjax("evaluate", data=data.folder, run="pretrained", out=out, **flags)
    return " ".join(json.loads((out / "summary.json").read_text())["labels"])


def test_it_is_small_frozen_and_made_by_the_shipped_config():
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*") if path.is_file()) < 1e6
    config = pretrained_config.get_config(pretrain.CORPUS).faces
    assert frozen_run("pretrained").config == config.changed({"start_from": "speech"})


def test_it_forecasts_amis_dev_meetings_from_their_annotations(ami_dev, tmp_path):
    data = prepare(Corpus("ami", [ami_dev["ES2011a"]]), tmp_path)
    metrics = all_metrics(Truth(data, ["ES2011a"]), Run(BUNDLED).forecasts(data, ["ES2011a"]))
    assert metrics["dense"]["mean_map"] > 0.75


def test_a_report_says_that_inputs_are_annotations_and_which_recordings_were_learnt_from(meetings, tmp_path):
    labels = labels_of(meetings, tmp_path / "dev")
    assert "Oracle inputs (annotated_speech, annotated_faces)" in labels
    assert "Trained on" not in labels and "Simulated" not in labels
    assert "Trained on 1 of the scored recordings" in labels_of(meetings, tmp_path / "all", split="all")


def test_an_excerpt_of_a_training_meeting_is_known_by_its_speakers(shared_data, tmp_path):
    floorjax("prepare", corpus="rttm", source=shared_data / "ami_audio", out=tmp_path / "data")
    assert "Trained on speakers of" in labels_of(PreparedDataset(tmp_path / "data"), tmp_path / "scores", split="all")


def test_with_nobody_in_view_the_person_set_adds_nothing(meetings):
    run, names = Run(BUNDLED), ["m2", "es2002a.Mix-Headset"]
    whole = run.forecasts(meetings, names)
    run.model.params["branch"]["gate"] *= 0
    speech_alone = run.forecasts(meetings, names)
    np.testing.assert_array_equal(whole["es2002a.Mix-Headset.A"].dense, speech_alone["es2002a.Mix-Headset.A"].dense)
    assert np.abs(whole["m2.A"].dense - speech_alone["m2.A"].dense).max() > 0.02


def test_a_new_input_gets_new_weights_and_changes_nothing_at_first(meetings, tmp_path, capsys):
    inputs = {"inputs.state": "pooled_gaze", "inputs.audio": "activity_tokens", "inputs.tracks": "person_activity"}
    floorjax("train", config="finetune", data=meetings.folder, out=tmp_path, epochs=1, learning_rate=1e-12, **inputs)
    assert "extended: embed" in capsys.readouterr().err
    run = Run(tmp_path)
    assert {layer for layer, fate in run.result.start_layers.items() if fate != "kept"} == {"embed"}
    tuned, bundled = (each.forecasts(meetings, ["m2"])["m2.B"].dense for each in (run, Run(BUNDLED)))
    np.testing.assert_allclose(tuned, bundled, atol=2e-3)  # the stored streams are float16
    assert set(run.trained_on) > set(Run(BUNDLED).trained_on)


def test_a_layer_that_read_other_features_is_not_kept(meetings, simulated, tmp_path):
    flags = {"start_from": "pretrained", "epochs": 1, "max_epoch_steps": 1, "window_rows": 32}
    floorjax("train", config="ami", data=meetings.folder, out=tmp_path / "ami", **flags)
    layers = Run(tmp_path / "ami").result.start_layers
    assert (layers["embed"], layers["trunk/inputs"], layers["branch/gate"]) == ("extended", "kept", "dropped")
    floorjax("train", config="finetune", data=simulated.folder, out=tmp_path / "other", **flags, audio="audio")
    new = {layer for layer, fate in Run(tmp_path / "other").result.start_layers.items() if fate == "new"}
    assert new == {"embed", "branch/set/frame", "branch/set/audio_token", "branch/set/audio_position"}
    message = refusal("train", config="easycom", data=simulated.folder, out=tmp_path / "x", start_from="pretrained")
    assert "none of its layers fits" in message and not (tmp_path / "x").exists()


def test_what_is_kept_is_frozen_layer_by_layer_and_another_branch_keeps_nothing(simulated, tmp_path):
    flags = {"config": "finetune", "data": simulated.folder, "audio": "audio", "epochs": 1, "max_epoch_steps": 2}
    floorjax("train", "--freeze_start", **flags, window_rows=32, out=tmp_path / "a")
    run, bundled = Run(tmp_path / "a"), Run(BUNDLED)
    assert run.result.start_layers["branch/out"] == "kept" != run.result.start_layers["branch/set/frame"]
    np.testing.assert_array_equal(*(x.model.params["branch"]["out"]["kernel"] for x in (run, bundled)))
    other = ["--branch=feedforward", "--inputs.tracks=", "--loss.speaker=0", "--loss.addressee=0"]
    floorjax("train", *other, **flags, window_rows=32, out=tmp_path / "b")
    assert "kept" not in {fate for x, fate in Run(tmp_path / "b").result.start_layers.items() if "branch" in x}


def test_pretraining_ends_in_a_frozen_run(tmp_path, monkeypatch):
    corpora = {"ami": [meeting("a"), meeting("b", seed=1)], "primock57": [dataclasses.replace(meeting("c"), gaze=())]}
    monkeypatch.setattr(pretrain, "read_sources", lambda *_: (corpora, {"a": "train", "b": "dev", "c": "train"}))
    short = {f"{stage}.optimiser.epochs": 1 for stage in ("speech", "faces")}
    floorjax("pretrain", ami=tmp_path, primock57=tmp_path, voxconverse=tmp_path, out=tmp_path / "out", **short)
    run = frozen_run(tmp_path / "out/pretrained")
    assert run.job.train == ("a",) and set(run.trained_on) == {"a", "c"} and run.result.thresholds
    assert not any(str(tmp_path).encode() in x.read_bytes() for x in run.folder.rglob("*") if x.is_file())


def test_primock_is_read_whole(shared_data):
    recordings = read_primock(shared_data / "timing/primock57").recordings
    assert len(recordings) == 45 and round(sum(each.duration_ms for each in recordings) / 3.6e6, 1) == 6.8
    assert recordings[0].speech["doctor"][:2].tolist() == [[2533, 12_500], [25_666, 34_966]]
