"""Whose turn each row of a table is, and in which recording."""

import itertools
import re
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.names import clean_name
from floorjax.base.table_files import Row
from floorjax.corpora.corpus import Tally
from floorjax.corpora.table_columns import TableSettings
from floorjax.corpora.turns import name_parts
from floorjax.timeline.recording import AUDIO_SUFFIXES, VIDEO_SUFFIXES

_MANY_IDS = 10


def row_names(
    path: Path, rows: list[Row], cells: dict[str, list[str]], settings: TableSettings, tally: Tally
) -> list[tuple[str, str]]:
    """Each row's recording and speaker."""
    of_file = {"recording": clean_name(path.stem)}
    of_file |= name_parts(settings.file_pattern, path.stem, "--file_pattern") if settings.file_pattern else {}
    recordings = [_recording_name(cell) for cell in cells["recording"]] if "recording" in cells else None
    recordings = recordings or [of_file["recording"]] * len(rows)
    ids = [of_file["speaker"]] * len(rows) if settings.file_pattern else list(map(clean_name, cells["speaker"]))
    for row, recording, own in zip(rows, recordings, ids, strict=True):
        if not recording or not own:
            raise FloorjaxError(f"line {row.line}: names no {'speaker' if recording else 'recording'}")
    if pattern := settings.speaker_pattern:
        parts = [name_parts(pattern, each, "--speaker_pattern") for each in ids]
        return [(own.get("recording", name), own["speaker"]) for name, own in zip(recordings, parts, strict=True)]
    if not settings.speakers and (speaker_in := _speaker_in_ids(list(zip(recordings, ids, strict=True)))):
        tally.add(f"speakers read from inside IDs, as {speaker_in(ids[0])} from {ids[0]}", path.stem, len(ids))
        ids = list(map(speaker_in, ids))
    return list(zip(recordings, ids, strict=True))


def _recording_name(cell: str) -> str:
    path = PureWindowsPath(cell)  # which also takes forward slashes
    return clean_name(path.stem if path.suffix.lower() in (*AUDIO_SUFFIXES, *VIDEO_SUFFIXES) else cell)


def _speaker_in_ids(names: list[tuple[str, str]]) -> Callable[[str], str] | None:
    """Where nearly every row has its own name, such as 1.Pink.27, the speaker is the one worded part that varies."""
    if len(set(names)) < max(0.9 * len(names), 3):
        return None
    pieces = [re.split(r"([._-])", own) for _, own in names]
    if len({len(own) for own in pieces}) == 1 and all(own[-1].isdecimal() for own in pieces):
        values = [dict.fromkeys(column) for column in zip(*pieces, strict=True)][:-1]
        varying = [index for index, own in enumerate(values) if len(own) > 1]
        worded = [index for index in varying if not any(map(str.isdecimal, values[index]))]
        per_recording = len({(name, *own[:-1]) for (name, _), own in zip(names, pieces, strict=True)})
        named_apart = len({(name, own[worded[0]]) for (name, _), own in zip(names, pieces, strict=True) if worded})
        if len(worded) == 1 and named_apart == per_recording:
            return lambda name: re.split(r"([._-])", name)[worded[0]]
    if len(names) > _MANY_IDS * len({name for name, _ in names}):
        raise FloorjaxError(
            f"its speakers are not evident, since nearly every row has its own ({listed((x for _, x in names), 4)}); "
            "say where the speaker is in them, as in --speaker_pattern={recording}.{speaker}.{}, or choose "
            "another column with --speaker_column"
        )
    return None


def check_one_recording(
    header: list[str], rows: list[Row], columns: dict[str, int], times: list[tuple[int, int]], speakers: list[str]
) -> None:
    """Refuses to lay recordings over each other: an unread column whose values each hold a conversation from 0."""
    for index in (index for index in range(len(header)) if index not in columns.values()):
        column = [row.cells[index] for row in rows]
        blocks = [list(own) for _, own in itertools.groupby(range(len(rows)), column.__getitem__)]
        values = dict.fromkeys(column)
        if 1 < len(blocks) == len(values) and all(len({speakers[at] for at in own}) > 1 for own in blocks):
            extents = sorted((min(times[at][0] for at in own), max(times[at][1] for at in own)) for own in blocks)
            if 2 * extents[1][0] < sum(extents[0]):
                name = header[index] or index + 1
                raise FloorjaxError(
                    f"time starts again with each {name} ({listed(values, 3)}); pass --recording_column={name}, "
                    "or --recording_column=none if this is one recording"
                )
