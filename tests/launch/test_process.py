import contextlib
import os
import subprocess
import sys
import tempfile

import jax.numpy as jnp
import pytest

from floorjax.launch.command import Command
from floorjax.launch.process import one_gpu

SCRIPT = """
from floorjax.launch.command import Command

@Command("").launcher
def main():
    import jax
    jax.monitoring.register_event_listener(lambda name, **_: name.endswith("cache_hits") and print("kept"))
    print(jax.jit(lambda x: 3 * x)(2))

main([])
"""


def test_compiled_code_is_kept_for_a_month_and_a_damaged_entry_is_harmless(tmp_path):
    def run():
        variables = {"XDG_CACHE_HOME": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        variables |= {"PATH": os.environ["PATH"], "JAX_PLATFORMS": "cpu"}
        done = subprocess.run([sys.executable, "-c", SCRIPT], env=variables, capture_output=True, text=True)
        assert not done.stderr
        return done.stdout.split()

    assert run() == ["6"]
    (entry,) = tmp_path.glob("floorjax/compiled/*/*")
    entry.write_bytes(entry.read_bytes()[:100])
    assert run() == ["6"]
    os.utime(entry, (0, 0))
    assert run() == ["6"] and run() == ["kept", "6"]


def test_workers_take_the_gpus_in_turn_and_give_them_back(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name in ("nvidia0", "nvidia3", "nvidiactl"):
        (tmp_path / name).touch()

    def taken(visible, workers):
        with contextlib.ExitStack() as stack:
            for _ in range(workers):
                monkeypatch.setattr(os, "environ", dict(visible))
                stack.enter_context(one_gpu(tmp_path))
                yield os.environ.get("CUDA_VISIBLE_DEVICES")

    assert list(taken({}, 3)) == ["0", "1", "0"]
    assert list(taken({"CUDA_VISIBLE_DEVICES": "5,0,MIG-a/1"}, 4)) == ["5", "0", "MIG-a/1", "5"]
    assert list(taken({"CUDA_VISIBLE_DEVICES": ""}, 2)) == ["", ""]


def test_running_out_of_memory_ends_in_one_line():
    with pytest.raises(SystemExit, match=r"floorjax: out of memory; .* lower --batch_size"):
        Command("").launcher(lambda: jnp.ones(1 << 50, bool).block_until_ready())([])
    with pytest.raises(ZeroDivisionError):
        Command("").launcher(lambda: 1 / 0)([])
