"""Commands are killed at random moments, and must then finish with the bits of an uninterrupted run."""

import errno
import multiprocessing
import os
import random
import shutil
import time

import jax
import numpy as np
import pytest

from floorjax.base.hashing import hash_file, hash_value
from floorjax.launch.main import main
from floorjax.runs.run import Run
from tests.helpers import KILLS, floorjax, refusal

# Children fork from a server that has the imports behind it, so that kills land in the work.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["tensorflow_datasets", "tensorflow", "floorjax.studies.run_study", "floorjax.ingest.sources"]
)
TINY = ["--width=8", "--epochs=3", "--checkpoint_seconds=0", "--bfloat16=false"]
COMMANDS = {
    "prepare": "--corpus=simulated --recordings=10 --seconds=60 --out={out}",
    "features": "--data={out} --name=own --kind=vector --source={arrays} --context_ms=0 --privileged=no",
    "train": "--config=easycom --data={data} --out={out} " + " ".join(TINY),
    "study": "--config=loss_structure --data={data} --out={out} --only=lstr-mce --score_on_test=no " + " ".join(TINY),
}


def contents(folder):
    """Every result. Orbax stamps and names its files anew each time, so weights are compared as arrays."""
    found = {}
    for path in folder.rglob("*"):
        parts = path.relative_to(folder).parts
        if path.name == "model":
            found[parts] = hash_value([leaf.tobytes().hex() for leaf in jax.tree.leaves(Run(path.parent).model.params)])
        elif path.is_file() and not any(part[0] == "." or part in ("model", "checkpoints") for part in parts):
            found[parts] = hash_file(path)
    return found


@pytest.mark.parametrize("name", COMMANDS)
def test_a_killed_command_finishes_with_the_same_bits(simulated, tmp_path, name):
    rng, arrays = random.Random(name), tmp_path / "arrays"
    arrays.mkdir()
    for entry in simulated.entries.values() if name == "features" else ():
        np.save(arrays / entry.name, np.random.default_rng(0).random((entry.rows, 2048), np.float32))

    def attempt(out, seconds=300):
        """How long it took, or None if it was killed."""
        if name == "features" and not out.exists():
            shutil.copytree(simulated.folder, out)
        words = [word.format(out=out, data=simulated.folder, arrays=arrays) for word in COMMANDS[name].split()]
        child = PROCESSES.Process(target=main, args=([name, *words],))
        child.start()
        began = time.monotonic()
        child.join(seconds)
        child.kill()
        child.join()
        assert child.exitcode in (0, -9)
        return None if child.exitcode else time.monotonic() - began

    whole, kills, trial = attempt(tmp_path / "whole"), 0, 0
    while kills < KILLS:
        out, trial = tmp_path / f"trial{trial}", trial + 1
        for _ in range(min(3, KILLS - kills)):
            if finished := attempt(out, whole * rng.uniform(0.05, 1)):
                whole = max(min(whole, finished), 0.7 * whole)  # the machine may have become quicker
                break
            kills += 1
        assert attempt(out) and contents(out) == contents(tmp_path / "whole")
    print(f"{name}: {kills} kills in {trial} trials")


def test_a_full_disk_gets_a_message_and_loses_nothing(simulated, tmp_path, monkeypatch):
    flags, sync = {"config": "easycom", "data": simulated.folder}, os.fsync
    floorjax("train", *TINY, out=tmp_path / "whole", **flags)

    def full_after_one_epoch(file):
        if (tmp_path / "cut" / "curves.csv").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(file)

    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", full_after_one_epoch)
        message = refusal("train", *TINY, out=tmp_path / "cut", **flags)
    assert "free some space" in message and str(tmp_path / "cut") in message
    floorjax("train", *TINY, out=tmp_path / "cut", **flags)
    assert contents(tmp_path / "cut") == contents(tmp_path / "whole")
