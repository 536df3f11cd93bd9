"""Reads text, JSON and arrays. Every failure names the file, and nothing that is read can run code."""

import codecs
import json
import logging
import tokenize
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from floorjax.base.errors import FloorjaxError, error_context

MAX_TEXT_BYTES = 256 << 20
_ENCODINGS = ("utf-8", "utf-16le", "utf-16be", "cp1252")
_LFS_POINTER = b"version https://git-lfs"


def is_present(path: Path) -> bool:
    """Whether the file is there. The pointer that Git LFS leaves in a file's place counts as absent."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_LFS_POINTER)) != _LFS_POINTER


def check_present(path: Path) -> None:
    """Refuses a file that is missing, or that Git LFS has not fetched."""
    if not path.is_file():
        raise FloorjaxError(f"{path}: no such file")
    if not is_present(path):
        raise FloorjaxError(f"{path}: is a Git LFS pointer, not the file itself; fetch it with `git lfs pull`")


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """Reads a whole file, refusing one that is missing or larger than `limit` bytes."""
    check_present(path)
    if path.stat().st_size > limit:
        raise FloorjaxError(f"{path}: larger than the limit of {limit >> 20} MiB for this kind of file")
    return path.read_bytes()


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A user's text file, saved as UTF-8, UTF-16 or cp1252, with plain line ends and no byte-order mark."""
    from bs4.dammit import UnicodeDammit  # slow to import, and most commands read no text

    if not (content := read_bytes(path, limit)).removeprefix(codecs.BOM_UTF8):
        return ""
    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # its warning is raised below, with the file's name
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup or ""
    if decoded.original_encoding not in _ENCODINGS or decoded.contains_replacement_characters or "\0" in text:
        raise FloorjaxError(f"{path}: not text in UTF-8, UTF-16 or cp1252")
    # Files that were joined with `cat` have a mark at the start of each.
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path, limit: int = MAX_TEXT_BYTES) -> Any:
    """Parses a user's JSON file, in any encoding that `read_text` accepts."""
    text = read_text(path, limit)
    with error_context(f"{path}: not valid JSON", ValueError, RecursionError):
        return json.loads(text)


def read_stored(path: Path, version: int, older: Collection[int] = ()) -> dict[str, Any]:
    """A JSON object that floorjax wrote, in the format `version`, or in an `older` one with the same fields."""
    content = read_bytes(path)
    with error_context(f"{path}: damaged", ValueError):
        document = json.loads(content)
    found = document.pop("format", None) if isinstance(document, dict) else None
    if found not in (version, *older):
        raise FloorjaxError(f"{path}: has format {found}, but this floorjax reads format {version}")
    return document


def read_array(path: Path) -> np.ndarray:
    """A .npy file, mapped rather than loaded, so that its shape can be checked before its data is touched."""
    check_present(path)
    read_errors = ValueError, EOFError, SyntaxError, tokenize.TokenError  # the last two from a broken header
    with error_context(f"{path}: not a whole .npy array of numbers (pickles are never loaded)", *read_errors):
        return np.lib.format.open_memmap(path, mode="r")
