"""Videos of several people who take turns, tiled from GRID's clips, as a still or a head-worn camera would see them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from floorjax.timeline import intervals

FPS, RATE = 25, 16_000
CLIP_FRAMES = 75
_SAMPLES_A_FRAME = RATE // FPS
_GRID_FACE_PX = 105  # a face's width in the clips


class Camera(NamedTuple):
    """How the scene is filmed."""

    face_px: int
    shake_px: float = 0  # the deviation of each frame's shift; the image also turns, and gets sensor noise
    blur: bool = False  # each frame is smeared along its motion


CAMERAS = {
    "still": Camera(_GRID_FACE_PX),
    "small, shaken": Camera(36, shake_px=4),
    "small, shaken, blurred": Camera(36, shake_px=4, blur=True),
}


class Clip(NamedTuple):
    """One person saying one sentence."""

    images: np.ndarray  # (CLIP_FRAMES, height, width, 3) RGB
    sound: np.ndarray
    speech: tuple[int, int]  # in frames: from the first loud one to the last


class Scene(NamedTuple):
    """What is known of a written video."""

    centres: np.ndarray  # each tile's x in the video
    speaking: np.ndarray  # (rows, tiles)


def read_clip(path: Path) -> Clip:
    """One of GRID's files."""
    with av.open(str(path)) as file:
        images = np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])
    with av.open(str(path)) as file:
        resampler = av.AudioResampler("flt", "mono", RATE)
        sound = np.hstack(
            [part.to_ndarray()[0] for frame in file.decode(audio=0) for part in resampler.resample(frame)]
        )
    sound = np.pad(sound, (0, RATE))[: CLIP_FRAMES * _SAMPLES_A_FRAME]
    loudness = sound.reshape(CLIP_FRAMES, -1).std(axis=1)
    loud = np.flatnonzero(loudness > 0.15 * loudness.max())
    return Clip(images[np.minimum(np.arange(CLIP_FRAMES), len(images) - 1)], sound, (loud[0], loud[-1] + 1))


def write_scene(
    path: Path, clips: Sequence[Clip], camera: Camera, rounds: int = 1, size: tuple[int, int] = (1280, 720)
) -> Scene:
    """Each clip plays in turn, with its sound. Meanwhile the others go back and forth over their silent frames."""
    turns = list(range(len(clips))) * rounds
    sound = np.concatenate([clips[turn].sound for turn in turns])
    centres = (np.arange(len(clips)) + 0.5) * size[0] / len(clips)
    with av.open(str(path), "w") as file:
        video = file.add_stream("libx264", FPS, {"crf": "23", "preset": "veryfast"}, width=size[0], height=size[1])
        audio = file.add_stream("aac", RATE, layout="mono")
        for image in _filmed(_tiled(clips, turns, centres, camera.face_px / _GRID_FACE_PX, size), camera):
            file.mux(video.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        frame = av.AudioFrame.from_ndarray(sound[None], "flt", "mono")
        frame.sample_rate = RATE
        file.mux([*video.encode(), *audio.encode(frame), *audio.encode()])
    speaking = np.zeros((len(turns) * CLIP_FRAMES // 5, len(clips)), bool)
    for place, turn in enumerate(turns):
        speech_ms = (place * CLIP_FRAMES + np.array([clips[turn].speech])) * 1000 // FPS
        speaking[:, turn] |= intervals.share(speech_ms, len(speaking)) >= 0.5
    return Scene(centres, speaking)


def _tiled(
    clips: Sequence[Clip], turns: Sequence[int], centres: np.ndarray, scale: float, size: tuple[int, int]
) -> Iterator[np.ndarray]:
    for turn in turns:
        for index in range(CLIP_FRAMES):
            image = np.full((size[1], size[0], 3), 110, np.uint8)
            for tile, (clip, centre) in enumerate(zip(clips, centres, strict=True)):
                quiet = range(min(clip.speech[1] + 5, CLIP_FRAMES - 4), CLIP_FRAMES)
                idle = [*quiet[::-1], *quiet[1:-1]]
                shown = clip.images[index if tile == turn else idle[index % len(idle)]]
                shown = cv2.resize(shown, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                top, left = (size[1] - shown.shape[0]) // 2, int(centre - shown.shape[1] / 2)
                image[top : top + shown.shape[0], left : left + shown.shape[1]] = shown
            yield image


def _filmed(images: Iterator[np.ndarray], camera: Camera) -> Iterator[np.ndarray]:
    rng, pose = np.random.default_rng(0), np.zeros(3)
    for image in images:
        if camera.shake_px:
            step = rng.normal(0, [camera.shake_px, camera.shake_px, 0.3]) - 0.1 * pose
            pose, (height, width) = pose + step, image.shape[:2]
            motion = cv2.getRotationMatrix2D((width / 2, height / 2), pose[2], 1)
            motion[:, 2] += pose[:2]
            image = cv2.warpAffine(image, motion, (width, height), borderMode=cv2.BORDER_REPLICATE)
            if camera.blur:
                reach = np.clip(step[:2] / 2, -5, 5).round().astype(int)
                smear = cv2.line(np.zeros((11, 11), np.float32), (5 - reach).tolist(), (5 + reach).tolist(), (1,))
                image = cv2.filter2D(image, -1, smear / smear.sum())
            noise = np.tile(rng.integers(0, 8, (height // 8 + 1, width, 3), np.uint8), (8, 1, 1))[:height]
            image = cv2.add(image, noise)
        yield image
