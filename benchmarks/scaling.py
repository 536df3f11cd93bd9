"""Times each command as a user runs it, on simulated input of one size and on ten times as much.

python -m benchmarks.scaling
"""

import re
import tempfile
import wave
from pathlib import Path

import numpy as np

from benchmarks.processes import run_command
from floorjax.base.progress import progress
from floorjax.base.tables import Cell, Number, Table
from floorjax.report.document import as_text

SCALES = (1, 10)
SIZES = {"recordings": 60, "talks": 5, "clips": 340, "valid": 73}  # five minutes a recording, and one a talk
RATE = 16_000
COMMANDS = (
    "--help",
    "prepare --corpus=simulated --recordings={recordings} --out=data",
    "events --data=data --out=events.csv",
    "audit --data=data --out=audit",
    "features --data=data --name=boxes --boxes=faces",
    "train --config=simulated --data=data --epochs=2 --out=run",
    "evaluate --data=data --run=run --out=scores",
    "compare --data=data --runs=run --predictions=run/predictions --dense_intervals=false --out=comparison",
    "freeze --run=run",
    "test --data=data --run=run --out=test",
    "study --config=person_set --seeds=0 --epochs=1 --pretraining_epochs=1 --data=data --out=study",
    "annotate mine --data=data --store=store",
    "annotate prelabel --store=store --rules --never_freeze",
    "annotate report --store=store --out=workload",
    "annotate export --store=store --out=items.jsonl",
    "prepare --corpus=rttm --source=talks --wearer=me --out=heard",
    "extract --backbone=logmel --data=heard --media=talks",
    "train --config=logmel --data=heard --epochs=2 --out=listener",
    "freeze --run=listener",
    "stream --run=listener --media=all.wav",
    "sentiment simulate --train={clips} --valid={valid} --test=10 --out=clips",
    "sentiment study --aligned=clips/aligned_50.pkl --models=concat --seeds=0 --epochs=2 --out=sentiment",
)


def write_talks(folder: Path, count: int) -> None:
    """Two people take turns in minutes of noise. `all.wav` is as long as all of them."""
    rng, talks = np.random.default_rng(0), folder / "talks"
    talks.mkdir()
    for name, minutes in {**{f"talks/{index}": 1 for index in range(count)}, "all": count}.items():
        with wave.open(str(folder / f"{name}.wav"), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            for _ in range(minutes):
                file.writeframes(rng.integers(-3000, 3000, 60 * RATE, np.int16).tobytes())
    for index in range(count):
        turns = zip(range(0, 60, 4), rng.uniform(2, 3.8, 15), rng.choice(["me", "you"], 15), strict=True)
        lines = [f"SPEAKER {index} 1 {start} {length:.2f} <NA> <NA> {who} <NA> <NA>\n" for start, length, who in turns]
        (talks / f"{index}.rttm").write_text("".join(lines))


def main() -> None:
    rows: list[list[Cell]] = [[re.split(r" --(?!corpus|config)", command)[0]] for command in COMMANDS]
    for scale in SCALES:
        sizes = {name: size * scale for name, size in SIZES.items()}
        with tempfile.TemporaryDirectory() as folder:
            write_talks(Path(folder), sizes["talks"])
            for row, command in zip(rows, progress(COMMANDS, f"size {scale}"), strict=True):
                usage = run_command(command.format(**sizes), Path(folder), {"JAX_ENABLE_COMPILATION_CACHE": "false"})
                row += [Number(usage.cpu_seconds, scale=1, digits=1), usage.peak_mib]
    columns = [f"{unit} at {scale}x" for scale in SCALES for unit in ("CPU s", "MiB")]
    print(as_text([Table("scaling", "Time and peak memory", ["command", *columns], rows)]))


if __name__ == "__main__":
    main()
