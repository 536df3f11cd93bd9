"""Names the format of a source that could not be read, and the way to read it."""

import gzip
import itertools
import re
import zlib
from pathlib import Path
from typing import NamedTuple

from floorjax.base.errors import FloorjaxError
from floorjax.corpora.corpus import files_with_suffix

_HEAD_BYTES = 8192
_FILES_LOOKED_AT = 20
_AS_TABLE = "Make a table of it and pass --corpus=table:"
_TIME = r"[ \t]+\d+(\.\d*)?"


class _Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    content: str  # a pattern that its first lines hold
    corpus: str = ""  # that reads it
    way_in: str = ""


def _by_awk(heading: str, fields: str) -> str:
    return f"""{_AS_TABLE} awk -v OFS=, 'BEGIN {{print "{heading}"}} NF && !/^;/ {{print {fields}}}' FILE > turns.csv"""


def _by_pandas(options: str) -> str:
    return f'{_AS_TABLE} in Python, pandas.read_json(FILE, {options}dtype=False).to_csv("turns.csv")'


_FORMATS = (
    _Format("RTTM", (".rttm",), r"^SPEAKER[ \t]+\S+[ \t]+\S+[ \t]+\d", "rttm"),
    _Format("an ELAN file", (".eaf",), "<ANNOTATION_DOCUMENT", "elan"),
    _Format(
        "a binary TextGrid", (), "^ooBinaryFile", way_in="In Praat, choose Save as text file, for --corpus=textgrid"
    ),
    _Format("a Praat TextGrid", (".textgrid",), '"ooTextFile', "textgrid"),
    _Format(
        "a CHAT transcript",
        (".cha",),
        "^@(UTF8|Begin|Participants:)",
        way_in="Convert it with CLAN's chat2elan, and pass --corpus=elan",
    ),
    _Format("a Lhotse supervision manifest", (), r'\A\{.*"recording_id"', way_in=_by_pandas("lines=True, ")),
    _Format("a Lhotse supervision manifest", (), r'\A\s*\[[^]]*"recording_id"', way_in=_by_pandas("")),
    _Format("SegLST", (), r'\A\s*\[[^]]*"session_id"', way_in=_by_pandas("")),
    _Format(
        "NIST CTM",
        (".ctm",),
        rf"\A(;.*\n)*\S+[ \t]+[AB\d]{_TIME}{_TIME}[ \t]+[^\d\s]",
        way_in="It has channels but no speakers. If each channel is one person: "
        + _by_awk("recording,speaker,start,duration", "$1,$2,$3,$4"),
    ),
    _Format(
        "NIST STM",
        (".stm",),
        rf"\A(;.*\n)*\S+[ \t]+[AB\d][ \t]+\S+{_TIME}{_TIME}\s",
        way_in=_by_awk("recording,speaker,start,end", "$1,$3,$4,$5"),
    ),
    _Format("a UEM, which has no speakers", (".uem",), "", way_in="Pass it as --uem, beside a --source of turns"),
    _Format("a table", (".csv", ".tsv", ".xlsx", ".xls", ".ods"), "", "table"),
)
_SUFFIXES = [".json", ".jsonl", ".gz", *(suffix for each in _FORMATS for suffix in each.suffixes)]


def refuse_another_format(source: Path, corpus: str) -> None:
    """Raises if the file, or what the folder holds, is of a known format that `corpus` does not read."""
    own = [suffix for each in _FORMATS if each.corpus == corpus for suffix in each.suffixes]
    paths = [source]
    if source.is_dir():  # a published corpus has side files of any format
        everything = list(source.rglob("*")) if own else []
        paths = files_with_suffix(everything, *own) or files_with_suffix(everything, *_SUFFIXES)
    found = {each: path for path in itertools.islice(paths, _FILES_LOOKED_AT) if (each := _format_of(path))}
    if found and all(each.corpus != corpus for each in found):
        known = min(found, key=_FORMATS.index)
        way_in = known.way_in or f"Pass --corpus={known.corpus}"
        raise FloorjaxError(f"{found[known]}: is {known.name}, which --corpus={corpus} does not read. {way_in}")


def _format_of(path: Path) -> _Format | None:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            head = re.sub(rb"[^\t\n -~]", b"", file.read(_HEAD_BYTES)).decode()  # its ASCII, in any encoding
    except (OSError, EOFError, zlib.error):
        return None
    by_content = (each for each in _FORMATS if each.content and re.search(each.content, head, re.MULTILINE))
    by_suffix = (each for each in _FORMATS if path.suffix.lower() in each.suffixes)
    return next(itertools.chain(by_content, by_suffix), None)
