"""Decodes media files into bins on the 5 Hz clock, in constant memory. Time comes from the files' own timestamps."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from floorjax.base.errors import FloorjaxError, blaming
from floorjax.extraction.frames import Frame
from floorjax.extraction.sound import RATE, mono, row_samples
from floorjax.extraction.windows import NOBODY, TICK_MS, Bin, Faces
from floorjax.timeline.clock import MAX_DURATION_MS, ROW_MS, to_ms
from floorjax.timeline.recording import MediaFile

AUDIO, VIDEO = KINDS = ("audio", "video")
_CLOSE_MICROPHONES = "close_microphone_audio"
_JITTER_MS = 10  # timestamps are rounded, so audio that is this near to its place simply follows on
_VORBIS_LATE_MS = 30  # where Vorbis changes its block size, FFmpeg's timestamp is late by up to a quarter block

FaceFinder = Callable[[Frame, int], Faces]  # from a row's last frame and its cutoff; rows are asked for in order


class Media(NamedTuple):
    """The files of one recording or stream, each kind in order of time."""

    files: Sequence[MediaFile]
    faces: FaceFinder | None = None
    has_strip: bool = False

    def bins(self, kinds: Sequence[str] = KINDS, channel: int = 0) -> Iterator[Bin]:
        """One a row, until both kinds have ended."""
        audio, video = ([file for file in self.files if file.kind == kind and kind in kinds] for kind in KINDS)
        ticks = _ticks(video, self.has_strip)
        both = itertools.zip_longest(_audio_bins(audio, channel), zip(ticks, ticks, strict=False))
        for row, (heard, seen) in enumerate(both):
            (sound, rate), (middle_frame, frame) = heard or (None, RATE), seen or (None, None)
            faces = self.faces(frame, (row + 1) * ROW_MS) if frame and self.faces else NOBODY
            yield Bin(sound, rate, frame, middle_frame, faces)


def whole_file(path: Path) -> list[MediaFile]:
    """One entry for each kind that the file holds."""
    with _opened(path) as container:
        return [MediaFile(kind, str(path), 0, MAX_DURATION_MS) for kind in KINDS if _track(container, kind)]


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with blaming(path):
        if not path.is_file():
            raise FloorjaxError("no such file")
        if _CLOSE_MICROPHONES in (part.casefold() for part in path.absolute().parts):
            raise FloorjaxError("is a close microphone, which the glasses cannot hear; use the glasses' own audio")
        try:
            # A playlist in disguise must not make FFmpeg open the network.
            with av.open(
                str(path.absolute()), options={"protocol_whitelist": "file"}, metadata_errors="ignore"
            ) as file:
                yield file
        except av.FFmpegError as error:
            raise FloorjaxError(f"cannot be decoded as audio or video ({error.strerror})") from None


def _track(container: Any, kind: str) -> Any:
    """The first of its kind. A song's cover picture is no video."""
    tracks = getattr(container.streams, kind)
    return next((track for track in tracks if not track.disposition & av.stream.Disposition.attached_pic), None)


@contextlib.contextmanager
def _decoding(file: MediaFile) -> Iterator[Iterator[tuple[Fraction, Fraction, Any]]]:
    """Each frame, with its start and end in milliseconds of the recording."""

    def frames(container: Any, track: Any) -> Iterator[tuple[Fraction, Fraction, Any]]:
        track.thread_type = "AUTO"
        # Both kinds count from the container's start, which keeps them in step. Before zero is only a codec's lead-in.
        zero, end = file.start - Fraction(max(container.start_time or 0, 0), 1000), Fraction(file.start)
        for frame in container.decode(track):
            start = end if frame.pts is None else zero + frame.pts * track.time_base * 1000
            if track.codec_context.name == "vorbis" and 0 < start - end <= _VORBIS_LATE_MS:
                start = end
            if file.kind == AUDIO:
                end = start + Fraction(frame.samples * 1000, frame.sample_rate)
            else:
                end = start + 1000 * (frame.duration * track.time_base or 1 / Fraction(track.guessed_rate or 25))
            to_ms(float(end / 1000))  # refuses a timestamp past the limit
            if start >= file.end:
                return
            yield start, min(end, Fraction(file.end)), frame

    with _opened(Path(file.path)) as container:
        yield frames(container, track) if (track := _track(container, file.kind)) else iter(())


def _sounds(file: MediaFile, channel: int) -> Iterator[tuple[int, np.ndarray, int]]:
    """Stretches that do not overlap: the index of the first sample on the recording's clock, the samples, the rate."""
    reached, rate = 0, 0
    with _decoding(file) as frames:
        for start, _, frame in frames:
            first = round(start * frame.sample_rate / 1000)
            if frame.sample_rate != rate:
                rate = frame.sample_rate
                row_samples(rate)
                reached = max(first, file.start * rate // 1000)
            elif abs(first - reached) <= _JITTER_MS * rate // 1000:
                first = reached
            samples = frame.to_ndarray()
            samples = samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
            samples = samples[max(reached - first, 0) : max(file.end * rate // 1000 - first, 0)]
            yield max(first, reached), mono(samples, channel), rate
            reached = max(first, reached) + len(samples)


def _audio_bins(files: Sequence[MediaFile], channel: int) -> Iterator[tuple[np.ndarray, int] | None]:
    """None for a bin that lacks any of its samples."""
    row, filled = 0, 0
    parts: list[np.ndarray] = []
    for first, sound, rate in (stretch for file in files for stretch in _sounds(file, channel)):
        size = row_samples(rate)
        while len(sound):
            its_row, offset = divmod(first, size)
            if its_row > row:
                yield from itertools.repeat(None, its_row - row)
                row, filled, parts = its_row, 0, []
            part, sound = sound[: size - offset], sound[size - offset :]
            first += len(part)
            if (its_row, offset) == (row, filled):
                parts.append(part)
                filled += len(part)
            if filled == size:
                yield np.concatenate(parts), rate
                row, filled, parts = row + 1, 0, []


def _ticks(files: Sequence[MediaFile], has_strip: bool) -> Iterator[Frame | None]:
    """For each tick, the last frame that starts before it, unless that was over before the tick's bin began."""
    tick, frame, frame_end = TICK_MS, None, Fraction(0)

    def until(time: Fraction) -> Iterator[Frame | None]:
        nonlocal tick
        while tick <= time:
            yield frame if frame_end > (tick - 1) // ROW_MS * ROW_MS else None
            tick += TICK_MS

    for file in files:
        with _decoding(file) as frames:
            for start, end, source in frames:
                yield from until(start)
                frame, frame_end = Frame(source, float(start), has_strip), end
    yield from until(frame_end + _JITTER_MS)
