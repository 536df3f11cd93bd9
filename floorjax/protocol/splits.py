"""Which recordings are for training, for choices, and for the final test."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.hashing import hash_value
from floorjax.base.names import clean_name, spelled_as
from floorjax.base.reading import read_text
from floorjax.base.settings import validated
from floorjax.base.table_files import WORKBOOK_SUFFIXES, Row, parse_table, read_table

SPLITS = ("train", "dev", "test")
UNUSED = "unused"  # in no split; only `all` reaches it
DEV_SHARE = 5
MAX_SPLIT_BYTES = 16 << 20

_SPELLINGS = {split: split for split in (*SPLITS, UNUSED)} | {"training": "train", "testing": "test"}
_SPELLINGS |= dict.fromkeys(("val", "valid", "validation", "development"), "dev")
_SPLIT_HEADINGS = ("split", "partition", "subset", "set")
_NAME_HEADING = re.compile(r"recording|session|meeting|conversation|dialog|clip|video|file|name$|^uri$|(?<![a-z])id$")


def named_split(name: str) -> dict[str, str]:
    """Reads a bundled split from data/splits, as a map from recording to split."""
    if name not in (files := _named_files()):
        raise FloorjaxError(f"{name}: neither a file nor a named split ({listed(sorted(files))})")
    return _assigned(_json_pairs(files[name].read_text("utf-8")))


def read_split(choice: str) -> dict[str, str]:
    """A named split, or a user's file: JSON from split to recordings, or a table of recordings and their splits."""
    path = Path(choice).expanduser()
    if choice in _named_files() or not path.is_file():
        return named_split(choice)
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        rows = read_table(path, _fit)
        with error_context(path):
            return _assigned(_table_pairs(rows))
    text = read_text(path, MAX_SPLIT_BYTES)
    is_json = path.suffix.lower() == ".json" or text.lstrip().startswith(("{", "["))
    with error_context(path):
        return _assigned(_json_pairs(text) if is_json else _table_pairs(parse_table(text, _fit)))


def default_split(groups: Mapping[str, str]) -> dict[str, str]:
    """Assigns recordings to train and dev by group: a fifth of the groups, at least one, are dev, picked by hash."""
    ranked = sorted(set(groups.values()), key=hash_value)
    dev = set(ranked[: max(1, len(ranked) // DEV_SHARE)])
    return {name: "dev" if group in dev else "train" for name, group in groups.items()}


def with_dev(split: Mapping[str, str], groups: Mapping[str, str]) -> dict[str, str]:
    """Moves part of train to dev by the default rule, for a corpus that has only train and test."""
    return {**split, **default_split({name: group for name, group in groups.items() if split.get(name) == "train"})}


def _named_files() -> dict[str, Traversable]:
    return {file.name.removesuffix(".json"): file for file in (resources.files("floorjax.data") / "splits").iterdir()}


def _json_pairs(text: str) -> Iterator[tuple[str, str]]:
    with error_context("not valid JSON", ValueError, RecursionError):
        # As pairs, so that a repeated key loses nothing. A number is a name, as it was written.
        members = json.loads(text, object_pairs_hook=list, parse_int=str, parse_float=str)
    for split, names in validated(list[tuple[str, list[str]]], members, 'expected {"train": [names], ...}'):
        yield from ((name, _canonical_split(split)) for name in names)


def _table_pairs(rows: list[Row]) -> Iterator[tuple[str, str]]:
    """A table with no header has the recording and then its split. Titles and comments are skipped."""
    start = next((index for index, row in enumerate(rows) if _is_header(row.cells) or _is_pair(row.cells)), 0)
    if start and not _is_header(rows[start].cells):  # with no header, only a lone cell can be a title
        start = next(index for index, row in enumerate(rows) if sum(map(bool, row.cells)) > 1)
    columns, header = (0, 1), []
    for line, cells in ((row.line, _parted(row.cells)) for row in rows[start:]):
        with error_context(f"line {line} must hold a recording and its split"):
            if _is_header(cells):
                columns, header = _columns(cells), cells
                continue
            if cells[0].startswith("#") and not (header and len(cells) == len(header) and _is_pair(cells)):
                continue
            if len(cells) <= max(columns) or not cells[columns[0]]:
                raise FloorjaxError(f"it has only {' '.join(cells).strip()!r:.60}")
            pair = cells[columns[0]], _canonical_split(cells[columns[1]])
        yield pair


def _parted(cells: list[str]) -> list[str]:
    """A line with no separator has a space before its split."""
    return [part.strip('"') for part in cells[0].rsplit(maxsplit=1)] if len(cells) == 1 else cells


def _is_pair(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > 1 and any(cell.lower() in _SPELLINGS for cell in cells)


def _is_header(cells: list[str]) -> bool:
    words = [cell.lower() for cell in cells if cell]
    return len(words) > 1 and not _is_pair(cells) and any(word in _SPLIT_HEADINGS for word in words)


def _fit(cells: list[str]) -> int:
    parted = _parted(cells)
    return min(len(cells), 2) * (_is_header(parted) or _is_pair(parted))


def _columns(header: list[str]) -> tuple[int, int]:
    """Those of the recording and the split. Among several columns, the recording's is never guessed."""
    words = [cell.lower() for cell in header]
    split = next(words.index(word) for word in _SPLIT_HEADINGS if word in words)
    others = [index for index, word in enumerate(words) if word not in ("", "#") and index != split]
    named = [index for index in others if words[index] == "recording"]
    likely = [index for index in others if _NAME_HEADING.search(words[index])]
    if len(candidates := named or likely or others) != 1:
        found = listed(header[index] for index in candidates)
        raise FloorjaxError(f"the columns {found} could each name the recording; head the right one 'recording'")
    return candidates[0], split


def _canonical_split(word: str) -> str:
    if word.lower() not in _SPELLINGS:
        raise FloorjaxError(f"{word!r:.40} is not train, dev or test")
    return _SPELLINGS[word.lower()]


def _assigned(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """A recording in two splits would leak, so it is refused."""
    assigned: dict[str, str] = {}
    for written, split in pairs:
        name = clean_name(written)
        if assigned.setdefault(name, split) != split:
            raise FloorjaxError(f"recording {name} is in both {assigned[name]} and {split}")
    if not assigned:
        raise FloorjaxError("names no recording")
    return assigned


def select_recordings(split_of: Mapping[str, str], choice: Sequence[str]) -> list[str]:
    """The recordings that a list of splits and names stands for; never none.

    train, dev, test and all always mean splits, even if a recording has such a name.
    """
    splits = {item for item in choice if item in (*SPLITS, "all")}
    named = {item if item in split_of else spelled_as(item, split_of) for item in choice if item not in splits}
    if unknown := sorted(named - split_of.keys()):
        raise FloorjaxError(f"{listed(unknown)} is not train, dev, test, all or a recording")
    if not (names := [name for name, split in split_of.items() if name in named or splits & {split, "all"}]):
        raise FloorjaxError(f"has no {listed(choice)} recordings")
    return names
