import json
import shutil

import jax
import numpy as np
import pytest

from floorjax.base.errors import FloorjaxError
from floorjax.configs import simulated as simulated_config
from floorjax.corpora.corpus import Corpus
from floorjax.evaluation.truth import Truth
from floorjax.ingest.prepare import prepare
from floorjax.runs.predict import forecast
from floorjax.runs.run import Run
from floorjax.runs.train import Fold, train_run
from floorjax.store.prepared import PreparedDataset
from tests.helpers import conversation, floorjax, meeting, refusal

TRAIN = {"config": "simulated", "epochs": 3}


@pytest.fixture(scope="module")
def trained(simulated, tmp_path_factory):
    floorjax("train", data=simulated.folder, out=(out := tmp_path_factory.mktemp("run")), **TRAIN)
    return out


@pytest.fixture
def copies(simulated, trained, tmp_path):
    return {
        "data": shutil.copytree(simulated.folder, tmp_path / "data"),
        "run": shutil.copytree(trained, tmp_path / "run"),
    }


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def test_a_run_learns_and_its_report_says_what_it_is(simulated, trained, tmp_path):
    floorjax("evaluate", data=simulated.folder, split="dev", run=trained, out=tmp_path)
    found = summary(tmp_path)
    assert found["dense"]["mean_map"] > found["references"]["prevalence"]["dense"]["mean_map"] + 0.1
    assert (found["simulated"], found["oracle"], found["exploratory"]) == (True, False, False)
    assert f"response.ap_2s,{found['response']['ap_2s']}" in (tmp_path / "metrics.csv").read_text()
    assert (tmp_path / "report.html").read_text().count("data:image/png") == 3
    assert len((trained / "curves.csv").read_text().splitlines()) == 4 and any((trained / "tensorboard").iterdir())


@pytest.mark.parametrize("shape", [(1, 7), (5, 256)])
def test_batch_size_chunking_and_padding_do_not_change_predictions(simulated, trained, shape):
    run, names = Run(trained), simulated.names("dev")
    again = dict(forecast(run.model, run.pipeline(simulated), names, shape=shape))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), run.forecasts(simulated, names), again)


def test_the_test_split_needs_an_unbroken_lock_and_every_look_is_counted(copies, tmp_path):
    assert "is not frozen" in refusal("test", out=tmp_path / "early", **copies)
    assert "is not frozen" in refusal("evaluate", "--exploratory", split="all", out=tmp_path / "early", **copies)
    floorjax("ledger", data=copies["data"], declare=2)
    floorjax("freeze", run=copies["run"])
    floorjax("test", out=tmp_path / "first", **copies)
    floorjax("evaluate", split="all", out=tmp_path / "second", **copies)
    first, second = summary(tmp_path / "first"), summary(tmp_path / "second")
    assert (first["earlier_looks"], second["earlier_looks"]) == (2, 3)
    saved = Run(copies["run"]).result.thresholds["pre"]["response"]["recall_80"]
    assert first["response"]["frozen"]["recall_80"]["threshold"] == saved.value

    result = copies["run"] / "result.json"
    result.write_text(result.read_text().replace(str(saved.value), "0.5"))
    assert "result.json changed after the freeze" in refusal("test", out=tmp_path / "third", **copies)
    assert "lock is void" in refusal("freeze", run=copies["run"])


def test_a_dev_split_with_nothing_to_score_is_refused_before_training(tmp_path):
    recordings = [meeting("a", 30), conversation(("W", 0, 10_000), name="c")]
    data = prepare(Corpus("rttm", recordings), tmp_path / "data", {"a": "train", "c": "dev"})
    message = refusal("train", config="ami", data=data.folder, out=tmp_path / "run")
    assert "dev (c) has no background rows and no others rows and no responses" in message
    assert not (tmp_path / "run").exists()


def test_no_library_call_reaches_the_test_split_unrecorded(simulated, tmp_path):
    with pytest.raises(FloorjaxError, match="test split"):
        Truth(simulated, simulated.names("test"))
    with pytest.raises(FloorjaxError, match="test split"):
        train_run(
            simulated_config.get_config(""),
            simulated,
            tmp_path,
            Fold(simulated.names("train"), simulated.names("test")),
        )


def test_changed_config_or_data_is_refused_and_a_finished_run_is_left_alone(copies, tmp_path):
    run, before = copies["run"], (copies["run"] / "result.json").stat().st_mtime_ns
    assert "epochs was 3, now 4" in refusal("train", config="simulated", epochs=4, data=copies["data"], out=run)
    floorjax("prepare", corpus="simulated", seed=5, recordings=5, seconds=20, out=tmp_path / "other")
    assert "data_fingerprint was" in refusal("train", data=tmp_path / "other", out=run, **TRAIN)
    assert "is not what" in refusal("evaluate", data=tmp_path / "other", run=run, out=tmp_path / "scores")
    floorjax("train", data=copies["data"], out=run, **TRAIN)
    assert (run / "result.json").stat().st_mtime_ns == before


def test_a_frozen_start_stays_as_it_was_and_a_fixed_budget_has_no_thresholds(simulated, trained, tmp_path):
    changes = {"start_from": trained, "freeze_start": True, "branch": "feedforward", "selection": "fixed-budget"}
    floorjax("train", config="simulated", epochs=1, data=simulated.folder, out=tmp_path, **changes)
    run = Run(tmp_path)
    branch = run.model.params.pop("branch")
    jax.tree.map(np.testing.assert_array_equal, run.model.params, Run(trained).model.params)
    assert np.abs(branch["gate"]).min() > 0 and run.result.trainable_parameters < run.result.parameters
    assert not run.result.thresholds and set(run.job.train) == set(simulated.names("train", "dev"))


def test_compare_pairs_a_run_with_saved_predictions(copies, tmp_path):
    floorjax(
        "compare",
        data=copies["data"],
        runs=copies["run"],
        predictions=copies["run"] / "predictions",
        out=tmp_path / "a",
    )
    gaps = summary(tmp_path / "a")["differences"]["predictions - run"]
    assert [gaps["dense_mean_map"][key] for key in ("value", "low", "high")] == [0, None, None]  # dev is two blocks

    flags = {
        "data": copies["data"],
        "split": "test",
        "predictions": tmp_path / "b" / "predictions",
        "runs": copies["run"],
    }
    floorjax("freeze", run=copies["run"])
    floorjax("test", out=tmp_path / "b", **copies)
    assert "--exploratory" in refusal("compare", out=tmp_path / "c", **flags)
    floorjax("compare", "--exploratory", out=tmp_path / "c", **flags)
    assert (summary(tmp_path / "c")["exploratory"], summary(tmp_path / "c")["earlier_looks"]) == (True, 1)
    assert PreparedDataset(copies["data"]).names("test") == summary(tmp_path / "c")["recordings"]
