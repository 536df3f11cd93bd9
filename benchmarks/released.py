"""Whole commands beside those of the first release, start-up and compilation included."""

import dataclasses
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import av
import ml_dtypes
import numpy as np
import pandas

from benchmarks.measure import ON_GPU, TORCH_DEVICE, Ratio, require_agreement, seconds_of
from benchmarks.processes import Usage, run_command
from benchmarks.random_omni import sizes_of_3b, write_omni
from floorjax.base.errors import error_context
from floorjax.base.progress import note
from floorjax.extraction.clips import generated_scene
from floorjax.store.prepared import PreparedDataset
from floorjax.store.streams import open_stream, stream_names
from floorjax.timeline.clock import ROW_MS

COMMIT = "7611d3e"
_STUDY_TOLERANCE = 0.005  # rounding grows over the steps
SIDES = ("released", "ours")
_OMNI_ROWS, _OMNI_NARROWER, _OMNI_DTYPE = (300, 1, "bfloat16") if ON_GPU else (40, 16, "float32")


@dataclasses.dataclass(frozen=True)
class Sides:
    """Runs a command with both codes, each in a folder of its own."""

    folder: Path

    @classmethod
    def unpacked(cls, folder: Path) -> "Sides":
        """With the release's code from this checkout's history, laid out as it is installed."""
        with error_context(f"commit {COMMIT} is needed, from a whole clone", OSError, subprocess.CalledProcessError):
            archive = subprocess.run(["git", "archive", COMMIT], capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder / "code", filter="data")
        for name in ("configs", "data", "launch"):
            shutil.move(folder / "code" / name, folder / "code" / "floorjax")
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder / "code" / "floorjax"], check=True)
        return cls(folder)

    def run(self, side: str, command: str) -> Usage:
        note(f"{side}: floorjax {command}")
        code = {"PYTHONPATH": os.pathsep.join(filter(None, [str(self.folder / "code"), os.getenv("PYTHONPATH")]))}
        usage = run_command(command, self.folder / side, code if side == "released" else {})
        note(f"  {usage.seconds:.1f} s, {usage.cpu_seconds:.1f} s of CPU")
        return usage

    def both(self, command: str) -> list[Usage]:
        return [self.run(side, command) for side in SIDES]

    def ratio(self, name: str, target: float | None, theirs: Usage, ours: Usage) -> Ratio:
        remark = f"{theirs.peak_mib} MiB against our {ours.peak_mib}"
        return Ratio(f"{name}_vs_released", seconds_of(theirs), seconds_of(ours), target, remark)

    def require_same_map(self, path: str, tolerance: float) -> None:
        """Of a run's scores, or of each of a study's models."""
        summaries = [json.loads((self.folder / side / path / "summary.json").read_text()) for side in SIDES]
        theirs, ours = ([x["dense"]["mean_map"] for x in each.get("models", {"": each}).values()] for each in summaries)
        require_agreement(f"the mean mAP in {path}", ours, theirs, tolerance)

    def require_same_last_epochs(self, path: str) -> None:
        """Of each of a study's runs. Selected epochs will not do: rounding alone decides among nearly equal ones."""
        curves = (sorted((self.folder / side / path).glob("runs/*/*/curves.csv")) for side in SIDES)
        theirs, ours = ([pandas.read_csv(file)["dev/mean_map"].iloc[-1] for file in files] for files in curves)
        require_agreement(f"the last epochs' mean mAP in {path}", ours, theirs, _STUDY_TOLERANCE)

    def study(self, side: str, flags: str) -> Usage:
        """Both run the release's person_set config, because today's has more arms."""
        config = "person_set" if side == "released" else self.folder / "code/floorjax/configs/person_set.py"
        return self.run(side, f"study --config={config} --data=data {flags}")


