import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas
import pytest
from sklearn.metrics import average_precision_score

import floorjax
from floorjax.base.settings import Settings
from floorjax.input_pipeline.datasets import numpy_batches
from floorjax.input_pipeline.pipeline import InputPipeline
from floorjax.input_pipeline.windows import epoch_windows, span_windows
from floorjax.store.ledger import read_ledger
from tests import helpers


@pytest.fixture(scope="module")
def run(simulated, tmp_path_factory):
    config = floorjax.load_config("simulated", str(simulated.folder), epochs=1)
    return floorjax.train(config, str(simulated.folder), out=str(tmp_path_factory.mktemp("run")))


@pytest.fixture
def data(simulated, tmp_path):
    return floorjax.load_dataset(shutil.copytree(simulated.folder, tmp_path / "data"))


def test_importing_loads_nothing_and_calls_leave_the_process_as_it_was(tmp_path):
    script = f"""
import sys, floorjax
assert not {{"numpy", "pydantic", "jax"}} & set(sys.modules)
import ctypes, gc, os, jax, matplotlib, orbax.checkpoint
opened, load = [], ctypes.CDLL
ctypes.CDLL = lambda name, *rest, **more: opened.append(name) or load(name, *rest, **more)
state = lambda: (dict(os.environ), gc.get_threshold(), matplotlib.rcParams["pdf.fonttype"], list(sys.path))
import tensorflow_datasets, tensorflow
before = state()
data = floorjax.prepare("simulated", {str(tmp_path / "data")!r}, recordings=3, seconds=20)
run = floorjax.train(floorjax.load_config("simulated", data, epochs=1), data, {str(tmp_path / "run")!r})
floorjax.evaluate(data, run=run, out={str(tmp_path / "scores")!r})
assert state() == before and None not in opened
"""
    clean = {"PATH": os.environ["PATH"]}  # what an earlier test left in the environment would hide a change
    done = subprocess.run([sys.executable, "-c", script], env=clean, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_python_gives_what_the_command_writes_and_the_tables_load_in_pandas(simulated, run, tmp_path):
    scores = floorjax.evaluate(simulated, split="dev", predictions=floorjax.predict(run, simulated, split="dev"))
    helpers.floorjax("evaluate", data=simulated.folder, run=run.folder, out=tmp_path)
    assert scores.summary == json.loads((tmp_path / "summary.json").read_text())
    for events in (pandas.DataFrame(scores.events), pandas.read_csv(tmp_path / "events.csv")):
        responses = events[events.family == "response"].dropna(subset="positive")
        by_hand = average_precision_score(responses.positive.astype(int), responses.score)
        assert by_hand == pytest.approx(scores.summary["response"]["ap_2s"])
    results = pandas.read_csv(tmp_path / "results.csv").query("metric == 'dense.mean_map'").set_index("recording")
    expected = {name: own["mean_map"] for name, own in scores.summary["by_recording"].items()}
    assert results.value.to_dict() == pytest.approx({"all": scores.summary["dense"]["mean_map"], **expected})
    assert set(results.status) == {"simulated, selected on dev"} and set(results.seed) == {0}


def test_plain_arrays_are_scored_and_checked(simulated, run):
    predictions = floorjax.predict(run, simulated)
    arrays = {view: own.dense.tolist() for view, own in predictions.items()}
    ours, plain = (floorjax.evaluate(simulated, predictions=x).summary["dense"] for x in (predictions, arrays))
    assert ours == plain
    view = next(iter(arrays))
    for wrong, cause in [
        ({}, f"the view {view} is missing"),
        (arrays | {"sim": 0}, "sim is not a view"),
        (arrays | {view: arrays[view][1:]}, r"shape \(599, 10, 3\)"),
        (arrays | {view: np.array(arrays[view]) * 9}, "not a probability"),
        (np.zeros((600, 10, 3)), "a dictionary from each view"),
    ]:
        with pytest.raises(floorjax.FloorjaxError, match=cause):
            floorjax.evaluate(simulated, predictions=wrong)


def test_the_gate_holds(data, run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    for closed in (lambda: floorjax.predict(folder, data, "all"), lambda: floorjax.evaluate(data, "test", run=folder)):
        with pytest.raises(floorjax.FloorjaxError, match="is not frozen"):
            closed()
    with pytest.raises(floorjax.FloorjaxError, match="test split"):
        floorjax.make_dataset("simulated", data, "test")
    lock, predictions = floorjax.freeze(folder), floorjax.predict(folder, data, "test")
    with pytest.raises(ValueError, match="read-only"):
        next(iter(predictions.values())).dense[:] = 0
    with pytest.raises(floorjax.FloorjaxError, match="exploratory"):
        floorjax.evaluate(data, "test", dict(predictions))
    assert not read_ledger(data.folder)
    assert floorjax.evaluate(data, "test", predictions).summary["lock"] == lock
    summary = floorjax.evaluate(data, "test", dict(predictions), exploratory=True).summary
    assert (summary["exploratory"], summary["earlier_looks"]) == (True, 1)


def test_what_is_scored_is_the_run_on_disk(data, run, tmp_path):
    copy = floorjax.load_run(shutil.copytree(run.folder, tmp_path / "copy"))
    floorjax.freeze(copy)
    before = floorjax.predict(copy, data, "test")
    copy.model.params["embed"]["kernel"] = 0 * copy.model.params["embed"]["kernel"]
    np.testing.assert_array_equal(
        *(next(iter(x.values())).dense for x in (before, floorjax.predict(copy, data, "test")))
    )
    shutil.rmtree(copy.folder)
    floorjax.freeze(floorjax.train(run.config.changed({"seed": 1}), data, copy.folder))
    with pytest.raises(floorjax.FloorjaxError, match="has changed since"):
        floorjax.evaluate(data, "test", before)


def test_a_name_from_other_data_counts_with_a_suffix_or_in_another_case(simulated):
    first = simulated.names("train")[0]
    assert simulated.among(["es2002a.Mix-Headset", "ES2002b"], ["ES2002a"]) == ["es2002a.Mix-Headset"]
    assert simulated.among([first, f"{first}.2"], [first]) == [first]


def test_the_dataset_is_a_real_one_with_trainings_batches(simulated):
    import tensorflow as tf

    config = floorjax.load_config("simulated", simulated)
    dataset, pipeline = floorjax.make_dataset(config, simulated, epoch=2), InputPipeline(simulated, config.model.inputs)
    assert isinstance(dataset, tf.data.Dataset) and dataset.element_spec.loss_mask.shape == (16, 64)
    mapped = dataset.map(lambda batch: (2 * batch.inputs["state"].values, batch.labels["states"]))
    (windows,) = epoch_windows(span_windows(simulated, simulated.names("train")), config.batching, 0, 2)
    for (doubled, states), batch in zip(
        mapped, numpy_batches(pipeline.reader(windows, 64, pipeline.labels)), strict=True
    ):
        np.testing.assert_array_equal(doubled, 2 * batch.inputs["state"].values)
        np.testing.assert_array_equal(states, batch.labels["states"])


def test_a_config_comes_from_a_python_file_or_a_job(simulated, run, tmp_path):
    assert floorjax.load_config(run.folder / "job.json", simulated) == run.config
    helpers.floorjax("train", config=run.folder / "job.json", data=simulated.folder, out=run.folder)
    (tmp_path / "sizes.py").write_text("WIDTH = 24\n")
    (tmp_path / "mine.py").write_text(
        "import sizes\nfrom floorjax.configs import ami\n\n"
        "def get_config(corpus):\n    return ami.get_config(corpus).changed({'model.width': sizes.WIDTH})\n"
    )
    config = floorjax.load_config(tmp_path / "mine.py", simulated, epochs=2)
    assert (config.model.width, config.optimiser.epochs) == (24, 2)
    for path, cause in [
        (tmp_path / "sizes.py", "must define get_config"),
        (run.folder / "result.json", "is not the job"),
    ]:
        with pytest.raises(floorjax.FloorjaxError, match=cause):
            floorjax.load_config(path, simulated)


def test_a_job_finds_the_run_that_it_started_from(simulated, run, tmp_path):
    start = shutil.copytree(run.folder, tmp_path / "first")
    second = floorjax.train(run.config.changed({"start_from": str(start)}), simulated, tmp_path / "second")
    assert floorjax.load_config(second.folder / "job.json", simulated).start_from == str(start)
    shutil.rmtree(start)
    assert "--start_from" in helpers.refusal(
        "train", config=second.folder / "job.json", data=simulated.folder, out=start
    )


def test_help_lists_each_field_with_its_value_and_meaning(capsys):
    helpers.floorjax("train", "--help", config="ami", epochs=7)
    assert "--optimiser.epochs=7\n      Passes over the training" in capsys.readouterr().out
    helpers.floorjax("study", "--config=person_set", "--help")
    assert "--variants=g,g_a," in capsys.readouterr().out
    assert all(field.meaning for field in floorjax.StudyConfig.of(floorjax.RunConfig()).field_help())


def test_a_short_flag_keeps_its_meaning_when_a_field_is_added():
    class Later(Settings):
        epochs: int = 0
        width: int = 0

    class Grown(floorjax.RunConfig):
        later: Later = Later()

    assert [Grown().path_of(name) for name in ("epochs", "width")] == ["optimiser.epochs", "model.width"]
    with pytest.raises(floorjax.FloorjaxError, match="ambiguous"):
        floorjax.StudyConfig.of(floorjax.RunConfig()).path_of("seed")


def test_a_new_corpus_is_one_file_and_one_line(tmp_path, monkeypatch):
    from floorjax.corpora.registry import CORPORA

    (tmp_path / "my_corpus.py").write_text(
        "from floorjax.corpora.corpus import Corpus\n"
        "from floorjax.corpora.recipe import Facts, Recipe\n"
        "from tests.helpers import meeting\n"
        "read = lambda source, settings: Corpus('mine', [meeting(x, 30, ord(x)) for x in 'ab'])\n"
        "RECIPE = Recipe(read, Facts(annotations_only=True))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(CORPORA, "mine", "my_corpus")
    data = floorjax.prepare("mine", tmp_path / "data", source=tmp_path, bridge_below_ms=300)
    assert data.protocol.bridge_below_ms == 300 and len(data.names("dev")) == 1
    assert floorjax.load_config("person_set", data).base.model.inputs.state == "activity"
