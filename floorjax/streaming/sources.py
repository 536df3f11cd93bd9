"""Decisions from a media file, from raw PCM, or from feature rows."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from floorjax.base.errors import FloorjaxError, blaming, listed
from floorjax.base.settings import Settings, validated
from floorjax.extraction.decoding import AUDIO, VIDEO, Media, whole_file
from floorjax.extraction.faces import listed_faces
from floorjax.extraction.lines import json_lines
from floorjax.extraction.sound import row_samples
from floorjax.extraction.windows import Bin
from floorjax.features.stream import StreamSpec
from floorjax.runs.run import Run
from floorjax.streaming.decision import Decision
from floorjax.streaming.forecaster import Forecaster
from floorjax.streaming.live import LiveForecaster

PCM_FORMATS = {"s16le": "<i2", "s32le": "<i4", "f32le": "<f4"}
MAX_CHANNELS = 64
FORMAT = 1
BREAK = "break"
_CONTAINERS = (b"RIFF", b"OggS", b"fLaC")


class Header(Settings):
    """The first line of feature rows, which says what they are."""

    format: int
    streams: dict[str, StreamSpec]  # by name


def header_of(run: Run) -> Header:
    return Header(format=FORMAT, streams={spec.name: spec for spec in run.job.streams.values()})


def file_bins(
    live: LiveForecaster, path: Path, audio: Path | None = None, faces: Path | None = None, has_strip: bool = False
) -> Iterator[Bin]:
    """`audio` is heard instead of the file's own sound."""
    if live.needs_faces != bool(faces):
        wish = "reads person tracks, so it needs face boxes" if live.needs_faces else "reads no person tracks"
        raise FloorjaxError(f"the model {wish} (--faces)")
    files = []
    for kind in live.kinds:
        source = audio if audio and kind == AUDIO else path
        if not (own := [file for file in whole_file(source) if file.kind == kind]):
            advice = "; name its sound's file with --audio" if kind == AUDIO and not audio else ""
            raise FloorjaxError(f"{source}: has no {kind}, which the model needs{advice}")
        files += own
    return Media(files, listed_faces(faces) if faces else None, has_strip).bins(live.kinds, live.channel)


def pcm_bins(live: LiveForecaster, file: BinaryIO, sample_format: str, rate: int, channels: int) -> Iterator[Bin]:
    """Each bin as soon as its last sample has come. An unfinished one at the end is dropped."""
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
        yield Bin(np.frombuffer(chunk, dtype).reshape(-1, channels), rate)
        chunk = file.read(size)


def media_decisions(live: LiveForecaster, bins: Iterable[Bin]) -> Iterator[Decision]:
    state = live.start()
    for media in bins:
        decision, state = live.step(state, media)
        yield decision


def row_decisions(run: Run, forecaster: Forecaster, file: BinaryIO, name: object) -> Iterator[Decision]:
    """From JSON lines: a header, then one object a row, with "break" wherever history must be forgotten."""
    lines = json_lines(file, name)
    _check_header(run, *next(lines, (name, None)))
    state = forecaster.start()
    for place, row in lines:
        if row == BREAK:
            state = forecaster.start(state.time_ms)
            continue
        with blaming(place):
            if not isinstance(row, dict):
                raise FloorjaxError(f'neither an object of streams nor "{BREAK}"')
            decision, state = forecaster.step(state, row)
        yield decision


def _check_header(run: Run, place: object, document: Any) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise FloorjaxError(
            f"{place}: feature rows start with a header of format {FORMAT} that says what made them; "
            f"`floorjax stream --run={run.folder} --describe` prints what this run was trained on"
        )
    streams = validated(Header, document, place).streams
    if streams.keys() != (needed := header_of(run).streams.keys()):
        raise FloorjaxError(f"{place}: declares the streams {listed(streams)}, but {run.folder} reads {listed(needed)}")
    for role, spec in run.job.streams.items():
        run.check_stream(role, streams[spec.name], place)
