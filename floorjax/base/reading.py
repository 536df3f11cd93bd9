"""Reads text, JSON and arrays. Every failure names the file, and nothing that is read can run code."""

import json
import tokenize
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np

from floorjax.base.errors import FloorjaxError, error_context

MAX_TEXT_BYTES = 256 << 20


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """Reads a whole file, refusing one that is missing or larger than `limit` bytes."""
    if not path.is_file():
        raise FloorjaxError(f"{path}: no such file")
    if path.stat().st_size > limit:
        raise FloorjaxError(f"{path}: larger than the limit of {limit >> 20} MiB for this kind of file")
    return path.read_bytes()


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A user's text file, saved as UTF-8, UTF-16 or cp1252."""
    match = charset_normalizer.from_bytes(
        read_bytes(path, limit), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
    ).best()
    if match is None:
        raise FloorjaxError(f"{path}: not text in UTF-8, UTF-16 or cp1252")
    return str(match)


def read_json(path: Path, limit: int = MAX_TEXT_BYTES) -> Any:
    """Parses a user's JSON file, in any encoding that `read_text` accepts."""
    text = read_text(path, limit)
    with error_context(f"{path}: not valid JSON", ValueError, RecursionError):
        return json.loads(text)


def read_stored(path: Path, version: int) -> dict[str, Any]:
    """A JSON object that floorjax wrote, in the format `version`."""
    content = read_bytes(path)
    with error_context(f"{path}: damaged", ValueError):
        document = json.loads(content)
    found = document.pop("format", None) if isinstance(document, dict) else None
    if found != version:
        raise FloorjaxError(f"{path}: has format {found}, but this floorjax reads format {version}")
    return document


def read_array(path: Path) -> np.ndarray:
    """A .npy file, mapped rather than loaded, so that its shape can be checked before its data is touched."""
    if not path.is_file():
        raise FloorjaxError(f"{path}: no such file")
    read_errors = ValueError, EOFError, SyntaxError, tokenize.TokenError  # the last two from a broken header
    with error_context(f"{path}: not a whole .npy array of numbers (pickles are never loaded)", *read_errors):
        return np.lib.format.open_memmap(path, mode="r")
