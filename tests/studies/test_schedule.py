"""However a study's runs are spread over threads and steps, they are those of one run after another."""

import threading
import time
from concurrent.futures import CancelledError

import jax
import numpy as np
import pytest

from floorjax.base.errors import FloorjaxError
from floorjax.base.threads import raise_if_cancelled
from floorjax.configs import easycom
from floorjax.runs import train
from floorjax.runs.run import Run
from floorjax.runs.train import Fit, Fold
from floorjax.studies import schedule
from floorjax.studies.schedule import ONE_BY_ONE, Capacity, work_through

TINY = {"width": 8, "epochs": 2, "readout": "dense", "bfloat16": False, "learning_rate": 5e-3, "batch_size": 128}


def fits(data, out):
    """A base, and frozen continuations of two seeds on folds of two sizes."""
    config, names, dev = easycom.get_config("simulated").changed(TINY), data.names("train"), data.names("dev")
    frozen = config.changed({"branch": "feedforward", "freeze_start": True, "start_from": str(out / "base")})
    later = [
        Fit(out / f"{seed}-{size}", frozen.changed({"seed": seed}), Fold(names[:size], dev))
        for seed in (0, 1)
        for size in (2, 5)
    ]
    return [*later, Fit(out / "base", config, Fold(names))]


@pytest.fixture(scope="module")
def one_by_one(simulated, tmp_path_factory):
    work_through(fits(simulated, out := tmp_path_factory.mktemp("study")), simulated, out, ONE_BY_ONE)
    return out


@pytest.mark.parametrize(
    ("capacity", "room", "sizes", "tolerance"),
    [(Capacity(3, 1), 1, [1] * 5, 0), (Capacity(1, 4), 4, [1, 4], 1e-4), (Capacity(1, 4), 3, [1, 4, 1, 1, 1, 1], 0)],
)
def test_the_runs_are_the_same(simulated, one_by_one, tmp_path, monkeypatch, capacity, room, sizes, tolerance):
    seen, fit_together = [], train.fit_together

    def with_little_memory(trainings):
        seen.append(len(trainings))
        if len(trainings) > room:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 9 bytes")
        return fit_together(trainings)

    monkeypatch.setattr(train, "fit_together", with_little_memory)
    work_through(planned := fits(simulated, tmp_path), simulated, tmp_path, capacity)
    assert seen == sizes
    for fit in planned:
        ours, theirs = (Run(out / fit.folder.name) for out in (tmp_path, one_by_one))
        assert ours.result.selected_epoch == theirs.result.selected_epoch
        jax.tree.map(
            lambda a, b: np.testing.assert_allclose(a, b, 0, tolerance), ours.model.params, theirs.model.params
        )


def test_an_error_in_one_run_stops_the_others(simulated, tmp_path, monkeypatch):
    both, stopped = threading.Barrier(2), []

    def train_together(group, data):
        if both.wait(30):
            raise FloorjaxError("diverged")
        with pytest.raises(CancelledError):
            for _ in range(3000):
                raise_if_cancelled()
                time.sleep(0.01)
        stopped.append(group)

    monkeypatch.setattr(schedule, "train_together", train_together)
    base = fits(simulated, tmp_path)[-1]
    with pytest.raises(FloorjaxError, match="diverged"):
        work_through([base, base._replace(folder=tmp_path / "other")], simulated, tmp_path, Capacity(2, 1))
    assert len(stopped) == 1
