"""What users stored with commit 7611d3e opens with today's code, with the same results."""

import json
import re
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

from floorjax import load_dataset, load_run, predict
from floorjax.base.settings import flattened
from floorjax.protocol.settings import Protocol
from floorjax.runs.predict import forecast
from floorjax.store.ledger import read_ledger
from tests.helpers import floorjax, refusal
from tests.release import run_released

TRAIN = {"config": "simulated", "data": "data", "epochs": 2}
STUDY = {"config": "person_set", "data": "data", "only": "g_a,wearer_set", "seeds": 0, "epochs": 1, "draws": 20}
STUDY |= {"pretraining_epochs": 1}
SCRIPT = f"""
import shutil
from pathlib import Path
from floorjax.annotation.desk import Desk, Submission
from floorjax.annotation.store import Selection, open_store
from floorjax.launch.main import main

def run(*words, **flags):
    main([*words, *(f"--{{name}}={{value}}" for name, value in flags.items())])

run("prepare", corpus="simulated", recordings=5, seconds=120, out="data")
run("train", out="run", **{TRAIN})
shutil.copytree("run", "unfinished", ignore=shutil.ignore_patterns("result.json", "model", "predictions"))
shutil.rmtree(max(Path("unfinished/checkpoints").iterdir(), key=lambda path: int(path.name)))
run("freeze", run="run")
run("test", run="run", data="data", out="run_test")
run("study", out="study", **{STUDY})
shutil.copytree("study", "open_study")
run("freeze", run="study")
run("test", run="study", data="data", out="study_test")
run("annotate", "mine", data="data", store="store", split="train")
run("annotate", "prelabel", "--rules", store="store")
with open_store(Path("store")) as store:
    desk = Desk(store, "scripted", "review", Selection(kinds=("wearer_entry",)))
    for index in range(3):
        seen = desk.screen(index)["seen"]
        desk.decide(Submission(desk=desk.name, subject=desk.queue[index], seen=seen, subtype="wearer_backchannel"))
run("annotate", "export", store="store", out="export.jsonl")
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder in which the released code has worked."""
    return run_released(SCRIPT, tmp_path_factory)


@pytest.fixture(autouse=True)
def in_a_copy(released, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(released, tmp_path / "work"))


def assert_same_summary(folder, released_folder):
    now, then = (flattened(json.loads(Path(each, "summary.json").read_text())) for each in (folder, released_folder))
    changed = re.compile(r"^(earlier_looks|labels|verdict.*|bootstrap.clusters)$|\.(low|high|undefined_draws)$")
    for key in (key for key in then if not changed.search(key)):
        assert now[key] == pytest.approx(then[key], abs=2e-3), key


def test_the_dataset_keeps_its_fingerprint_even_when_the_protocol_gains_a_setting():
    data, job = load_dataset("data"), load_run("run").job
    floorjax("prepare", corpus="simulated", recordings=5, seconds=120, out="data")

    class Later(Protocol):
        margin_ms: int = 5

    stamp, data.protocol = data.protocol.stamp("pre"), Later(**data.protocol.plain())
    assert data.fingerprint == job.data_fingerprint and data.protocol.stamp("pre") == stamp
    data.protocol = Later(margin_ms=6)
    assert data.fingerprint != job.data_fingerprint and data.protocol.stamp("pre") != stamp


def test_the_frozen_run_forecasts_and_tests_alike_and_the_ledger_counts_on():
    data, run = load_dataset("data"), load_run("run")
    for view, anew in forecast(run.model, run.pipeline(data), data.names("dev")):
        np.testing.assert_allclose(anew.dense, predict(run, data)[view].dense, atol=1e-5)
    floorjax("train", out="run", **TRAIN)
    floorjax("test", run="run", data="data", out="again")
    assert_same_summary("again", "run_test")
    assert json.loads(Path("again/summary.json").read_text())["earlier_looks"] == 2 == len(read_ledger(data.folder)) - 1


def test_the_unfinished_run_resumes_to_the_same_weights(capsys):
    floorjax("train", out="unfinished", **TRAIN)
    assert "resuming from step" in capsys.readouterr().err
    resumed, whole = (load_run(name).model.params for name in ("unfinished", "run"))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), resumed, whole)


def test_the_frozen_study_stays_as_it_is_and_tests_alike():
    files = {path: path.stat().st_mtime_ns for path in Path("study").rglob("*.json") if path.name != "summary.json"}
    report = Path("study/summary.json").read_text()
    floorjax("study", out="study", **STUDY)
    assert files == {path: path.stat().st_mtime_ns for path in files}
    assert Path("study/report-0.1.0/summary.json").read_text() == report and Path("study/paper/main.tex").exists()
    assert_same_summary("study", "study/report-0.1.0")
    assert "is frozen" in refusal("study", out="study", **STUDY | {"seeds": "0,1"})
    floorjax("test", run="study", data="data", out="again")
    assert_same_summary("again", "study_test")


def test_the_open_study_grows_without_training_again():
    files = {path: path.stat().st_mtime_ns for path in Path("open_study").rglob("result.json")}
    floorjax("study", out="open_study", **STUDY | {"headline": "dev"})
    assert files == {path: path.stat().st_mtime_ns for path in Path("open_study").rglob("result.json")}
    assert_same_summary("open_study", "study")


def test_the_review_store_exports_the_same_decisions():
    floorjax("annotate", "export", store="store", out="again.jsonl")
    assert Path("again.jsonl").read_text() == Path("export.jsonl").read_text()
    assert Path("again.jsonl").read_text().count('"scripted"') >= 3
