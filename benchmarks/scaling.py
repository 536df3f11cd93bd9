"""Times each command and Python call as a user runs it, on input of one size and on ten times as much.

python -m benchmarks.scaling [--only=elan,paper] [--data=FOLDER]
"""

import argparse
import re
import shutil
import tempfile
import wave
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.processes import Usage, run_command, run_python
from floorjax.base.progress import note
from floorjax.base.tables import Cell, Number, Table
from floorjax.report.document import as_text
from tests import layouts
from tests.helpers import meeting
from tests.media import write_movie

SCALES = (1, 10)
SIZES = {"recordings": 60, "clips": 340, "valid": 73, "decisions": 300}  # five minutes a recording
RATE = 16_000
VARIABLES = {"JAX_ENABLE_COMPILATION_CACHE": "false"}
QUICK_PRETRAINING = "--speech.optimiser.epochs=1 --faces.optimiser.epochs=1 --primock_repeats=1"
REVIEW = """
from tests.annotation.support import answer, open_session
with open_session(pathlib.Path("store"), "{0}", "{1}") as session:
    screen = session.next_after(-1)
    for _ in range({{decisions}}):
        screen = answer(session, screen, "ambiguous")
        assert "problem" not in screen
"""
# By name, a command's arguments or, if it has a bracket, Python. Each may read what an earlier one wrote.
STEPS = {
    "--help": "--help",
    "prepare --corpus=simulated": "prepare --corpus=simulated --recordings={recordings} --out=data",
    "events": "events --data=data --out=events.csv",
    "audit": "audit --data=data --out=audit",
    "features": "features --data=data --name=boxes --boxes=faces",
    "train --config=simulated": "train --config=simulated --data=data --epochs=2 --out=run",
    "evaluate": "evaluate --data=data --run=run --out=scores",
    "evaluate --run=pretrained": "evaluate --data=data --run=pretrained --out=pretrained_scores",
    "compare": "compare --data=data --runs=run --predictions=run/predictions --dense_intervals=false --out=comparison",
    "freeze": "freeze --run=run",
    "test": "test --data=data --run=run --out=tested",
    "ledger --declare": "ledger --data=data --declare=0 --reason=none",
    "study --config=person_set": (
        "study --config=person_set --seeds=0 --epochs=1 --pretraining_epochs=1 --data=data --out=study"
    ),
    "study --sweep": "study --config=simulated --seeds=0 --epochs=1 --sweep=learning_rate=1e-3 --data=data --out=sweep",
    "compare --studies": "compare --data=data --studies=sweep --out=side_by_side",
    "paper": "paper --report=sweep --name=base=Ours --out=latex",
    "floorjax.load_dataset, load_config": 'floorjax.load_config("simulated", floorjax.load_dataset("data"))',
    "floorjax.train": 'floorjax.train(floorjax.load_config("simulated", "data", epochs=2), "data", out="own_run")',
    "floorjax.predict": 'floorjax.predict("run", "data", "train")',
    "floorjax.predict, evaluate": 'floorjax.evaluate("data", "train", floorjax.predict("run", "data", "train")).events',
    "floorjax.make_dataset": 'sum(1 for _ in floorjax.make_dataset("simulated", "data"))',
    "annotate mine": "annotate mine --data=data --store=store",
    "annotate prelabel": "annotate prelabel --store=store --rules --never_freeze",
    "annotate review": REVIEW.format("first", "review"),
    "annotate review --mode=second_opinion": REVIEW.format("second", "second_opinion"),
    "annotate log": "annotate log --store=store --out=log.csv",
    "annotate report": "annotate report --store=store --out=workload",
    "annotate export": "annotate export --store=store --out=items.jsonl",
    "annotate export --format=elan": "annotate export --store=store --format=elan --out=item_tiers",
    "prepare --corpus=elan": "prepare --corpus=elan --source=meeting.eaf --out=from_elan",
    "prepare --corpus=textgrid": "prepare --corpus=textgrid --source=meeting.TextGrid --out=from_textgrid",
    "prepare --corpus=table": "prepare --corpus=table --source=meeting.csv --out=from_table",
    "events --format=elan": "events --data=from_table --split=all --format=elan --out=elan_tiers",
    "events --format=textgrid": "events --data=from_table --split=all --format=textgrid --out=textgrid_tiers",
    "prepare --corpus=easycom, with poses": "prepare --corpus=easycom --source=dinner --out=from_easycom",
    "prepare, 4 and 40 speakers": "prepare --corpus=rttm --source=crowd.rttm --out=many_speakers",
    "floorjax.make_dataset, 4 and 40 speakers": (
        'config = floorjax.load_config("ami", "many_speakers", tracks="person_activity", branch="person_set")\n'
        'sum(1 for _ in floorjax.make_dataset(config, "many_speakers", "all"))'
    ),
    "prepare --corpus=rttm": "prepare --corpus=rttm --source=talks --wearer=me --out=heard",
    "extract --backbone=logmel": "extract --backbone=logmel --data=heard --media=talks",
    "train --config=logmel": "train --config=logmel --data=heard --epochs=2 --out=listener",
    "freeze, log-mel": "freeze --run=listener",
    "stream, log-mel": "stream --run=listener --media=all.wav",
    "extract --backbone=cues": "extract --backbone=cues --data=heard --media=talks",
    "stream --run=pretrained": "stream --media=all.wav",
    "forecast, audio": "forecast --media=all.wav --out=audio_forecast",
    "forecast, video with no face": "forecast --media=empty.mp4 --out=video_forecast",
    "sentiment simulate": "sentiment simulate --train={clips} --valid={valid} --test=10 --out=clips",
    "sentiment study": (
        "sentiment study --aligned=clips/aligned_50.pkl --models=concat --seeds=0 --epochs=2 --out=sentiment"
    ),
}
REAL_STEPS = {
    "prepare --corpus=ami": "prepare --corpus=ami --source=real/ami --out=from_ami",
    "pretrain": (
        f"pretrain --ami=real/ami --primock57=real/primock57 --voxconverse=real/voxconverse {QUICK_PRETRAINING} "
        "--out=bundled"
    ),
}


