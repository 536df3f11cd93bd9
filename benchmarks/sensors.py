"""Measures the cues on real media: their accuracy, and the error rates that the simulated sensors copy.

    python -m benchmarks.sensors --data=FOLDER

The folder holds calls/, ami_audio/, ami_headsets/, faces/pointing04/ and faces/grid/, as docs/cues.md describes.
"""

import itertools
import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.scenes import CAMERAS, Camera, read_clip, write_scene
from floorjax.base.progress import progress
from floorjax.corpora.rttm import read_rttm
from floorjax.extraction.catalogue import build
from floorjax.extraction.decoding import Media, Wearer, whole_file
from floorjax.extraction.extractor import PEOPLE, Extractor, Row, empty_window, encode_rows
from floorjax.extraction.frames import Frame
from floorjax.extraction.settings import ExtractOptions
from floorjax.extraction.windows import Bin, span_windows
from floorjax.features.cues import STEP_MS
from floorjax.launch.command import Command
from floorjax.timeline import intervals
from floorjax.timeline.recording import Recording, View

command = Command(__doc__)
DATA = command.path("data", "The folder of real media.")
ONLY = command.names("only", "speech,facing,speaking", "Which cues to measure.")


def rows_of(extractor: Extractor, bins: Iterable[Bin]) -> list[Row]:
    """The extractor's rows for one unbroken stretch of media."""
    return list(encode_rows([extractor], span_windows(bins, [range(1 << 30)], empty_window([extractor], 0)), 1))


def headset_recordings(folder: Path) -> list[Recording]:
    """Each with all four speakers as wearers. Two of the annotation's lines are joined, and are parted here."""
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch) / "headsets.rttm").write_text(
            (folder / path.name).read_text().replace(">SPEAKER", ">\nSPEAKER")
        )
        return list(read_rttm(path).recordings)


def speech_views(data: Path) -> Iterator[tuple[str, View, Media]]:
    """Each set's name, its views, and their media with the wearer named in that set's way."""
    for call in read_rttm(data / "calls").recordings:
        for channel, view in enumerate(call.views, 1):
            yield "calls", view, Media(whole_file(data / "calls" / f"{call.name}.flac"), wearer=Wearer(channel))
    for view in (view for meeting in read_rttm(data / "ami_audio").recordings for view in meeting.views):
        files = whole_file(data / "ami_audio" / f"{view.recording.name}.wav")
        yield "ami_audio", view, Media(files, wearer=Wearer(speech=view.wearer_speech))
    for worn in headset_recordings(data / "ami_headsets"):
        yield "ami_headsets", View(worn, worn.name), Media(whole_file(data / "ami_headsets" / f"{worn.name}.flac"))


def speech_errors(heard: list[np.ndarray], spoken: list[np.ndarray], counted: list[np.ndarray]) -> dict[str, float]:
    """From one side's sensed and annotated activity by view, in the 50 ms steps that are `counted`."""
    lags, tails, gaps = [], [], []
    for sensed, truth, counts in zip(heard, spoken, counted, strict=True):
        on = sensed > 0.5
        for start, stop in intervals.runs_of(truth & counts):
            if len(found := np.flatnonzero(on[start:stop])):
                lags.append(found[0])
                gaps += np.diff(intervals.runs_of(~on[start + found[0] : start + found[-1]]))[:, 0].tolist()
                if on[stop - 1] and stop < len(on) and counts[stop]:
                    tails.append(np.argmin(np.append(on[stop:], False)))
    sensed, truth, counts = (np.concatenate(each) for each in (heard, spoken, counted))
    return {
        "missed": np.mean(sensed[truth & counts] <= 0.5),
        "false": np.mean(sensed[~truth & counts] > 0.5) if (~truth & counts).any() else np.nan,
        "median_onset_lag_ms": STEP_MS * np.median(lags),
        "median_offset_lag_ms": STEP_MS * np.median(tails or [np.nan]),
        "mean_gap_ms": STEP_MS * np.mean(gaps or [np.nan]),
    }


