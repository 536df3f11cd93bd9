"""Tables with a turn on each row: speaker, start and end, and optionally recording, text and addressee."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.progress import progress
from floorjax.base.table_files import SEPARATORS, WORKBOOK_SUFFIXES, Row, read_table
from floorjax.corpora.corpus import Corpus, Tally
from floorjax.corpora.recipe import Facts, Recipe
from floorjax.corpora.table_columns import TableSettings, find_columns, is_header, is_in_ms
from floorjax.corpora.table_names import check_one_recording, row_names
from floorjax.corpora.table_times import cell_ms, decimal_mark, is_clock, is_time
from floorjax.corpora.turns import Turns, corpus_of, keep_chosen_speakers, source_files, turns_of
from floorjax.timeline.recording import Utterance

_TIMES = ("start", "end", "duration")
_NO_TIME = {"", "na", "n/a", "nan", "-"}
_SUMMARIES = {"total", "totals", "sum", "mean", "average"}
_PLAUSIBLE_TURN_MS = (20, 120_000)
_MANY_ROWS = 10
_MINUTE_MS = 60_000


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
    names = row_names(path, rows, cells, settings, tally)
    if "recording" not in columns and not settings.recording_column and len({name for name, _ in names}) == 1:
        check_one_recording(header, rows, columns, times, [speaker for _, speaker in names])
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
    if "recording" not in cells:
        _check_hours(rows, cells[first], times)
    return times


def _check_hours(rows: list[Row], starts: list[str], times: list[tuple[int, int]]) -> None:
    """Excel shows a time as mm:ss.0, and saves it so, without its hours."""
    falls = [at for at in range(1, len(times)) if times[at][0] < times[at - 1][0] - _MINUTE_MS]
    for at in falls if len(falls) == 1 and len(rows) > _MANY_ROWS else ():
        if starts[at].count(":") == 1 and (times[at - 1][0] // _MINUTE_MS, times[at][0] // _MINUTE_MS) == (59, 0):
            raise FloorjaxError(f"line {rows[at].line}: the clock falls back to {starts[at]}; save it with its hours")


RECIPE = Recipe(read=read_turn_table, facts=Facts(annotations_only=True), settings=TableSettings())
