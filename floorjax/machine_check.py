"""Checks a machine end to end on a small simulated corpus: what it trains, resumes and forecasts must be right."""

import functools
import importlib.util
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from floorjax import api
from floorjax.base.errors import FloorjaxError
from floorjax.input_pipeline.columns import view_names
from floorjax.runs.predict import forecast
from floorjax.runs.run import PREDICTIONS, RESULT, Run
from floorjax.runs.train import train_run
from floorjax.store.lazy_tensorflow import has_tensorflow
from floorjax.store.predictions import Forecast
from floorjax.store.prepared import PreparedDataset
from floorjax.streaming.forecaster import Forecaster
from floorjax.studies.study import run_folder
from floorjax.training.checkpoints import saved_steps
from floorjax.training.devices import announce_devices, versions
from floorjax.training.model_files import MODEL

_LEARNT_MAP = 0.5  # an untrained model gets under 0.4
_FORECAST_TOLERANCE = 1e-4  # of a probability, from the same weights
_RESUMING_TOLERANCE = 0.02  # of a probability, after training by the same program
_STUDY_TOLERANCE = 0.1  # likewise, by another: a GPU's 10-bit rounding grows to half of it, and a mix-up to thrice
_STREAMED_ROWS = 100


class Outcome(NamedTuple):
    """How one check went."""

    name: str
    passed: bool
    seconds: float
    remark: str


class Checks:
    """Each check returns what it found, or raises."""

    NAMES = ("devices", "training", "cpu", "streaming", "resuming", "wide", "study", "pytorch")

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def outcomes(self, names: Sequence[str] = NAMES) -> Iterator[Outcome]:
        """Runs the checks in turn. One that fails does not stop the others."""
        for name in names:
            check: Callable[[], str] = getattr(self, name)
            began = time.monotonic()
            try:
                passed, remark = True, check()
            except Exception as error:  # a broken driver or library may raise anything
                passed, remark = False, f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
            yield Outcome(name, passed, time.monotonic() - began, remark)

    @functools.cached_property
    def _data(self) -> PreparedDataset:
        return api.prepare("simulated", self.folder / "data", recordings=20)

    @functools.cached_property
    def _run(self) -> Run:
        return train_run(api.load_config("simulated", self._data), self._data, self.folder / "run", verbose=False)

    def _forecasts(self, run: Run) -> dict[str, Forecast]:
        return run.forecasts(self._data, self._data.names("dev"))

    def devices(self) -> str:
        """JAX starts, and leaves no GPU idle."""
        announce_devices()
        reader = "tf.data" if has_tensorflow() else "a thread, since TensorFlow is absent"
        kind = jax.local_devices()[0].device_kind
        return f"{jax.local_device_count()} x {kind} with JAX {versions()['jax']}; batches come from {reader}"

    def training(self) -> str:
        """A GRU learns."""
        return self._learnt(self._run)

    def cpu(self) -> str:
        """The CPU forecasts what the device does."""
        if jax.default_backend() == "cpu":
            return "skipped, since the device is the CPU"
        with jax.default_device(jax.devices("cpu")[0]):
            on_cpu = dict(forecast(self._run.model, self._run.pipeline(self._data), self._data.names("dev")))
        return _agreement(self._forecasts(self._run), on_cpu, _FORECAST_TOLERANCE)

    def streaming(self) -> str:
        """Row by row, it forecasts what it does for whole recordings."""
        entry, run = self._data.entries[self._data.names("dev")[0]], self._run
        view, rows = entry.views[0], range(*entry.row_spans[0])[:_STREAMED_ROWS]
        columns = {run.job.streams[role].name: x.values for role, x in run.pipeline(self._data).columns.items()}
        index, forecaster = view_names(self._data).index(view), Forecaster(run.model, run.job.streams)
        state, streamed = forecaster.start(), []
        for row in rows:
            given = {name: column.mapped()[column.first_rows[index] + row] for name, column in columns.items()}
            decision, state = forecaster.step(state, given)
            streamed.append(decision.dense)
        return _within(np.array(streamed) - np.asarray(self._forecasts(run)[view].dense)[rows], _FORECAST_TOLERANCE)

    def resuming(self) -> str:
        """From the last checkpoint but one, it comes to the same model."""
        folder, unwanted = self.folder / "resumed", shutil.ignore_patterns(RESULT, MODEL, PREDICTIONS)
        checkpoints = shutil.copytree(self._run.folder, folder, ignore=unwanted) / "checkpoints"
        shutil.rmtree(checkpoints / str(saved_steps(checkpoints)[-1]))
        resumed = train_run(self._run.config, self._data, folder, verbose=False)
        return _agreement(self._forecasts(self._run), self._forecasts(resumed), _RESUMING_TOLERANCE)

    def wide(self) -> str:
        """EasyCom's wide MLP learns, in bfloat16 where the device has it."""
        run = train_run(api.load_config("easycom", self._data), self._data, self.folder / "wide", verbose=False)
        return f"{self._learnt(run)} in {run.result.precision}"

    def study(self) -> str:
        """A study of nine runs gets its report, and one of them is what it would be if it were trained alone."""
        config = api.load_config("person_set", self._data, only=["g_a", "wearer_set"], epochs=2, pretraining_epochs=1)
        out, seed = api.study(config, self._data, self.folder / "study").folder, config.seeds[-1]
        among, start = Run(run_folder(out, "wearer_set", seed, None)), run_folder(out, "g_a", seed, None, "pretraining")
        own = among.config.changed({"start_from": str(start)})
        alone = train_run(own, self._data, self.folder / "alone", verbose=False)
        return _agreement(self._forecasts(among), self._forecasts(alone), _STUDY_TOLERANCE)

    def pytorch(self) -> str:
        """The extractors' PyTorch works beside JAX."""
        if not importlib.util.find_spec("transformers"):
            return "skipped, since the media extra is absent"
        from floorjax.extraction.pretrained import convolution_error

        device = "cuda" if jax.default_backend() == "gpu" else "cpu"
        return f"a convolution on {device} {_within(convolution_error(device), _FORECAST_TOLERANCE)}"

    def _learnt(self, run: Run) -> str:
        if not (score := api.evaluate(self._data, run=run).summary["dense"]["mean_map"]) > _LEARNT_MAP:
            raise FloorjaxError(f"the mean mAP is {100 * score:.1f}, but must be over {100 * _LEARNT_MAP:.0f}")
        return f"{100 * score:.1f} mean mAP (simulated)"


def _agreement(one: Mapping[str, Forecast], other: Mapping[str, Forecast], tolerance: float) -> str:
    pairs = ((np.asarray(own.dense), np.asarray(other[view].dense), own.valid) for view, own in one.items())
    return _within(np.concatenate([(ours - theirs)[valid] for ours, theirs, valid in pairs]), tolerance)


def _within(differences: np.ndarray, tolerance: float) -> str:
    if not (largest := np.abs(differences).max()) <= tolerance:
        raise FloorjaxError(f"differs by {largest:.2g}, but may by {tolerance:g}")
    return f"differs by {largest:.2g} at most"