def measure_speech(data: Path) -> dict[str, dict[str, float]]:
    """The others count only while the wearer is silent, unless they have their own channel."""
    figures = {}
    for name, views in itertools.groupby(progress(list(speech_views(data)), "speech"), lambda item: item[0]):
        sides: dict[str, list] = {"wearer": [], "others": []}
        for _, view, media in views:
            extractor = build("speech_cues", ExtractOptions().with_wearer(media.wearer.mode))
            heard = np.concatenate([row["audio"][:, :2] for row in rows_of(extractor, media.bins())])
            both = (view.wearer_speech, view.others_speech)
            wearer, others = (intervals.share(speech, len(heard), STEP_MS) >= 0.5 for speech in both)
            sides["wearer"].append((heard[:, 0], wearer, np.ones_like(wearer)))
            sides["others"].append((heard[:, 1], others, ~wearer | (name == "calls")))
        figures |= {f"{name}, {side}": speech_errors(*zip(*own, strict=True)) for side, own in sides.items()}
    return figures


def measure_facing(folder: Path, scale: float, every: int = 1) -> dict[str, float]:
    """A photo faces the camera if its pan and tilt are at most 15 degrees. A face that is not found scores 0."""
    extractor, labels, found = build("face_cues", ExtractOptions()), [], []
    for path in progress(sorted(folder.glob("*.jpg"))[::every], "photos"):
        labels.append([int(angle) for angle in re.findall(r"[+-]\d+", path.stem)])
        photo = cv2.resize(cv2.imread(str(path))[..., ::-1], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        people = rows_of(extractor, [Bin(frame=Frame.from_rgb(photo))])[0][PEOPLE].values()
        found.append(next(((person.facing, -person.yaw, person.pitch) for person in people), (0, np.nan, np.nan)))
    (tilt, pan), (facing, yaw, pitch) = np.transpose(labels), np.transpose(found)
    near = abs(pan) <= 45
    return {
        "auc": roc_auc_score(np.maximum(abs(tilt), abs(pan)) <= 15, facing),
        "missed": np.isnan(yaw).mean(),
        "yaw_error_degrees": np.sqrt(np.nanmean((yaw - pan)[near] ** 2)),
        "pitch_error_degrees": np.sqrt(np.nanmean((pitch - tilt)[near] ** 2)),
    }


def measure_speaking(folder: Path, camera: Camera, videos: int = 4) -> dict[str, float]:
    """Over the faces and rows of videos of three people each. A face that is not found scores 0."""
    clips, extractor = [read_clip(path) for path in sorted(folder.glob("*.mpg"))], build("face_cues", ExtractOptions())
    truths, cues, tracks = [], [], 0
    for video in progress(range(videos), "videos"):
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch) / "scene.mp4"
            scene = write_scene(path, [clips[(3 * video + tile) % len(clips)] for tile in range(3)], camera)
            rows = rows_of(extractor, Media(whole_file(path)).bins())[: len(scene.speaking)]
        own = np.full((*scene.speaking.shape, 2), np.nan)
        for index, row in enumerate(rows):
            for person, vector in zip(row[PEOPLE].values(), row["tracks"].values(), strict=True):
                own[index, np.abs(scene.centres - person.box[0]).argmin()] = person.speaking, vector[-1]
        truths.append(scene.speaking)
        cues.append(own)
        tracks += len({who for row in rows for who in row[PEOPLE]})
    truth, (speaking, motion) = np.concatenate(truths), np.moveaxis(np.concatenate(cues), -1, 0)
    scores, voiced = np.nan_to_num(speaking), truth.any(axis=1)
    talking, listening = motion[truth], motion[~truth & voiced[:, None]]
    return {
        "auc": roc_auc_score(truth.ravel(), scores.ravel()),
        "auc_while_anyone_speaks": roc_auc_score(truth[voiced].ravel(), scores[voiced].ravel()),
        "missed": np.isnan(speaking).mean(),
        "tracks_a_person": tracks / (3 * videos),
        "speaker_motion": np.nanmean(talking),
        "listener_motion": np.nanmean(listening),
        "motion_deviation": np.sqrt((np.nanvar(talking) + np.nanvar(listening)) / 2),
    }


@command.launcher
def main() -> None:
    figures, faces = measure_speech(DATA.value) if "speech" in ONLY.value else {}, DATA.value / "faces"
    if "facing" in ONLY.value:
        figures |= {f"facing, scale {scale}": measure_facing(faces / "pointing04", scale) for scale in (1, 0.3)}
    if "speaking" in ONLY.value:
        figures |= {f"speaking, {name}": measure_speaking(faces / "grid", camera) for name, camera in CAMERAS.items()}
    for name, own in figures.items():
        print(name, json.dumps({key: round(float(value), 3) for key, value in own.items()}))


if __name__ == "__main__":
    main()
