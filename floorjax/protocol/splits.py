"""Which recordings are for training, for choices, and for the final test."""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.hashing import hash_value
from floorjax.base.reading import read_text
from floorjax.base.settings import validated

SPLITS = ("train", "dev", "test")
UNUSED = "unused"  # in no split; only `all` reaches it
DEV_SHARE = 5
MAX_SPLIT_BYTES = 16 << 20

_SPELLINGS = {**{split: split for split in (*SPLITS, UNUSED)}, "val": "dev", "valid": "dev", "validation": "dev"}


def named_split(name: str) -> dict[str, str]:
    """Reads a bundled split from data/splits, as a map from recording to split."""
    if name not in (files := _named_files()):
        raise FloorjaxError(f"{name}: neither a file nor a named split ({listed(sorted(files))})")
    return _assigned(_json_pairs(files[name].read_text("utf-8")))


def read_split(choice: str) -> dict[str, str]:
    """A named split, or a user's file: JSON from split to recordings, or lines of a recording and its split."""
    path = Path(choice).expanduser()
    if choice in _named_files() or not path.is_file():
        return named_split(choice)
    text = read_text(path, MAX_SPLIT_BYTES)
    with error_context(path):
        return _assigned(_json_pairs(text) if text.lstrip().startswith(("{", "[")) else _line_pairs(text))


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
        members = json.loads(text, object_pairs_hook=list)  # as pairs, so that a repeated key loses nothing
    for split, names in validated(list[tuple[str, list[str]]], members, 'expected {"train": [names], ...}'):
        yield from ((name, _canonical_split(split)) for name in names)


def _line_pairs(text: str) -> Iterator[tuple[str, str]]:
    """With a header, the recording is in the column "recording", or else in the first that is not "split"."""
    columns = 0, 1
    for number, line in enumerate(text.splitlines(), start=1):
        with error_context(f"line {number} must hold a recording and its split", csv.Error):
            separator = max(",;\t|", key=line.count)
            cells = next(csv.reader([line], delimiter=separator)) if separator in line else line.rsplit(maxsplit=1)
            cells = [cell.strip().strip('"') for cell in cells]
            if not any(cells) or cells[0].startswith("#"):
                continue
            if "split" in (header := [cell.lower() for cell in cells]):
                others = [index for index, cell in enumerate(header) if cell not in ("", "split")] or [0]
                columns = header.index("recording") if "recording" in header else others[0], header.index("split")
                continue
            if len(cells) <= max(columns) or not cells[columns[0]]:
                raise FloorjaxError(f"it has only {line!r:.60}")
            pair = cells[columns[0]].strip(), _canonical_split(cells[columns[1]])
        yield pair


def _canonical_split(word: str) -> str:
    if word.lower() not in _SPELLINGS:
        raise FloorjaxError(f"{word!r:.40} is not train, dev or test")
    return _SPELLINGS[word.lower()]


def _assigned(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """A recording in two splits would leak, so it is refused."""
    assigned: dict[str, str] = {}
    for name, split in pairs:
        if assigned.setdefault(name, split) != split:
            raise FloorjaxError(f"recording {name} is in both {assigned[name]} and {split}")
    if not assigned:
        raise FloorjaxError("names no recording")
    return assigned
