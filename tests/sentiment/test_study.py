import csv
import json
import pickle
import shutil

import numpy as np
import pytest
from sklearn.metrics import f1_score

from floorjax.sentiment import study as study_module
from floorjax.sentiment.planted import planted, write_planted
from floorjax.sentiment.selected import SelectedModel
from tests.helpers import floorjax, refusal

QUICK = {"epochs": 6, "batch_size": 8, "draws": 200, "max_shift": 2, "percents": "10,30"}
ONE_RUN = QUICK | {"models": "concat", "seeds": "42"}


def read(path):
    return json.loads(path.read_text())


@pytest.fixture(autouse=True)
def own_ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(study_module, "write_report", lambda *_: None)


@pytest.fixture(scope="module")
def files(small, tmp_path_factory):
    return dict(zip(("aligned", "unaligned"), write_planted(small, tmp_path_factory.mktemp("clips")), strict=True))


@pytest.fixture(scope="module")
def study(files, tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    floorjax("sentiment", "study", **files, out=out, seeds="42,3407", **QUICK)
    return out


@pytest.fixture
def frozen(study, tmp_path):
    floorjax("freeze", run=shutil.copytree(study, tmp_path / "frozen"))
    return tmp_path / "frozen"


def most_harmful(model):
    return min(("text", "audio", "vision"), key=lambda kind: model["conditions"][f"{kind} 30%"]["macro_f1"])


def test_the_study_finds_what_was_planted(study):
    summary = read(study / "summary.json")
    for name in ("concat", "gate", "attention"):
        model = summary["models"][name]
        assert model["clean_macro_f1"] > 0.7 and most_harmful(model) == "audio"
        assert model["conditions"]["shift 2"]["macro_f1_change"]["high"] < 0
    assert summary["differences"]["resampled_minus_concat"]["clean_macro_f1"]["high"] < 0
    assert (
        "SIMULATED" in (study / "report.html").read_text() and "SIMULATED" in (study / "tables/models.tex").read_text()
    )


def test_it_follows_the_signal_to_another_modality(small, saved, tmp_path, no_report):
    aligned = saved(planted(small.changed({"informative": "vision"}))[0])
    floorjax("sentiment", "study", aligned=aligned, out=tmp_path / "out", **ONE_RUN)
    assert most_harmful(read(tmp_path / "out/summary.json")["models"]["concat"]) == "vision"


def test_the_best_model_seed_and_epoch_are_saved_and_predict_their_score(study, frozen, files, saved, tmp_path):
    models, manifest = read(study / "summary.json")["models"], read(study / "manifest.json")
    best = max(("concat", "gate", "attention"), key=lambda name: models[name]["corrupted_macro_f1"])
    by_seed = models[best]["by_seed"]
    index = np.argmax(by_seed["corrupted_macro_f1"])
    assert (manifest["model"], manifest["seed"]) == (best, (42, 3407)[index])
    with (study / f"runs/{best}-{manifest['seed']}/curves.csv").open() as file:
        curve = [float(row["dev/score"]) for row in csv.DictReader(file)]
    assert manifest["epoch"] == np.argmax(curve) + 1 and max(curve) == pytest.approx(
        by_seed["corrupted_macro_f1"][index]
    )

    valid = pickle.loads(files["aligned"].read_bytes())["valid"]
    unlabelled = saved({key: value for key, value in valid.items() if "labels" not in key})
    floorjax("sentiment", "predict", run=frozen, aligned=unlabelled, out=tmp_path / "new.csv")
    with (tmp_path / "new.csv").open() as file:
        rows = list(csv.DictReader(file))
    truth = [("negative", "neutral", "positive")[int(label)] for label in valid["classification_labels"]]
    assert [row["id"] for row in rows] == valid["id"]
    found = f1_score(truth, [row["polarity"] for row in rows], average="macro")
    assert found == pytest.approx(by_seed["clean_macro_f1"][index])
    assert "--overwrite" in refusal(
        "sentiment", "predict", run=frozen, aligned=files["aligned"], out=tmp_path / "new.csv"
    )
    narrow = saved(valid | {"audio": valid["audio"][..., 1:]})
    assert "has the widths" in refusal("sentiment", "predict", run=frozen, aligned=narrow, out=tmp_path / "other.csv")


def test_nothing_of_the_test_split_reaches_the_study(study, files, saved, tmp_path, no_report):
    document = pickle.loads(files["aligned"].read_bytes())
    document["test"] |= {"regression_labels": "unreadable", "audio": 1000 * document["test"]["audio"]}
    floorjax("sentiment", "study", aligned=saved(document), out=tmp_path / "out", **ONE_RUN)
    np.testing.assert_array_equal(*(np.load(out / "runs/concat-42/outputs.npy") for out in (study, tmp_path / "out")))


def test_normalisation_comes_from_the_training_clips_alone(files, saved, tmp_path, no_report):
    document = pickle.loads(files["aligned"].read_bytes())
    document["valid"]["vision"] = 1000 * np.abs(document["valid"]["vision"])
    floorjax("sentiment", "study", aligned=saved(document), out=tmp_path / "out", **ONE_RUN)
    rows = document["train"]["vision"][document["train"]["vision"].any(axis=2)]
    stats = SelectedModel(tmp_path / "out").restore()[1]["vision"]
    np.testing.assert_allclose(stats.loc, np.median(rows, axis=0), atol=1e-6)


def test_an_interrupted_study_does_only_what_is_missing(study, files, tmp_path, monkeypatch, no_report):
    out, trained, train = shutil.copytree(study, tmp_path / "out"), [], study_module.train
    for name in ("runs/gate-3407/result.json", "manifest.json", "summary.json"):
        (out / name).unlink()
    monkeypatch.setattr(study_module, "train", lambda *args, **more: trained.append(args[1:3]) or train(*args, **more))
    floorjax("sentiment", "study", **files, out=out, seeds="42,3407", **QUICK)
    assert trained == [("gate", 3407)]
    assert all(read(out / name) == read(study / name) for name in ("summary.json", "manifest.json"))
    assert "holds other work" in refusal("sentiment", "study", **files, out=out, **ONE_RUN)


@pytest.mark.parametrize("action", ["test", "refit", "predict"])
def test_there_is_no_way_on_without_a_sound_lock(action, study, frozen, files, tmp_path):
    flags = {"aligned": files["aligned"], "out": tmp_path / "out"}
    assert "is not frozen" in refusal("sentiment", action, run=study, **flags)
    (frozen / "manifest.json").write_text(json.dumps(read(frozen / "manifest.json") | {"epoch": 99}))
    assert "lock is void" in refusal("sentiment", action, run=frozen, **flags)
    assert not flags["out"].exists()


def test_a_refit_learns_from_both_splits_and_every_look_is_counted(frozen, files, tmp_path, monkeypatch):
    monkeypatch.setattr("floorjax.sentiment.locked.write_report", lambda *_: None)
    assert "SHA-256 differs" in refusal(
        "sentiment", "refit", run=frozen, aligned=files["unaligned"], out=tmp_path / "x"
    )
    floorjax("sentiment", "refit", run=frozen, aligned=files["aligned"], out=tmp_path / "refit")
    assert read(tmp_path / "refit/manifest.json") == read(frozen / "manifest.json") | {"training_clips": 512 + 160}
    for looks, run in enumerate((frozen, tmp_path / "refit")):
        floorjax("sentiment", "test", run=run, aligned=files["aligned"], out=tmp_path / f"test-{looks}")
        summary = read(tmp_path / f"test-{looks}/summary.json")
        (model,) = summary["models"].values()
        assert summary["earlier_looks"] == looks and model["clean_macro_f1"] > 0.7


def test_it_runs_on_real_clips(shared_data, tmp_path, no_report):
    floorjax("sentiment", "study", aligned=shared_data / "mmmo_aligned.npz", out=tmp_path, **ONE_RUN)
    summary = read(tmp_path / "summary.json")
    assert 0 < summary["models"]["concat"]["clean_macro_f1"] <= 1 and "no train split" in summary["labels"][-1]
    assert summary["audit"]["splits"]["valid"]["polarities"] == {"negative": 12, "neutral": 3, "positive": 25}
    assert not summary["audit"]["splits"]["test"]["polarities"]


def test_mistakes_in_the_command_are_named(files, tmp_path):
    flags = {"aligned": files["aligned"], "out": tmp_path / "out"}
    assert "the actions are" in refusal("sentiment", "train")
    assert "missing --aligned" in refusal("sentiment", "study", out=tmp_path)
    assert "repeated" in refusal("sentiment", "study", **flags, seeds="1,1")
    assert "'concat', 'gate' or 'attention'" in refusal("sentiment", "study", **flags, models="lstm")
    assert "is this the unaligned file?" in refusal("sentiment", "study", **flags | {"aligned": files["unaligned"]})
    assert "not a sentiment study" in refusal("sentiment", "refit", run=files["aligned"].parent, **flags)
    assert not flags["out"].exists()
