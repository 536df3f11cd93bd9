"""Media in 200 ms bins, and the window of it that lies before a cutoff. Extractors see windows and nothing else."""

import dataclasses
import types
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.extraction.frames import Frame
from floorjax.extraction.sound import RATE, mono, resample, row_samples
from floorjax.timeline.clock import ROW_MS

TICK_MS = ROW_MS // 2  # two frames a row are kept, which is enough to step back from any cutoff at 2 fps

Faces = Mapping[str, Sequence[float]]  # by person: x1, y1, x2, y2 in pixels of the camera image
NOBODY: Faces = types.MappingProxyType({})


class Bin(NamedTuple):
    """The media of the 200 ms before one cutoff. What is missing is None."""

    audio: np.ndarray | None = None  # (samples,) or (samples, channels)
    rate: int = RATE
    frame: Frame | None = None  # the last one before the cutoff
    middle_frame: Frame | None = None  # the last one before the middle of the bin
    faces: Faces | None = None  # in `frame`; with None, the cue extractor finds them itself
    wearer_channel: int = 0  # counted from 1, where the wearer has one of their own
    wearer_speech: Sequence[float] | np.ndarray | None = None  # where it is known: its share of each 50 ms


@dataclasses.dataclass(frozen=True, eq=False)
class Window:
    """The recent audio and frames up to one cutoff: all that an extractor may read for that row."""

    audio: np.ndarray  # 16 kHz, up to the cutoff; silence stands for what is missing or before the span's start
    frames: tuple[Frame | None, ...]  # one a tick, up to the cutoff
    channel: int = 0
    last_sound: np.ndarray | None = None  # of the last bin, at its own rate; None if that had no audio
    media: Bin = dataclasses.field(default_factory=Bin)  # the last bin, as it was given
    rows: int = 0  # since the span's start

    @classmethod
    def empty(cls, audio_ms: int, video_ms: int, channel: int = 0) -> Self:
        """The window at the start of a span."""
        audio = np.zeros(max(audio_ms, 2 * ROW_MS) * RATE // 1000, np.float32)
        return cls(audio, (None,) * max(video_ms // TICK_MS, 1), channel)

    def after(self, media: Bin) -> "Window":
        """The window one row later."""
        step, sound = row_samples(RATE), None
        audio = np.concatenate([self.audio[step:], np.zeros(step, np.float32)])
        if media.audio is not None:
            if media.audio.ndim not in (1, 2) or len(media.audio) != (size := row_samples(media.rate)):
                raise FloorjaxError(
                    f"200 ms at {media.rate} Hz is {row_samples(media.rate)} samples, as (samples,) or "
                    f"(samples, channels), but the audio has the shape {media.audio.shape}"
                )
            sound = mono(media.audio, self.channel)
            # The previous bin was resampled with silence after it. Its second half is redone now that the next bin is
            # known, which gives what resampling the whole window, cut at the cutoff, would.
            if self.last_sound is not None and len(self.last_sound) == size:
                audio[-3 * step // 2 :] = resample(np.concatenate([self.last_sound, sound]), media.rate)[step // 2 :]
            else:
                audio[-step:] = resample(sound, media.rate)
        frames = (*self.frames, media.middle_frame, media.frame)[2:]
        return Window(
            audio=audio, frames=frames, channel=self.channel, last_sound=sound, media=media, rows=self.rows + 1
        )

    @property
    def faces(self) -> Faces:
        """The boxes given for the last frame, by person; empty if there are none."""
        return self.media.faces or NOBODY

    @property
    def frame(self) -> Frame:
        """The last frame before the cutoff. Raises ValueError if there is none."""
        return self.sampled_frames(1, TICK_MS)[0]

    def last_audio(self, duration_ms: int) -> np.ndarray:
        """The last `duration_ms` of 16 kHz audio before the cutoff."""
        return self.audio[-duration_ms * RATE // 1000 :]

    def sampled_frames(self, count: int, step_ms: int) -> list[Frame]:
        """`count` frames `step_ms` apart, oldest first, up to the cutoff. A missing one is replaced by the next."""
        step, chosen, latest = step_ms // TICK_MS, [], None
        for age in range((count - 1) * step + 1):
            if (latest := self.frames[-1 - age] or latest) is None:
                raise ValueError("this window has no frame at its cutoff")
            if age % step == 0:
                chosen.append(latest)
        return chosen[::-1]


def span_windows(bins: Iterable[Bin], spans: Sequence[range], empty: Window) -> Iterator[Window]:
    """Yields the window at each bin's cutoff. Each span starts from `empty`, which rows outside the spans get."""
    later_spans, span, window = iter(spans), range(0), empty
    for row, media in enumerate(bins):
        if row >= span.stop:
            span, window = next(later_spans, range(0)), empty
        yield (window := window.after(media)) if row in span else empty
