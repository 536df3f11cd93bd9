"""Which recordings are for training, for choices, and for the final test."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path

from floorjax.base.errors import FloorjaxError, blaming, listed
from floorjax.base.hashing import hash_value
from floorjax.base.reading import read_text
from floorjax.base.settings import validated

SPLITS = ("train", "dev", "test")
UNUSED = "unused"  # in no split; only `all` reaches it
DEV_SHARE = 5
MAX_SPLIT_BYTES = 16 << 20

_SPELLINGS = {**{split: split for split in (*SPLITS, UNUSED)}, "val": "dev", "valid": "dev", "validation": "dev"}
_SEPARATORS = " \t,;|\"'"


def named_split(name: str) -> dict[str, str]:
    """Recording to split, from a file in data/splits."""
    if name not in (files := _named_files()):
        raise FloorjaxError(f"{name}: neither a file nor a named split ({listed(sorted(files))})")
    return _assigned(_json_pairs(files[name].read_text("utf-8")))


def read_split(choice: str) -> dict[str, str]:
    """A named split, or a user's file: JSON from split to recordings, or lines of a recording and its split."""
    path = Path(choice).expanduser()
    if choice in _named_files() or not path.is_file():
        return named_split(choice)
    text = read_text(path, MAX_SPLIT_BYTES)
    with blaming(path):
        return _assigned(_json_pairs(text) if text.lstrip().startswith(("{", "[")) else _line_pairs(text))


def default_split(groups: Mapping[str, str]) -> dict[str, str]:
    """No test split. A fifth of the groups, and at least one, are dev, picked by a hash of their names."""
    ranked = sorted(set(groups.values()), key=hash_value)
    dev = set(ranked[: max(1, len(ranked) // DEV_SHARE)])
    return {name: "dev" if group in dev else "train" for name, group in groups.items()}


def with_dev(split: Mapping[str, str], groups: Mapping[str, str]) -> dict[str, str]:
    """For a corpus that has only train and test: dev comes out of train, by the default rule."""
    return {**split, **default_split({name: group for name, group in groups.items() if split.get(name) == "train"})}


def _named_files() -> dict[str, Traversable]:
    return {file.name.removesuffix(".json"): file for file in (resources.files("floorjax.data") / "splits").iterdir()}


def _json_pairs(text: str) -> Iterator[tuple[str, str]]:
    with blaming("not valid JSON", ValueError, RecursionError):
        members = json.loads(text, object_pairs_hook=list)  # as pairs, so that a repeated key loses nothing
    for split, names in validated(list[tuple[str, list[str]]], members, 'expected {"train": [names], ...}'):
        yield from ((name, _spelled(split)) for name in names)


def _line_pairs(text: str) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(text.splitlines(), start=1):
        if not (line := line.strip(_SEPARATORS)) or line.startswith("#"):
            continue
        word = re.split(f"[{_SEPARATORS}]", line)[-1]
        if word.lower() != "split":  # the header
            with blaming(f"line {number} must hold a recording and then its split"):
                if not (name := line.removesuffix(word).strip(_SEPARATORS)):
                    raise FloorjaxError(f"it has only {word!r:.40}")
                pair = name, _spelled(word)
            yield pair


def _spelled(word: str) -> str:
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