def small_commands(sides: Sides, scale: float) -> Iterator[Ratio]:
    yield sides.ratio("prepare", 3, *sides.both("prepare --corpus=simulated --recordings=10 --out=data"))
    yield sides.ratio("features", 3, *sides.both("features --data=data --name=boxes --boxes=faces"))
    datasets = [PreparedDataset(sides.folder / side / "data") for side in SIDES]
    if len({tuple(open_stream(data, name).digest for name in stream_names(data)) for data in datasets}) > 1:
        raise SystemExit("floorjax and the release stored different streams")
    sides.run("released", "train --config=simulated --data=data --epochs=1 --out=../run")
    # Training saved its forecasts of dev, so only another split needs the model.
    yield sides.ratio("evaluate", 3, *sides.both("evaluate --data=data --run=../run --split=train --out=scores"))
    sides.require_same_map("scores", 1e-5)


def demo(sides: Sides, scale: float) -> Iterator[Ratio]:
    yield sides.ratio("demo", 2, *sides.both("demo --out=demo"))


def study(sides: Sides, scale: float) -> Iterator[Ratio]:
    sides.both(f"prepare --corpus=simulated --recordings={max(10, round(60 * scale))} --out=data")
    theirs, ours = (sides.study(side, "--out=study") for side in SIDES)
    sides.require_same_last_epochs("study")
    yield sides.ratio("study", 2.5, theirs, ours)
    yield sides.ratio("second_study", None, theirs, sides.study("ours", "--out=second"))


def ami_gaze(sides: Sides, scale: float, ami: Path) -> Iterator[Ratio]:
    """A small arm, a middling one and the largest, with one seed: a pre-training and 18 fits."""
    yield sides.ratio("prepare_ami", None, *sides.both(f"prepare --corpus=ami --source={ami.absolute()} --out=data"))
    flags = "--folds=cross_fit --selection=last --refit=false --seeds=0 --only=g_a,temporal_control,wearer_set"
    usages = [sides.study(side, f"{flags} --epochs={max(1, round(3 * scale))} --out=study") for side in SIDES]
    sides.require_same_map("study", _STUDY_TOLERANCE)
    yield sides.ratio("ami_gaze", 2.5, *usages)


def omni(sides: Sides, scale: float) -> Iterator[Ratio]:
    """One of two shards, which stores no stream, so that the release does without TensorFlow."""
    folder, rows = sides.folder, max(10, round(_OMNI_ROWS * scale))
    model = write_omni(folder / "model", sizes_of_3b(_OMNI_NARROWER), TORCH_DEVICE.type, _OMNI_DTYPE)
    _write_talks(folder / "talks", rows)
    sides.run("ours", "prepare --corpus=rttm --source=../talks --wearer=me --out=data")
    shutil.copytree(folder / "ours" / "data", folder / "released" / "data")
    flags = f"--omni.model={model} --omni.dtype={_OMNI_DTYPE} --shard=0/2"
    usages = sides.both(f"extract --backbone=omni --data=data --media=../talks {flags}")
    dtype = np.dtype(ml_dtypes.bfloat16 if ON_GPU else np.float32)
    for stream in ("state", "audio", "vision"):
        pieces = (next((folder / side).glob(f"data/extraction/{stream}-*/long/0.npz")) for side in SIDES)
        theirs, ours = (np.load(piece)["values"].view(dtype).astype(np.float32) for piece in pieces)
        require_agreement(f"Omni's {stream}", ours, theirs, 0.1 if ON_GPU else 1e-4)
    ratio = sides.ratio("omni", 2, *usages)
    yield ratio._replace(remark=f"{rows} rows at 1/{_OMNI_NARROWER} of the width; {ratio.remark}")


def _write_talks(folder: Path, rows: int) -> None:
    """A recording of this length, in 1080p at 20 frames a second, and a short one for the other shard."""
    folder.mkdir()
    for name, scene in {"long": generated_scene(rows), "short": generated_scene(2)}.items():
        (folder / f"{name}.rttm").write_text(f"SPEAKER {name} 1 0 {len(scene.sound) * ROW_MS / 1000} - - me - -\n")
        with tempfile.TemporaryDirectory() as scratch:
            shutil.move(scene.write(Path(scratch)).audio, folder / f"{name}.wav")
        with av.open(str(folder / f"{name}.mp4"), "w") as file:
            video = file.add_stream("libx264", 20, {"preset": "ultrafast"}, width=1920, height=1080)
            for image in np.concatenate(scene.images).repeat(2, axis=0):
                file.mux(video.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
            file.mux(video.encode())
