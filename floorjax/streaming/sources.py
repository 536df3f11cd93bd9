"""Decisions from a media file, from raw PCM, or from feature rows."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.settings import Settings, validated
from floorjax.extraction.decoding import AUDIO, VIDEO, Media, Wearer, whole_file
from floorjax.extraction.faces import listed_faces
from floorjax.extraction.lines import json_lines
from floorjax.extraction.sound import row_samples
from floorjax.extraction.windows import Bin
from floorjax.features.stream import StreamSpec
from floorjax.runs.run import Run
from floorjax.streaming.decision import Decision
from floorjax.streaming.forecaster import Forecaster
from floorjax.streaming.live import LiveForecaster, can_extract
from floorjax.timeline.lengths import MAX_SLACK_ROWS

PCM_FORMATS = {"s16le": "<i2", "s32le": "<i4", "f32le": "<f4"}
MAX_CHANNELS = 64
FORMAT = 1
BREAK = "break"
_WORN = Wearer()
_CONTAINERS = (b"RIFF", b"OggS", b"fLaC")


class Header(Settings):
    """The first line of feature rows, which says what they are."""

    format: int
    streams: dict[str, StreamSpec]  # by name


class FeatureRows(NamedTuple):
    """JSON lines whose header has been checked: one object a row, with "break" wherever history must be forgotten."""

    name: object  # of the file
    streams: list[str]
    lines: Iterator[tuple[str, Any]]


def header_of(run: Run, with_media: bool = False) -> Header:
    """A header of the streams that the run was trained on or, `with_media`, of those that media cannot give."""
    specs = (spec for spec in run.job.streams.values() if not (with_media and can_extract(spec)))
    return Header(format=FORMAT, streams={spec.name: spec for spec in specs})


def has_video(path: Path) -> bool:
    """Whether the file has a video track."""
    return any(file.kind == VIDEO for file in whole_file(path))


def file_media(
    live: LiveForecaster,
    path: Path,
    audio: Path | None = None,
    faces: Path | None = None,
    has_strip: bool = False,
    wearer: Wearer = _WORN,
) -> Media:
    """The tracks of a file that the model needs, as Media. `audio` is used instead of the file's own sound."""
    if live.needs_faces != bool(faces) and not live.has_face_cues:
        wish = "reads person tracks, so it needs face boxes" if live.needs_faces else "reads no person tracks here"
        raise FloorjaxError(f"the model {wish} (--faces)")
    files = []
    for kind in live.kinds:
        source = audio if audio and kind == AUDIO else path
        if not (own := [file for file in whole_file(source) if file.kind == kind]):
            advice = "; name its sound's file with --audio" if kind == AUDIO and not audio else ""
            raise FloorjaxError(f"{source}: has no {kind}, which the model needs{advice}")
        files += own
    return Media(files, listed_faces(faces) if faces else None, has_strip, wearer)


def pcm_bins(
    live: LiveForecaster, file: BinaryIO, sample_format: str, rate: int, channels: int, wearer_channel: int = 0
) -> Iterator[Bin]:
    """Yields 200 ms bins of raw PCM, each as soon as its last sample has come. An unfinished last one is dropped."""
    if VIDEO in live.kinds:
        raise FloorjaxError("the model needs video, which PCM does not have; give a file with --media")
    if not 1 <= channels <= MAX_CHANNELS:
        raise FloorjaxError(f"the number of channels must be from 1 to {MAX_CHANNELS}, not {channels}")
    dtype = np.dtype(PCM_FORMATS[sample_format])
    size = row_samples(rate) * channels * dtype.itemsize
    if (chunk := file.read(size)).startswith(_CONTAINERS):
        raise FloorjaxError(
            "standard input starts with an audio file's header, but raw samples are needed; see --media"
        )
    while len(chunk) == size:
        yield Bin(np.frombuffer(chunk, dtype).reshape(-1, channels), rate, wearer_channel=wearer_channel)
        chunk = file.read(size)


def media_decisions(live: LiveForecaster, bins: Iterable[Bin], name: object) -> Iterator[Decision]:
    """Yields the model's decision for each bin of media. `name` is the media's, for messages."""
    state = live.start()
    for media in bins:
        with error_context(name):
            decision, state = live.step(state, media)
        yield decision


def read_feature_rows(run: Run, file: BinaryIO, name: object, with_media: bool = False) -> FeatureRows:
    """Opens JSON lines of feature rows, and checks their header against the run's streams.

    With `with_media`, the header need not declare the streams that can be extracted.
    """
    lines = json_lines(file, name)
    place, document = next(lines, (name, None))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise FloorjaxError(
            f"{place}: feature rows start with a header of format {FORMAT} that says what made them; "
            f"`floorjax stream --run={run.folder} --describe` prints what this run was trained on"
        )
    streams, read = validated(Header, document, place).streams, header_of(run).streams
    if not header_of(run, with_media).streams.keys() <= streams.keys() <= read.keys():
        raise FloorjaxError(f"{place}: declares the streams {listed(streams)}, but {run.folder} reads {listed(read)}")
    if with_media and streams.keys() == read.keys():
        raise FloorjaxError(f"{place}: declares every stream of {run.folder}, so the media would not be used")
    for role, spec in run.job.streams.items():
        if spec.name in streams:
            run.check_stream(role, streams[spec.name], place)
    return FeatureRows(name, list(streams), lines)


def row_decisions(forecaster: Forecaster, rows: FeatureRows) -> Iterator[Decision]:
    """Yields the model's decision for each feature row, resetting its state after each break."""
    state = forecaster.start()
    for place, row, after_break in _objects(rows):
        with error_context(place):
            decision, state = forecaster.step(forecaster.start(state.time_ms) if after_break else state, row)
        yield decision


def joint_decisions(live: LiveForecaster, bins: Iterable[Bin], rows: FeatureRows) -> Iterator[Decision]:
    """Yields decisions from media and feature rows, row t with bin t. Only the last few may lack a partner."""
    state, pairs = live.start(), itertools.zip_longest(bins, _objects(rows))
    for media, line in pairs:
        if media is None or line is None:
            if any(itertools.islice(pairs, MAX_SLACK_ROWS - 1, None)):
                shorter = "the media ends" if media is None else "its rows end"
                raise FloorjaxError(
                    f"{rows.name}: {shorter} early, at {state.forecast.time_ms} ms; give 5 rows a second"
                )
            return
        place, row, after_break = line
        with error_context(place):
            decision, state = live.step(live.start(state.forecast.time_ms) if after_break else state, media, row)
        yield decision


def _objects(rows: FeatureRows) -> Iterator[tuple[str, dict[str, Any], bool]]:
    """Each row's place, its streams, and whether a break came before it."""
    after_break = False
    for place, row in rows.lines:
        if isinstance(row, dict):
            yield place, row, after_break
        elif row != BREAK:
            raise FloorjaxError(f'{place}: neither an object of streams nor "{BREAK}"')
        after_break = row == BREAK
