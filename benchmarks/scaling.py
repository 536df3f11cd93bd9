"""Times each command as a user runs it, on a simulated corpus of the usual size and on one ten times as large.

python -m benchmarks.scaling
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from floorjax.base.progress import progress
from floorjax.base.tables import Cell, Number, Table
from floorjax.report.document import as_text

RECORDINGS = (60, 600)  # of five minutes each
COMMANDS = (
    "--help",
    "prepare --corpus=simulated --recordings={recordings} --out=data",
    "events --data=data --out=events.csv",
    "audit --data=data --out=audit",
    "features --data=data --name=boxes --boxes=faces",
    "train --config=simulated --data=data --out=run",
    "evaluate --data=data --run=run --out=scores",
    "compare --data=data --runs=run --predictions=run/predictions --dense_intervals=false --out=comparison",
    "freeze --run=run",
    "test --data=data --run=run --out=test",
    "annotate mine --data=data --store=store",
    "annotate export --store=store --out=items.jsonl",
)


def measure(command: str, folder: Path) -> list[Cell]:
    """Seconds and peak MiB."""
    began = time.perf_counter()
    with (folder / "log").open("w") as log:
        words = [sys.executable, "-m", "floorjax.launch.main", *command.split()]
        _, status, usage = os.wait4(subprocess.Popen(words, cwd=folder, stdout=log, stderr=log).pid, 0)
    if status:
        raise SystemExit(f"floorjax {command} failed:\n{(folder / 'log').read_text()}")
    return [Number(time.perf_counter() - began, scale=1, digits=2), usage.ru_maxrss >> 10]


def main() -> None:
    rows: list[list[Cell]] = [[command.partition(" --")[0]] for command in COMMANDS]
    for recordings in RECORDINGS:
        with tempfile.TemporaryDirectory() as folder:
            for row, command in zip(rows, progress(COMMANDS, f"{recordings} recordings"), strict=True):
                row += measure(command.format(recordings=recordings), Path(folder))
    columns = [f"{unit} at {recordings}" for recordings in RECORDINGS for unit in ("s", "MiB")]
    print(as_text([Table("scaling", "Time and peak memory by number of recordings", ["command", *columns], rows)]))


if __name__ == "__main__":
    main()
