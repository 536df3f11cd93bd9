"""Writes what the page plays: the sound alone, or the video with its cues and forecasts."""

import heapq
import itertools
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from floorjax.base.progress import progress
from floorjax.base.writing import atomic_file
from floorjax.extraction.decoding import AUDIO, Media
from floorjax.extraction.sound import RATE, mono, row_samples
from floorjax.playback.timeline import Timeline
from floorjax.timeline.clock import ROW_MS

_MILLISECOND = Fraction(1, 1000)
_VIDEO_RATE = 48_000
_X264 = {"crf": "23", "preset": "superfast", "g": "100", "x264-params": "bframes=0:weightp=0:scenecut=0:aq-mode=0"}


def write_sound(path: Path, media: Media, rows: int) -> None:
    """Writes `rows` rows of the media's sound, all channels mixed, as 16 kHz FLAC."""
    with atomic_file(path) as scratch, av.open(str(scratch), "w") as file:
        stream = file.add_stream("flac", RATE, layout="mono", format="s16")
        for _, frame in progress(_sound_frames(media, rows), path.name, rows):
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def write_video(path: Path, media: Media, timeline: Timeline) -> None:
    """Writes the video with its cues and forecasts drawn on, as H.264 and AAC at the source's own frame times."""
    from floorjax.playback.drawing import IMAGE_HEIGHT, PANEL_HEIGHT, WIDTH, Painter  # sound alone needs no OpenCV

    paint, rows, reached = Painter(timeline), len(timeline.moments), -1
    images = ((frame.time_ms, frame) for frame in media.frames())
    both: Iterable[tuple[float, Any]] = heapq.merge(_sound_frames(media, rows), images, key=lambda pair: pair[0])
    by_row = itertools.groupby(both, lambda pair: pair[0] // ROW_MS)
    with atomic_file(path) as scratch, av.open(str(scratch), "w", options={"movflags": "faststart"}) as file:
        video = file.add_stream("libx264", 30, _X264, width=WIDTH, height=IMAGE_HEIGHT + PANEL_HEIGHT)
        video.time_base = video.codec_context.time_base = _MILLISECOND
        video.thread_type = "AUTO"
        sound = file.add_stream("aac", _VIDEO_RATE, layout="mono")
        for time_ms, frame in (pair for _, pairs in progress(by_row, path.name, rows) for pair in pairs):
            if isinstance(frame, av.AudioFrame):
                file.mux(sound.encode(frame))
            elif round(time_ms) > reached:
                drawn = av.VideoFrame.from_numpy_buffer(paint(frame), format="yuv420p")
                drawn.pts = reached = round(time_ms)
                drawn.time_base = _MILLISECOND
                file.mux(video.encode(drawn))
        file.mux([*video.encode(), *sound.encode()])


def _sound_frames(media: Media, rows: int) -> Iterator[tuple[float, av.AudioFrame]]:
    """Each row's start and its sound, at the rate of the first that has any. Silence stands for what is missing."""
    rate = next((each.rate for each in media.bins([AUDIO]) if each.audio is not None), RATE)
    size, sounds = row_samples(rate), (each.audio for each in media.bins([AUDIO]))
    for row, audio in zip(range(rows), itertools.chain(sounds, itertools.repeat(None)), strict=False):
        sound = np.zeros(size) if audio is None else mono(audio)
        if len(sound) != size:
            sound = np.interp(np.arange(size) * len(sound) / size, np.arange(len(sound)), sound)
        frame = av.AudioFrame.from_ndarray(sound.astype(np.float32)[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, row * size
        yield row * ROW_MS, frame
