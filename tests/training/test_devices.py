"""Real processes: two devices in one, and two on loopback, of which one is started by flags and one as Slurm would."""

import os
import re
import shutil
import socket
import subprocess
import sys
from unittest import mock

import jax
import numpy as np
import pytest

from floorjax.runs.run import Run
from floorjax.training.checkpoints import saved_steps
from floorjax.training.hosts import join
from tests.helpers import floorjax

# Batches of 7 split unevenly, the last one is short, and windows have masked context and padding.
FLAGS = {"config": "simulated", "epochs": 2, "batch_size": 7, "learning_rate": 1e-3, "checkpoint_seconds": 0}


def start(devices=1, variables=(), **flags):
    arguments = [f"--{name}={value}" for name, value in (FLAGS | flags).items()]
    environment = os.environ | dict(variables) | {"XLA_FLAGS": f"--xla_force_host_platform_device_count={devices}"}
    command = [sys.executable, "-m", "floorjax.launch.train", *arguments]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)


def test_more_devices_and_more_processes_give_the_same_parameters(simulated, tmp_path, capsys):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        hosts = {"coordinator": f"127.0.0.1:{probe.getsockname()[1]}", "out": tmp_path / "hosts"}
    children = {"devices: 2 x cpu": start(2, data=simulated.folder, out=tmp_path / "devices")}
    slurm = {"JOB_ID": "1", "STEP_NODELIST": "127.0.0.1", "STEP_NUM_NODES": "1", "PROCID": "1", "LOCALID": "1"}
    slurm = {f"SLURM_{name}": value for name, value in (slurm | {"NTASKS": "2", "STEP_NUM_TASKS": "2"}).items()}
    children["in process 0 of 2"] = start(data=simulated.folder, processes=2, process_id=0, **hosts)
    children["in process 1 of 2"] = start(data=simulated.folder, variables=slurm, **hosts)
    try:
        floorjax("train", data=simulated.folder, out=tmp_path / "one", **FLAGS)
        for announcement, child in children.items():
            messages = child.communicate(timeout=400)[1]
            assert child.returncode == 0 and announcement in messages, messages
    finally:
        for child in children.values():
            child.kill()
    resumed = shutil.copytree(tmp_path / "hosts", tmp_path / "resumed")  # on one device, from two hosts' first epoch
    (resumed / "result.json").unlink()
    first, last = saved_steps(resumed / "checkpoints")
    shutil.rmtree(resumed / "checkpoints" / str(last))
    floorjax("train", data=simulated.folder, out=resumed, **FLAGS)
    assert f"resuming from step {first}" in capsys.readouterr().err

    one = Run(tmp_path / "one").model.params
    for run, devices in ((Run(tmp_path / "devices"), 2), (Run(tmp_path / "hosts"), 2), (Run(resumed), 1)):
        assert len(run.result.devices) == devices
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5), one, run.model.params)


@pytest.mark.parametrize(
    ("variables", "gpus"),
    [
        ({"CUDA_VISIBLE_DEVICES": "0"}, [0]),
        ({"CUDA_VISIBLE_DEVICES": "2,3", "SLURM_GPUS_PER_TASK": "2"}, [0, 1]),
        ({"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, None),  # JAX then takes number SLURM_LOCALID
    ],
)
def test_a_slurm_task_uses_the_gpus_that_it_sees_and_listens_on_one_address(monkeypatch, variables, gpus):
    slurm = {"STEP_NUM_TASKS": "4", "LOCALID": "1", "JOB_ID": "7", "STEP_NODELIST": "r[2-3]n[08,11-12],big"}
    monkeypatch.setattr(os, "environ", {f"SLURM_{name}": value for name, value in slurm.items()} | variables)
    monkeypatch.setattr(jax.distributed, "initialize", initialize := mock.Mock())
    join(None, None, None)
    (address, *_), options = initialize.call_args
    assert re.fullmatch(r"r2n08:6\d{4}", address) and options["coordinator_bind_address"] == address
    assert options["local_device_ids"] == gpus