def write_talks(folder: Path, scale: int) -> None:
    """Two people take turns in five minutes of noise, one a file. `all.wav` is as long as all of them."""
    rng, talks, count = np.random.default_rng(0), folder / "talks", 5 * scale
    talks.mkdir()
    for name, minutes in {**{f"talks/{index}": 1 for index in range(count)}, "all": count}.items():
        with wave.open(str(folder / f"{name}.wav"), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            for _ in range(minutes):
                file.writeframes(rng.integers(-3000, 3000, 60 * RATE, np.int16).tobytes())
    for index in range(count):
        (talks / f"{index}.rttm").write_text(rttm_text(str(index), 60, ["me", "you"], rng))


def rttm_text(name: str, seconds: int, people: Sequence[str], rng: np.random.Generator) -> str:
    """Someone starts to talk every four seconds."""
    starts = range(0, seconds, 4)
    turns = zip(starts, rng.uniform(2, 3.8, len(starts)), rng.choice(people, len(starts)), strict=True)
    return "".join(f"SPEAKER {name} 1 {start} {length:.2f} <NA> <NA> {who} <NA> <NA>\n" for start, length, who in turns)


def write_crowd(folder: Path, scale: int) -> None:
    """Forty minutes among four speakers."""
    people = [f"person{index}" for index in range(4 * scale)]
    (folder / "crowd.rttm").write_text(rttm_text("crowd", 2400, people, np.random.default_rng(0)))


def write_meeting(folder: Path, scale: int) -> None:
    """One recording of two hours, in each format of turns."""
    recording = meeting("meeting", 7200 * scale)
    tiers = layouts.speech_tiers(recording)
    layouts.write_elan(folder / "meeting.eaf", tiers)
    layouts.write_textgrid(folder / "meeting.TextGrid", tiers, recording.duration_ms)
    layouts.write_table(folder / "meeting.csv", [recording])


def write_dinner(folder: Path, scale: int) -> None:
    """An EasyCom session of three minutes."""
    session = layouts.as_easycom(meeting("dinner", 180 * scale).views[0], "Session_4")
    layouts.write_easycom(folder / "dinner", session, poses=True)


def write_video(folder: Path, scale: int) -> None:
    """Ten seconds of grey, with noise."""
    images = [np.full((360, 640, 3), 90, np.uint8)] * (100 * scale)
    sound = np.random.default_rng(0).uniform(-0.1, 0.1, 10 * scale * RATE)
    write_movie(folder / "empty.mp4", images, 10, [(0, sound)], RATE, ("mpeg4", "aac"))


def copy_real(data: Path, folder: Path, scale: int) -> None:
    """Five recordings of each of the bundled model's corpora. AMI's first two have gaze; one is train and one dev."""
    with zipfile.ZipFile(data / "ami_annotations.zip") as archive:
        meetings = {name: Path(name).name.partition(".")[0] for name in archive.namelist()}
        with_words = sorted({own for name, own in meetings.items() if name.endswith(".words.xml")})
        kept = ["meetings", *list(dict.fromkeys(["ES2008a", "IS1008a", *with_words]))[: 5 * scale]]
        archive.extractall(folder / "real/ami", [name for name, own in meetings.items() if own in kept])
    for corpus, pattern, count in (("primock57", "*.TextGrid", 8), ("voxconverse", "*.rttm", 5)):
        (folder / "real" / corpus).mkdir()
        for path in sorted((data / "timing" / corpus).glob(pattern))[: count * scale]:
            shutil.copy(path, folder / "real" / corpus)


WRITERS = {
    ("talks", "all.wav"): write_talks,
    ("crowd.rttm",): write_crowd,
    ("meeting.eaf", "meeting.TextGrid", "meeting.csv"): write_meeting,
    ("dinner",): write_dinner,
    ("empty.mp4",): write_video,
}


def paths_in(step: str) -> set[str]:
    """The first part of each flag's value and of each quoted text, which includes every path that the step names."""
    return set(re.findall(r'[="]([\w.]+)', step))


def written_by(step: str) -> str | None:
    """The folder that later steps need this one for."""
    if step.startswith(("annotate mine", "annotate prelabel")) or "open_session" in step:
        return "store"
    flag = {"freeze": "run", "extract": "data"}.get(step.split()[0], "out")
    found = re.search(rf"--{flag}=(\w+)", step)
    return found[1] if found else None


def with_inputs(steps: dict[str, str], chosen: Sequence[str]) -> dict[str, str]:
    """The chosen steps, after those that write what they read."""
    needed: list[str] = []
    for name in reversed(steps):
        if name in chosen or any(written_by(steps[name]) in paths_in(steps[later]) for later in needed):
            needed.append(name)
    return {name: steps[name] for name in reversed(needed)}


def measure(step: str, folder: Path) -> Usage:
    """What a process takes that does this step alone."""
    variables = VARIABLES | {"XDG_STATE_HOME": str(folder / "state")}  # these looks belong in nobody's ledger
    if "(" not in step:
        return run_command(step, folder, variables)
    with_tests = variables | {"PYTHONPATH": str(Path(__file__).parents[1])}
    return run_python(["-c", f"import floorjax, pathlib\n{step}"], folder, with_tests)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="Times the steps whose name holds any of these, given with commas.")
    parser.add_argument("--data", type=Path, help="Holds ami_annotations.zip and timing/, for AMI and pretrain.")
    options = parser.parse_args()
    steps = STEPS | (REAL_STEPS if options.data else {})
    rows: dict[str, list[Cell]] = {x: [x] for x in steps if any(word in x for word in options.only.split(","))}
    if not rows:
        parser.error(f"--only matches none of: {'; '.join(steps)}")
    steps = with_inputs(steps, list(rows))
    paths = set().union(*map(paths_in, steps.values()))
    for scale in SCALES:
        sizes = {name: size * scale for name, size in SIZES.items()}
        with tempfile.TemporaryDirectory() as folder:
            for files, write in WRITERS.items():
                if paths.intersection(files):
                    write(Path(folder), scale)
            if "real" in paths:
                copy_real(options.data, Path(folder), scale)
            for name, step in steps.items():
                _, cpu_seconds, peak_mib = measure(step.format(**sizes), Path(folder))
                note(f"{name} at {scale}x: {cpu_seconds:.1f} s, {peak_mib} MiB")
                if name in rows:
                    rows[name] += [Number(cpu_seconds, scale=1, digits=1), peak_mib]
    columns = [f"{unit} at {scale}x" for scale in SCALES for unit in ("CPU s", "MiB")]
    print(as_text([Table("scaling", "Time and peak memory", ["command", *columns], list(rows.values()))]))


if __name__ == "__main__":
    main()
