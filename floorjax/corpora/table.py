"""Tables with a turn on each row: speaker, start and end, and optionally recording, text and addressee."""

import itertools
import re
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.names import clean_name
from floorjax.base.progress import progress
from floorjax.base.table_files import SEPARATORS, WORKBOOK_SUFFIXES, Row, read_table
from floorjax.corpora.corpus import Corpus, Tally
from floorjax.corpora.recipe import Facts, Recipe
from floorjax.corpora.table_columns import TableSettings, find_columns, is_header, is_in_ms
from floorjax.corpora.table_times import cell_ms, decimal_mark, is_clock, is_time
from floorjax.corpora.turns import Turns, corpus_of, keep_chosen_speakers, name_parts, source_files, turns_of
from floorjax.timeline.recording import AUDIO_SUFFIXES, VIDEO_SUFFIXES, Utterance

_TIMES = ("start", "end", "duration")
_NO_TIME = {"", "na", "n/a", "nan", "-"}
_SUMMARIES = {"total", "totals", "sum", "mean", "average"}
_PLAUSIBLE_TURN_MS = (20, 120_000)
_MANY_IDS = 10
_HOUR_MS = 3_600_000


def read_turn_table(source: Path, settings: TableSettings | None = None) -> Corpus:
    """Reads a file, or a folder's tables. Those with no times, such as a split file, are left out."""
    settings, tally = settings or TableSettings(), Tally()
    turns: dict[str, Turns] = {}

    def fit(cells: list[str]) -> int:
        return 1 if _has_times(cells) else 1000 * is_header(cells, settings)

    for path in progress(source_files(source, ".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES), "reading tables"):
        rows = read_table(path, fit, SEPARATORS + " ")
        if rows and (
            not source.is_dir() or (any(_has_times(row.cells) for row in rows) and not _is_list(rows, settings))
        ):
            with error_context(path):
                _add_table(turns, path, rows, settings, tally)
        else:
            tally.add("files with no turns, left out", path.name)
    keep_chosen_speakers(turns, settings, tally)
    return corpus_of("table", source, turns, settings, tally)


def _has_times(cells: Sequence[str]) -> bool:
    return sum(map(is_time, cells)) > 1


def _is_list(rows: list[Row], settings: TableSettings) -> bool:
    """A split file's recordings may be numbers, which look like times."""
    return "split" in map(str.casefold, rows[0].cells) and not is_header(rows[0].cells, settings)


def _add_table(turns: dict[str, Turns], path: Path, rows: list[Row], settings: TableSettings, tally: Tally) -> None:
    header, body = _header_and_body(rows, settings)
    columns = find_columns(header, settings)
    if unused := [heading for index, heading in enumerate(header) if heading and index not in columns.values()]:
        tally.add(f"files whose columns {listed(unused)} are not read", path.stem)
    rows = _timed_rows(header, body, columns)
    if rows and next(filter(None, rows[-1].cells)).casefold().rstrip(":") in _SUMMARIES:
        rows.pop()
    tally.add("rows of totals or with no times, dropped", path.stem, len(body) - len(rows))
    cells = {role: [row.cells[index] for row in rows] for role, index in columns.items()}
    times = _times(rows, cells, {role: header[index] for role, index in columns.items()}, settings)
    names = _names(path, rows, cells, settings, tally)
    if "recording" not in columns and not settings.recording_column and len({name for name, _ in names}) == 1:
        _check_one_recording(header, rows, columns, times, [speaker for _, speaker in names])
    blank = [""] * len(rows)
    for (name, speaker), (start, end), text, label in zip(
        names, times, cells.get("text", blank), cells.get("addressee", blank), strict=True
    ):
        own = turns.setdefault(name, Turns(path)) if settings.file_pattern else turns_of(turns, name, path)
        own.add(Utterance(speaker, start, end, text, (label,) if label else None), name, tally)


def _header_and_body(rows: list[Row], settings: TableSettings) -> tuple[list[str], list[Row]]:
    """The header is the last row above the turns that looks like one. Joined files repeat it."""
    first = next((index for index, row in enumerate(rows) if _has_times(row.cells)), len(rows))
    width = max(len(row.cells) for row in rows)
    above = sorted(range(first), key=lambda at: (is_header(rows[at].cells, settings), sum(map(bool, rows[at].cells))))
    if not above or (first < len(rows) and sum(map(bool, rows[above[-1]].cells)) < 2):
        return [""] * width, rows[first:]
    header = rows[above[-1]].cells
    return header, [row for row in rows[above[-1] + 1 :] if row.cells != header]


def _timed_rows(header: list[str], body: list[Row], columns: dict[str, int]) -> list[Row]:
    rows, width = [], max(index for index, heading in enumerate(header) if heading or not any(header)) + 1
    for line, cells in body:
        if any(cells[len(header) :]):
            raise FloorjaxError(
                f"line {line}: has {len(cells)} cells under {width} headings; quote each cell that holds the separator"
            )
        cells = cells + [""] * (len(header) - len(cells))
        if any(cells[columns[role]].casefold() not in _NO_TIME for role in _TIMES if role in columns):
            rows.append(Row(line, cells))
    return rows


def _times(
    rows: list[Row], cells: dict[str, list[str]], headings: dict[str, str], settings: TableSettings
) -> list[tuple[int, int]]:
    first, second = "start", "end" if "end" in cells else "duration"
    mark = {"point": ".", "comma": ","}.get(settings.decimal) or decimal_mark(cells[first] + cells[second])
    units = [settings.unit or ("ms" if is_in_ms(headings[role]) else "s") for role in (first, second)]
    is_stated = settings.unit or "ms" in units or any(map(is_clock, cells[first]))
    advice = "" if is_stated else "; if its times are in milliseconds, pass --unit=ms"
    times = []
    for row, *written in zip(rows, cells[first], cells[second], strict=True):
        try:
            start, end = (cell_ms(cell, unit, mark) for cell, unit in zip(written, units, strict=True))
        except FloorjaxError as error:
            raise FloorjaxError(f"line {row.line}: {error}{advice if 'limit' in str(error) else ''}") from None
        if (end := end + start * (second == "duration")) < start:
            raise FloorjaxError(f"line {row.line}: ends at {written[1]}, before its start at {written[0]}")
        times.append((start, end))
    typical = statistics.median(end - start for start, end in times) if times else _PLAUSIBLE_TURN_MS[0]
    if not settings.unit and not _PLAUSIBLE_TURN_MS[0] <= typical <= _PLAUSIBLE_TURN_MS[1]:
        raise FloorjaxError(f"its turns would typically last {typical / 1000:g} s; say what is meant: --unit=ms or s")
    for row, cell, ((earlier, _), (later, _)) in zip(
        rows[1:], cells[first][1:], itertools.pairwise(times), strict=True
    ):
        wraps = cell.count(":") == 1 and _HOUR_MS - 60_000 < earlier < _HOUR_MS and later < 60_000
        if wraps and "recording" not in cells and len(rows) > _MANY_IDS and _is_sorted_but_once(times):
            raise FloorjaxError(f"line {row.line}: the clock falls back to {cell}; save the times with their hours")
    return times


def _is_sorted_but_once(times: list[tuple[int, int]]) -> bool:
    return sum(later[0] < earlier[0] - 60_000 for earlier, later in itertools.pairwise(times)) == 1


def _names(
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


def _check_one_recording(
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


RECIPE = Recipe(read=read_turn_table, facts=Facts(annotations_only=True), settings=TableSettings())
