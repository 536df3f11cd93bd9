import dataclasses
import itertools
import math
import shutil
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from floorjax.base.errors import FloorjaxError
from floorjax.training import devices
from floorjax.training.loop import Task, Training, fit, fit_together
from floorjax.training.optimiser import Optimiser, make_schedule, schedule_values

CONFIG = Optimiser(epochs=4, learning_rate=0.1, clip_norm=0)
STEPS = 40


def noisy_square(params, constants, batch, key):
    return {"square": (((params["w"] - batch + jax.random.normal(key, ())) ** 2).sum(), jnp.float32(len(batch)))}


def task(spoil=lambda epoch, batch: batch, **changes):
    def batches(epoch, first):
        return (spoil(epoch, np.full((2, 1), step % 3, np.float32)) for step in range(first, STEPS))

    return dataclasses.replace(
        Task(noisy_square, {"square": 1}, {"w": np.zeros(1, "f")}, {}, batches, STEPS), **changes
    )


def interrupted(folder):
    def stop(epoch, batch):
        if epoch == 3:
            raise KeyboardInterrupt
        return batch

    with pytest.raises(KeyboardInterrupt):
        fit(task(stop), CONFIG, 0, folder)


@pytest.mark.parametrize("damage", [False, True])
def test_a_resumed_run_has_the_bits_of_a_whole_one(tmp_path, capsys, damage):
    whole = fit(task(), CONFIG, 0, tmp_path / "whole")
    interrupted(tmp_path / "cut")
    for path in (tmp_path / "cut" / "checkpoints" / "120").rglob("*") if damage else ():
        if path.is_file():
            path.write_bytes(path.read_bytes()[:20])
    assert fit(task(), CONFIG, 0, tmp_path / "cut") == whole
    assert f"resuming from step {80 if damage else 120}" in capsys.readouterr().err


def test_the_best_epoch_is_kept_and_stopping_early_follows_the_same_curve(tmp_path):
    scores = iter([0.1, 0.3, math.nan, 0.3])
    best = fit(task(validate=lambda params: {"score": next(scores)}), CONFIG, 0, tmp_path / "a")
    assert best[:2] == fit(task(), CONFIG.changed({"stop_after": 2}), 0, tmp_path / "b")[:2]


def test_runs_of_another_seed_rate_and_length_share_one_compiled_step(tmp_path):
    traced = []

    def loss(params, *rest):
        traced.append(len(params["w"]))
        return noisy_square(params, *rest)

    fit(task(loss=loss), CONFIG, 0, tmp_path / "a")
    fit(task(loss=loss, weights={"square": 2}), CONFIG.changed({"learning_rate": 0.2, "epochs": 2}), 1, tmp_path / "b")
    fit(task(loss=loss, params={"w": np.zeros(5, "f")}), CONFIG, 0, tmp_path / "c")
    assert traced == [1, 5]


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path):
    with pytest.raises(FloorjaxError, match=r"the square loss is not finite at step 81;.*checkpoints/80, is kept"):
        fit(task(lambda epoch, batch: batch + (np.nan if epoch == 2 else 0)), CONFIG, 0, tmp_path)
    assert fit(task(), CONFIG, 0, tmp_path).epoch == 4


def test_a_checkpoint_that_would_fill_the_disk_is_not_begun(tmp_path, monkeypatch):
    interrupted(tmp_path)
    with monkeypatch.context() as patched, pytest.raises(OSError, match=r"No space left.*checkpoints/160"):
        patched.setattr(shutil, "disk_usage", lambda path: types.SimpleNamespace(total=1 << 30, free=1000))
        fit(task(), CONFIG, 0, tmp_path)
    assert sorted(path.name for path in (tmp_path / "checkpoints").iterdir()) == ["120", "80"]


def test_the_schedule_is_lstrs():
    schedule = make_schedule(schedule_values(Optimiser(epochs=4, learning_rate=7e-5, warmup_epochs=1.6), 100))
    for step in (0, 80, 160, 399):
        by_hand = 7e-5 * min(0.3 + 0.7 * step / 160, 1) * (1 + math.cos(math.pi * step / 400)) / 2
        assert schedule(jnp.array(step)) == pytest.approx(by_hand, abs=1e-11)


def test_an_unusable_gpu_stops_training_unless_the_cpu_was_asked_for(tmp_path, monkeypatch):
    (tmp_path / "nvidia0").touch()
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    devices.check_devices("cpu", tmp_path)  # the tests ask for the CPU
    monkeypatch.setattr(
        devices, "jax", type("jax", (), {"config": type("config", (), {"values": {"jax_platforms": None}})})
    )
    devices.check_devices("gpu", tmp_path)
    with pytest.raises(FloorjaxError, match="make install-gpu"):
        devices.check_devices("cpu", tmp_path)


def test_runs_of_any_length_and_progress_train_together_as_they_do_alone(tmp_path, capsys):
    scores = itertools.cycle([0.1, 0.3, 0.2, 0.0])
    cases = [
        (task(), CONFIG, 0),
        (task(weights={"square": 0.1}, steps_per_epoch=7), CONFIG.changed({"learning_rate": 0.3, "epochs": 6}), 1),
        (task(lambda _, batch: -batch, validate=lambda _: {"score": next(scores)}, steps_per_epoch=33), CONFIG, 2),
    ]
    alone = [fit(*case, tmp_path / f"alone{index}") for index, case in enumerate(cases)]
    interrupted(tmp_path / "0")
    together = fit_together([Training(*case, tmp_path / str(index)) for index, case in enumerate(cases)])
    assert "resuming from step 120" in capsys.readouterr().err
    for index, (one, other) in enumerate(zip(alone, together, strict=True)):
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4), one[:3], other[:3])
        assert fit(*cases[index], tmp_path / str(index)) == other  # each left a checkpoint of its own
