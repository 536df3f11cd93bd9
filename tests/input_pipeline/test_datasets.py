import shutil
import subprocess
import sys
import weakref

import numpy as np
import pytest
import tensorflow_datasets as tfds

from floorjax.base.errors import FloorjaxError
from floorjax.features.stream import Block, StreamSpec
from floorjax.input_pipeline.datasets import numpy_batches, training_batches
from floorjax.input_pipeline.pipeline import InputPipeline
from floorjax.input_pipeline.windows import Batching, epoch_windows, span_windows
from floorjax.models.config import Inputs
from floorjax.store.prepared import PreparedDataset
from floorjax.store.streams import add_stream

SPEC = StreamSpec(name="place", kind="vector", shape=(2,), dtype="float32", privileged=False, per_view=False, origin={})


@pytest.fixture
def data(simulated, tmp_path):
    """Has a stream in which each row holds its recording's number and its own."""
    data = PreparedDataset(shutil.copytree(simulated.folder, tmp_path / "data"))
    places = (np.stack(np.broadcast_arrays(i, np.arange(e.rows)), 1) for i, e in enumerate(data.entries.values()))
    add_stream(
        data, SPEC, (Block(name, x, np.ones(len(x), bool)) for name, x in zip(data.entries, places, strict=True))
    )
    return data


@pytest.mark.parametrize(("window", "context"), [(1, 0), (7, 3), (100, 20)])
def test_an_epoch_scores_each_training_row_once_and_crosses_no_break(data, window, context):
    names, batching = list(data.entries), Batching(batch_size=50, window_rows=window, context_rows=context)
    (windows,) = epoch_windows(span_windows(data, data.names("train")), batching, 0, 1)
    scored = []
    for batch in numpy_batches(InputPipeline(data, Inputs(state="place")).reader(windows, window + context)):
        values, mask = batch.inputs["state"]
        scored += map(tuple, values[batch.loss_mask].astype(int).tolist())
        for read in (lane[own].astype(int) for lane, own in zip(values, mask, strict=True) if own.any()):
            assert len(set(data.recording(names[read[0, 0]]).span_start[read[:, 1]])) == 1
    entries = [(names.index(name), data.entries[name]) for name in data.names("train")]
    assert sorted(scored) == [(index, row) for index, e in entries for span in e.row_spans for row in range(*span)]


def test_an_epoch_is_the_same_in_small_parts_and_from_any_step(simulated, monkeypatch):
    spans, batching = span_windows(simulated, simulated.names("train")), Batching(batch_size=7, window_rows=5)
    (whole,) = epoch_windows(spans, batching, 0, 0)
    monkeypatch.setattr("floorjax.input_pipeline.windows._WINDOWS_AT_ONCE", 30)
    parts = list(epoch_windows(spans, batching, 0, 0, first_step=3))
    assert len(parts[0]) == 4 and np.array_equal(np.concatenate(parts), whole[3:])


@pytest.mark.parametrize("batches", [numpy_batches, training_batches])
def test_a_finished_epoch_is_let_go(simulated, batches):
    (windows,) = epoch_windows(span_windows(simulated, simulated.names("dev")), Batching(), 0, 0)
    assert list(batches(InputPipeline(simulated, Inputs()).reader(windows, 80)))
    alive = weakref.ref(windows)
    del windows
    assert alive() is None


def test_normalisation_uses_the_given_recordings_alone(data):
    centre, spread = InputPipeline(data, Inputs(state="place")).norm_stats([list(data.entries)[3]])["state"]
    assert (centre[0], spread[0]) == (3, 1)


@pytest.mark.parametrize("damage", [lambda x: x[:-3000], lambda x: x[:500] + bytes(40) + x[540:], lambda x: b""])
def test_a_stream_is_a_versioned_tfds_dataset_and_damage_is_noticed(data, damage):
    folder = data.folder / "streams" / "place" / "1.0.0"
    assert tfds.builder_from_directory(folder).info.splits["rows"].num_examples == len(data.entries)
    (records,) = folder.glob("*.array_record*")
    records.write_bytes(damage(records.read_bytes()))
    with pytest.raises(FloorjaxError, match="place: damaged"):
        _ = InputPipeline(data, Inputs(state="place")).columns


def test_preparing_and_forecasting_do_without_tensorflow(tmp_path):
    script = f"""
import sys, floorjax
data = floorjax.prepare("simulated", {str(tmp_path)!r}, recordings=3, seconds=20)
assert not {{"tensorflow", "jax"}} & set(sys.modules)
assert floorjax.predict("pretrained", data, "dev") and "tensorflow" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
