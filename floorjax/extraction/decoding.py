"""Decodes media files into bins on the 5 Hz clock, in constant memory. Time comes from the files' own timestamps."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from floorjax.base.errors import FloorjaxError, error_context
from floorjax.base.progress import note
from floorjax.extraction.frames import Frame
from floorjax.extraction.settings import WearerMode
from floorjax.extraction.sound import RATE, as_floats, check_channel, mono, row_samples
from floorjax.extraction.windows import TICK_MS, Bin, Faces
from floorjax.features.cues import STEP_MS, STEPS
from floorjax.timeline import intervals
from floorjax.timeline.clock import MAX_DURATION_MS, ROW_MS, to_ms
from floorjax.timeline.intervals import Intervals
from floorjax.timeline.recording import MediaFile

AUDIO, VIDEO = KINDS = ("audio", "video")
_CLOSE_MICROPHONES = "close_microphone_audio"
_SEEK_FROM_MS = 5000  # a seek decodes from the key frame before, which is often this far back
_JITTER_MS = 10  # timestamps are rounded, so audio that is this near to its place simply follows on
_VORBIS_LATE_MS = 30  # where Vorbis changes its block size, FFmpeg's timestamp is late by up to a quarter block

FaceFinder = Callable[[Frame, int], Faces]  # from a row's last frame and its cutoff; rows are asked for in order


class Wearer(NamedTuple):
    """Whose floor is forecast. With neither field, the microphone is worn, so the near voice is the wearer's."""

    channel: int = 0  # counted from 1
    speech: Intervals | None = None

    @property
    def mode(self) -> WearerMode:
        """How the wearer is found: by "channel", by "known" speech, or as the near voice on a "worn" microphone."""
        return "channel" if self.channel else "worn" if self.speech is None else "known"

    def of_row(self, media: Bin, row: int) -> Bin:
        """The bin with what is known of the wearer in it. Only speech before its cutoff is read."""
        if self.speech is None:
            return media._replace(wearer_channel=self.channel)
        start = row * ROW_MS
        inside = intervals.clip(self.speech, start, start + ROW_MS) - start
        return media._replace(wearer_speech=intervals.share(inside, STEPS, STEP_MS))


class Media(NamedTuple):
    """The files of one recording or stream, each kind in order of time."""

    files: Sequence[MediaFile]
    faces: FaceFinder | None = None
    has_strip: bool = False
    wearer: Wearer = Wearer()

    def bins(self, kinds: Sequence[str] = KINDS, channel: int = 0) -> Iterator[Bin]:
        """Decodes one Bin a row, with all channels, until both kinds end. A file that lacks `channel` is refused."""
        audio, video = ([file for file in self.files if file.kind == kind and kind in kinds] for kind in KINDS)
        ticks = _ticks(video, self.has_strip)
        sounds = _all_tracks(audio, max(channel, self.wearer.channel))
        both = itertools.zip_longest(sounds, zip(ticks, ticks, strict=False))
        for row, (audio_bin, frame_pair) in enumerate(both):
            (sound, rate), (middle_frame, frame) = audio_bin or (None, RATE), frame_pair or (None, None)
            faces = self.faces(frame, (row + 1) * ROW_MS) if frame and self.faces else None
            yield self.wearer.of_row(
                Bin(audio=sound, rate=rate, frame=frame, middle_frame=middle_frame, faces=faces), row
            )

    def frames(self, from_ms: int = 0) -> Iterator[Frame]:
        """Every frame of the video, starting at or somewhat before `from_ms`."""
        for file in self.files:
            if file.kind == VIDEO and file.end > from_ms:
                with _decoding(file, from_ms) as frames:
                    yield from (Frame(source, start, self.has_strip) for start, _, source in frames)

    def frames_before(self, cutoffs_ms: Iterable[int]) -> Iterator[Frame | None]:
        """The last frame that starts before each of these rising cutoffs. It seeks only to those that are far on."""
        reached = None
        for cutoff in cutoffs_ms:
            if reached is None or cutoff - reached > _SEEK_FROM_MS:
                frames = self.frames(cutoff - 5 * ROW_MS)
                last, upcoming = None, next(frames, None)
            while upcoming and upcoming.time_ms < cutoff:
                last, upcoming = upcoming, next(frames, None)
            reached = cutoff
            yield last


def whole_file(path: Path) -> list[MediaFile]:
    """A MediaFile that covers the whole file for each kind, audio or video, that it holds."""
    with _opened(path) as container:
        return [MediaFile(kind, str(path), 0, MAX_DURATION_MS) for kind in KINDS if _tracks(container, kind)]


def duration_rows(path: Path) -> int | None:
    """The file's length in rows as its header gives it, if it does. It is good enough for a progress bar."""
    with _opened(path) as container:
        return container.duration and container.duration // 1000 // ROW_MS


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with error_context(path):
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


def _tracks(container: Any, kind: str) -> list[Any]:
    """A song's cover picture is no video. Phones add a spatial sound track that FFmpeg has no decoder for."""
    tracks = (x for x in getattr(container.streams, kind) if not x.disposition & av.stream.Disposition.attached_pic)
    return [track for track in tracks if track.codec_context]


