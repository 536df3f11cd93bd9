"""UEM files, which say what time is annotated, and the lines and times that NIST's formats share."""

import collections
import functools
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PureWindowsPath

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.names import clean_name
from floorjax.base.reading import read_text
from floorjax.corpora.corpus import Tally
from floorjax.timeline.clock import to_ms
from floorjax.timeline.intervals import Spans, common_spans

NO_VALUE = "<NA>"
_COMMENT = re.compile(r"^\s*[;#].*|\s;;.*")
_JOINT = re.compile(r"(?<=<NA>)(?=SPEAKER\s)")  # where `cat` met a file with no last line end


def field_lines(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Where each line is, and its fields."""
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        for part in _JOINT.split(_COMMENT.sub("", line)):
            if fields := part.split():
                yield f"{path}, line {number}", fields


def seconds(text: str) -> float:
    """A field that holds a time."""
    with error_context(f"{text!r:.40} is not a time in seconds", ValueError):
        if (value := float(text)) < 0:
            raise FloorjaxError("it is negative")
    return value


def recording_name(field: str, path: Path) -> str:
    """A recording with no name takes its file's."""
    return clean_name(path.stem if field.upper() == NO_VALUE else field)


def read_uem(files: Sequence[Path], recordings: Collection[str], tally: Tally) -> dict[str, Spans]:
    """The annotated spans of those `recordings` that the files name. Time counts if every channel's lines hold it."""
    lines: dict[str, dict[str, Spans]] = collections.defaultdict(lambda: collections.defaultdict(list))
    for path in files:
        for place, fields in field_lines(path):
            with error_context(place):
                if len(fields) != 4:
                    raise FloorjaxError(f"has {len(fields)} fields; UEM has 4: recording, channel, onset and offset")
                start, end = (to_ms(seconds(field)) for field in fields[2:])
                if end <= start:
                    raise FloorjaxError(f"its offset {fields[3]} is not after its onset {fields[2]}")
            lines[recording_name(fields[0], path)][fields[1]].append((start, end))
    if not lines:
        raise FloorjaxError(f"{listed(files)}: is empty")
    spans: dict[str, Spans] = {}
    for written in sorted(lines, key=lambda name: name not in recordings):
        path_form = PureWindowsPath(written)  # which also takes forward slashes
        name = next((each for each in (written, path_form.name, path_form.stem) if each in recordings), None)
        if name is None or name in spans:
            tally.add("recordings that the UEM names but that have no turns, left out", written)
        else:
            spans[name] = functools.reduce(common_spans, map(_merged, lines[written].values()))
    if recordings and not spans:
        raise FloorjaxError(f"{listed(files)}: names {listed(lines)}, but the turns are of {listed(recordings)}")
    return {name: own for name, own in spans.items() if own}


def _merged(lines: Spans) -> Spans:
    """Lines that overlap are merged. Lines that only touch leave a break between them."""
    spans: Spans = []
    for start, end in sorted(lines):
        if spans and start < spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans
