"""Scores a model of cues on real audio and on held-out annotations, through `extract` and the one evaluator.

    python -m benchmarks.pretrained --data=FOLDER [--run=RUN] [--annotations --beside=RUN]

The folder is that of benchmarks.sensors, with ami_annotations.zip and timing/ for --annotations.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from benchmarks.sensors import headset_recordings
from floorjax.corpora.corpus import Corpus
from floorjax.corpora.rttm import read_rttm
from floorjax.evaluation.metrics import all_metrics
from floorjax.evaluation.truth import Truth
from floorjax.extraction.decoding import Media, whole_file
from floorjax.ingest.extract import Extraction, extract
from floorjax.ingest.prepare import prepare
from floorjax.ingest.wearers import Wearers
from floorjax.launch.command import Command
from floorjax.runs.pretrain import read_sources
from floorjax.runs.run import BUNDLED, Run
from floorjax.store.prepared import PreparedDataset

command = Command(__doc__)
DATA = command.path("data", "The folder of real media and annotations.")
RUN = command.path("run", "A run; by default the bundled model.", required=False)
BESIDE = command.path("beside", "Another run to score on the annotations, such as --config=ami's.", required=False)
ANNOTATIONS = command.switch("annotations", "Score on the dev annotations instead of on audio.")
WORK = command.path("work", "Keep the prepared datasets in this folder.", required=False)


def quieter(source: Path, folder: Path, decibels: float) -> Path:
    """A folder of the source's FLAC files at less gain, rounded to 16 bits again."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in source.glob("*.flac"):
        bins = list(Media(whole_file(path)).bins())
        samples = np.concatenate([each.audio for each in bins]).T * 10 ** (-decibels / 20) * 32768
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples.round(), np.int16), layout="mono")
        frame.sample_rate = bins[0].rate
        with av.open(str(folder / f"{path.stem}.wav"), "w") as file:
            stream = file.add_stream("pcm_s16le", frame.sample_rate, layout="mono")
            file.mux([*stream.encode(frame), *stream.encode()])
    return folder


def audio_sets(data: Path, work: Path) -> Iterator[tuple[str, PreparedDataset]]:
    """Each set with its speech cues."""
    headsets = Corpus("rttm", headset_recordings(data / "ami_headsets"))
    sets = {
        "calls": (read_rttm(data / "calls"), data / "calls", Wearers({"A": 1, "B": 2})),
        "ami_audio": (read_rttm(data / "ami_audio"), data / "ami_audio", Wearers(known=True)),
        "ami_headsets": (headsets, data / "ami_headsets", Wearers()),
        "ami_headsets-20dB": (headsets, quieter(data / "ami_headsets", work / "quiet", 20), Wearers()),
    }
    for name, (corpus, media, wearers) in sets.items():
        prepared = prepare(corpus, work / name)
        extract(prepared, media, Extraction("cues", streams=["speech"], wearers=wearers))
        yield name, prepared


def annotation_sets(data: Path, work: Path) -> Iterator[tuple[str, PreparedDataset]]:
    """The dev recordings of each corpus that the bundled model learnt from."""
    corpora, split = read_sources(data / "ami_annotations.zip", data / "timing/primock57", data / "timing/voxconverse")
    for name, recordings in corpora.items():
        yield name, prepare(Corpus(name, [each for each in recordings if split[each.name] == "dev"]), work / name)


def scores(run: Run, data: PreparedDataset) -> dict[str, float]:
    """Over all of the dataset's recordings, in percent."""
    names = data.names("all")
    metrics = all_metrics(Truth(data, names), run.forecasts(data, names))
    return {
        "mean mAP": 100 * metrics["dense"]["mean_map"],
        "wearer AP at 0.2 s": 100 * metrics["dense"]["ap_by_horizon"]["wearer"][0],
        "response 2 s AP": 100 * metrics["response"]["ap_2s"],
        "yield 2 s AP": 100 * metrics["yield"]["ap_2s"],
    }


@command.launcher
def main() -> None:
    runs = [Run(folder) for folder in (RUN.value or BUNDLED, BESIDE.value) if folder]
    with tempfile.TemporaryDirectory() as scratch:
        sets = annotation_sets if ANNOTATIONS.value else audio_sets
        for name, data in sets(DATA.value, WORK.value or Path(scratch)):
            for run in runs:
                figures = ", ".join(f"{metric} {value:.2f}" for metric, value in scores(run, data).items())
                print(f"{name}, {run.folder.name}: {figures}", flush=True)


if __name__ == "__main__":
    main()
