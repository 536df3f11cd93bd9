"""Which columns of a table of turns are the speaker, the times and the rest."""

import re
from collections.abc import Sequence
from typing import Literal

from floorjax.base.errors import FloorjaxError, listed
from floorjax.corpora.turns import NONE, TurnSettings

# The first heading of each role wins over its others.
_HEADINGS = {
    "speaker": "speaker|participant|talker|spk|spkr|who|person|tier",
    "start": "start|begin|beginning|onset|xmin|tmin",
    "end": "end|stop|offset|finish|xmax|tmax",
    "duration": "duration|dur|length",
    "recording": "recording|session|meeting|conversation|dialogue|dialog|file|filename|audio|video|clip",
    "text": "text|sentence|transcript|transcription|utterance|words|word|annotation",
    "addressee": "addressee|addressees|addressed|addressed to|target of speech|directed to",
}
_MILLISECONDS = re.compile(r"ms|msec|msecs|millis|millisecond|milliseconds")
_FILLERS = re.compile(rf"time|id|name|label|in|segment|turn|s|sec|secs|second|seconds|hh|mm|ss|{_MILLISECONDS.pattern}")


class TableSettings(TurnSettings):
    """What a table's header does not say. A column is given by its heading, by its number from 1, or as "none"."""

    speaker_column: str = ""
    start_column: str = ""
    end_column: str = ""
    duration_column: str = ""
    recording_column: str = ""
    text_column: str = ""
    addressee_column: str = ""
    speaker_pattern: str = ""  # where the speaker is inside an ID, such as {recording}.{speaker}.{}
    file_pattern: str = ""  # with one file a speaker, such as {recording}_{speaker}
    unit: Literal["", "s", "ms"] = ""  # of times that are not clocks; by default seconds, unless a heading says ms
    decimal: Literal["", "point", "comma"] = ""

    def column(self, role: str) -> str:
        """What the user said of this role's column."""
        return getattr(self, f"{role}_column").strip()


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold())


def _plain(heading: str) -> str:
    """ "Start time (s)" and "startTime" are both "start"."""
    return " ".join(word.removesuffix("time") for word in _words(heading) if not _FILLERS.fullmatch(word))


def is_in_ms(heading: str) -> bool:
    """ELAN's "ss.msec" is in seconds."""
    return any(map(_MILLISECONDS.fullmatch, words := _words(heading))) and "ss" not in words


def _candidates(role: str, header: Sequence[str], settings: TableSettings) -> list[int]:
    if given := settings.column(role):
        named = [index for index, heading in enumerate(header) if heading.casefold() == given.casefold()]
        return named or ([int(given) - 1] if given.isdecimal() and 0 < int(given) <= len(header) else [])
    plain, known = [_plain(heading) for heading in header], _HEADINGS[role].split("|")
    first = [index for index, heading in enumerate(plain) if heading == known[0]]
    return first or [index for index, heading in enumerate(plain) if heading in known]


def is_header(cells: Sequence[str], settings: TableSettings) -> bool:
    """Whether the row names at least two columns that are of use."""
    roles = (role for role in _HEADINGS if not settings.column(role).isdecimal())
    return sum(bool(_candidates(role, cells, settings)) for role in roles) > 1


def find_columns(header: Sequence[str], settings: TableSettings) -> dict[str, int]:
    """By role. A role that several columns could fill, or a needed one that none does, is refused."""
    columns: dict[str, int] = {}
    for role in sorted(_HEADINGS, key=lambda role: not settings.column(role)):
        if settings.column(role) == NONE or (role == "duration" and "end" in columns):
            continue
        found = [index for index in _candidates(role, header, settings) if index not in columns.values()]
        if len(found) > 1 and role != "text":
            choices = listed(header[index] for index in found)
            raise FloorjaxError(f"the columns {choices} could each be the {role}; choose with --{role}_column")
        if found:
            columns[role] = found[0]
        elif settings.column(role):
            raise FloorjaxError(f"--{role}_column={settings.column(role)} is not among {_described(header)}")
    needed = ["start", "duration" if "duration" in columns else "end", *([] if settings.file_pattern else ["speaker"])]
    if missing := [role for role in needed if role not in columns]:
        flags = listed(f"--{role}_column" for role in missing)
        raise FloorjaxError(f"no column is headed {listed(missing)}; choose with {flags} among {_described(header)}")
    return columns


def _described(header: Sequence[str]) -> str:
    return f"the columns {listed(filter(None, header), 20)}" if any(header) else f"the numbers 1 to {len(header)}"
