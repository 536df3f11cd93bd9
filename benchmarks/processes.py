"""Runs a floorjax command as a user does, in a process of its own, and says what it took."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURED = """
import json, resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10]))
"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: int


def run_command(command: str, folder: Path, variables: Mapping[str, str]) -> Usage:
    """`run_python` of this command."""
    return run_python(["-m", "floorjax.launch.main", *command.split()], folder, variables)


def run_python(arguments: Sequence[str], folder: Path, variables: Mapping[str, str]) -> Usage:
    """In `folder`, which also keeps what it compiles, so that the first command there starts with nothing."""
    folder.mkdir(exist_ok=True)
    words = [sys.executable, "-c", _MEASURED, sys.executable, "-P", *arguments]
    kept = {name: value for name, value in os.environ.items() if "COMPILATION_CACHE" not in name}
    environment, began = kept | {"XDG_CACHE_HOME": str(folder / "cache"), **variables}, time.perf_counter()
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, check=True)
    status, cpu_seconds, peak_mib = json.loads(done.stdout)
    if status:
        raise SystemExit(f"python {' '.join(arguments)} failed:\n{done.stderr}")
    return Usage(time.perf_counter() - began, cpu_seconds, peak_mib)