def _until_damage(frames: Iterator[Any], path: str) -> Iterator[Any]:
    """After damage, some formats' timestamps are only a count of what was read, so nothing later is trusted."""
    frame = None
    try:
        for frame in frames:
            yield frame
    except av.InvalidDataError:
        if frame is None:
            raise
        note(f"{path}: is damaged or cut short after {frame.time or 0:.1f} s; the rest of it is masked")


@contextlib.contextmanager
def _decoding(file: MediaFile, from_ms: int = 0, index: int = 0) -> Iterator[Iterator[tuple[float, float, Any]]]:
    """Each frame of the track `index` of the file's kind, with its start and end in milliseconds of the recording."""

    def frames(container: Any, track: Any) -> Iterator[tuple[float, float, Any]]:
        track.thread_type = "AUTO"
        # Both kinds count from the container's start, which keeps them in step. Before zero is only a codec's lead-in.
        zero_us, end = 1000 * file.start - max(container.start_time or 0, 0), float(file.start)
        (ticks, scale), is_vorbis = track.time_base.as_integer_ratio(), track.codec_context.name == "vorbis"

        def time_of(pts: int) -> float:
            # One division of integers, so that a frame which starts on a cutoff is exactly on it.
            return (pts * ticks * 1_000_000 + zero_us * scale) / (1000 * scale)

        if from_ms > file.start:
            container.seek(1000 * from_ms - zero_us)
        for frame in _until_damage(container.decode(track), file.path):
            start = end if frame.pts is None else time_of(frame.pts)
            if is_vorbis and 0 < start - end <= _VORBIS_LATE_MS:
                start = end
            if file.kind == AUDIO:
                end = start + frame.samples * 1000 / frame.sample_rate
            elif frame.duration and frame.pts is not None:
                end = time_of(frame.pts + frame.duration)
            else:
                end = round(start + 1000 * float(frame.duration * track.time_base or 1 / (track.guessed_rate or 25)), 9)
            to_ms(end / 1000)  # refuses a timestamp past the limit
            if start >= file.end:
                return
            yield start, min(end, file.end), frame

    with _opened(Path(file.path)) as container:
        yield frames(container, tracks[0]) if (tracks := _tracks(container, file.kind)[index:]) else iter(())


def _all_tracks(files: Sequence[MediaFile], channel: int) -> Iterator[tuple[np.ndarray, int] | None]:
    """Further tracks are further channels, at the highest rate among them. One that has stopped is silent."""
    layouts: list[tuple[int, int]] = []
    for file in files:
        with _opened(Path(file.path)) as container:
            layouts += [(track.channels, track.rate) for track in _tracks(container, AUDIO)[len(layouts) :]]
    if len(layouts) < 2:
        yield from _audio_bins(files, channel)
        return
    with error_context(files[0].path):
        check_channel(channel, sum(channels for channels, _ in layouts))
        size = row_samples(rate := max(rate for _, rate in layouts))
    for bins in itertools.zip_longest(*(_audio_bins(files, 0, index) for index in range(len(layouts)))):
        sounds = [
            _stretched(own[0], size) if own else np.zeros((size, channels), np.float32)
            for own, (channels, _) in zip(bins, layouts, strict=True)
        ]
        yield (np.concatenate(sounds, axis=1), rate) if any(bins) else None


def _stretched(sound: np.ndarray, size: int) -> np.ndarray:
    """Each bin is resampled alone, so nothing after its cutoff is read."""
    if len(sound) == size:
        return sound
    from scipy.signal import resample_poly  # slow to import

    return resample_poly(sound, size, len(sound), padtype="antireflect").astype(np.float32)


def _audio_chunks(file: MediaFile, channel: int, index: int) -> Iterator[tuple[int, np.ndarray, int]]:
    """Stretches that do not overlap: the index of the first sample on the recording's clock, the samples, the rate."""
    reached, rate = 0, 0
    with _decoding(file, index=index) as frames:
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
            check_channel(channel, samples.shape[1])
            yield max(first, reached), as_floats(samples), rate
            reached = max(first, reached) + len(samples)


def _audio_bins(files: Sequence[MediaFile], channel: int, index: int = 0) -> Iterator[tuple[np.ndarray, int] | None]:
    """One track's bins. None stands for a bin that lacks any of its samples."""
    row, filled = 0, 0
    parts: list[np.ndarray] = []
    for first, sound, rate in (stretch for file in files for stretch in _audio_chunks(file, channel, index)):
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
                if len({part.shape[1] for part in parts}) > 1:  # the number of channels changes inside this bin
                    parts = [mono(part, channel)[:, None].repeat(parts[-1].shape[1], axis=1) for part in parts]
                yield np.concatenate(parts), rate
                row, filled, parts = row + 1, 0, []


def _ticks(files: Sequence[MediaFile], has_strip: bool) -> Iterator[Frame | None]:
    """For each tick, the last frame that starts before it, unless that was over before the tick's bin began."""
    tick, frame, frame_end = TICK_MS, None, 0.0

    def until(time: float) -> Iterator[Frame | None]:
        nonlocal tick
        while tick <= time:
            yield frame if frame_end > (tick - 1) // ROW_MS * ROW_MS else None
            tick += TICK_MS

    for file in files:
        with _decoding(file) as frames:
            for start, end, source in frames:
                yield from until(start)
                frame, frame_end = Frame(source, start, has_strip), end
    yield from until(frame_end + _JITTER_MS)
