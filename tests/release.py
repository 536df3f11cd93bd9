"""Runs a script with the code of the first release."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

RELEASE = "7611d3e"


def run_released(script, tmp_path_factory):
    """Returns the folder in which the script worked. It can import the release's `tests` too."""
    code, work = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("work")
    parts = ["floorjax", "configs", "data", "launch", "tests"]
    command = ["git", "archive", f"--output={code / 'all.tar'}", RELEASE, *parts]
    if subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True).returncode:
        pytest.skip(f"commit {RELEASE} is not in this checkout")
    with tarfile.open(code / "all.tar") as archive:
        archive.extractall(code, filter="data")
    for name in ("configs", "data", "launch"):
        (code / name).rename(code / "floorjax" / name)
    environment = os.environ | {"PYTHONPATH": str(code)}
    done = subprocess.run([sys.executable, "-c", script], cwd=work, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return work
