"""Short clips, written without loss, whose media can be swapped from any cutoff on."""

import itertools
import json
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.extraction.decoding import Media, whole_file
from floorjax.extraction.faces import listed_faces
from floorjax.extraction.sound import mono, row_samples
from floorjax.extraction.windows import TICK_MS
from floorjax.timeline.clock import ROW_MS

_RATE = 48_000  # not the extractors' own, so that their resampling is checked too
_WIDTH, _HEIGHT, _FACE = 320, 180, 48
_FRAMES_A_ROW = ROW_MS // TICK_MS


class Clip(NamedTuple):
    """The files of a short clip, as given to an extractor under test."""

    audio: Path  # WAV, 16-bit
    video: Path  # Matroska, 10 fps, no sound
    faces: Path  # JSON lines, as for `floorjax stream --faces`

    def media(self) -> Media:
        """The clip as Media to decode, with its face boxes."""
        return Media([*whole_file(self.audio), *whole_file(self.video)], listed_faces(self.faces))


class Scene(NamedTuple):
    """A clip's sound, images and face boxes in memory. The first axis of each is the 200 ms row."""

    sound: np.ndarray  # (rows, samples), from -1 to 1
    images: np.ndarray  # (rows, frames, height, width, 3)
    boxes: np.ndarray  # (rows, frames, people, 4); NaN where a person is out of view

    def until(self, rows: int, sequel: "Scene") -> "Scene":
        """This scene's first `rows` rows, followed by the later rows of `sequel`."""
        return Scene(*(np.concatenate([own[:rows], other[rows:]]) for own, other in zip(self, sequel, strict=True)))

    def write(self, folder: Path) -> Clip:
        """Saves the scene in `folder` as a WAV file, a lossless video and a faces file."""
        clip = Clip(folder / "clip.wav", folder / "clip.mkv", folder / "faces.jsonl")
        with av.open(str(clip.audio), "w") as file:
            sound = file.add_stream("pcm_s16le", self.sound.shape[1] * 1000 // ROW_MS, layout="mono")
            samples = (np.clip(self.sound, -1, 1) * 32767).astype(np.int16).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(samples, layout="mono")
            frame.sample_rate = sound.rate
            file.mux([*sound.encode(frame), *sound.encode()])
        with av.open(str(clip.video), "w") as file:
            video = file.add_stream("ffv1", 1000 // TICK_MS)
            video.height, video.width, video.pix_fmt = *self.images.shape[2:4], "bgr0"
            for image in itertools.chain(*self.images):
                file.mux(video.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
            file.mux(video.encode())
        with clip.faces.open("w") as lines:
            for tick, boxes in enumerate(itertools.chain(*self.boxes)):
                faces = {str(person): box.tolist() for person, box in enumerate(boxes) if not np.isnan(box).any()}
                print(json.dumps({"time_ms": tick * TICK_MS, "faces": faces}), file=lines)
        return clip


def generated_scene(rows: int, seed: int = 0) -> Scene:
    """A synthetic scene: a gliding hum that swells and fades, and two squares that drift over a pattern."""
    rng, time = np.random.default_rng(seed), np.arange(rows * row_samples(_RATE)) / _RATE
    phase = 2 * np.pi * np.cumsum(rng.uniform(110, 220) + 30 * np.sin(1.7 * time)) / _RATE
    sound = sum(np.sin(partial * phase) / partial for partial in range(1, 6)) * 0.02 * (1.02 + np.sin(5 * time))
    background, *squares = rng.integers(256, size=(3, 15, 20, 3), dtype=np.uint8).repeat(12, 1).repeat(16, 2)
    images, boxes = np.tile(background, (rows * _FRAMES_A_ROW, 1, 1, 1)), np.zeros((rows * _FRAMES_A_ROW, 2, 4))
    starts = rng.uniform(0, 2 * np.pi, (2, 2))
    for tick, person in np.ndindex(boxes.shape[:2]):
        x, y = ((1 + np.sin(starts[person] + tick / 7)) / 2 * (_WIDTH - _FACE, _HEIGHT - _FACE)).astype(int)
        images[tick, y : y + _FACE, x : x + _FACE] = squares[person][:_FACE, :_FACE]
        boxes[tick, person] = x, y, x + _FACE, y + _FACE
    return Scene(*(part.reshape(rows, -1, *part.shape[1:]) for part in (sound, images, boxes)))


def recorded_scene(path: Path, rows: int) -> Scene:
    """A scene from the first `rows` of a user's file. What it lacks, the boxes at least, is generated."""
    bins, scene = list(itertools.islice(Media(whole_file(path)).bins(), rows)), generated_scene(rows)
    if len(bins) < rows:
        raise FloorjaxError(f"{path}: the leak check needs {rows * ROW_MS / 1000:g} s of audio or video")
    if size := max(0 if each.audio is None else len(each.audio) for each in bins):
        scene = scene._replace(sound=np.zeros((rows, size)))
    for row, each in enumerate(bins):
        if each.audio is not None:
            scene.sound[row, : len(each.audio)] = mono(each.audio)
        for index, frame in enumerate((each.middle_frame, each.frame)):
            if frame:
                scene.images[row, index] = frame.resized(_WIDTH, _HEIGHT)
    return scene
