"""Atomic writes: a reader sees the old content or the new, whenever the writer is killed."""

import contextlib
import csv
import datetime
import functools
import io
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from floorjax.base.errors import FloorjaxError


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a failed write does not say where
        raise
    finally:
        scratch.unlink(missing_ok=True)


@contextlib.contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yields a scratch folder that becomes `path`, which must be absent or empty, if the block succeeds.

    The caller holds a lock that covers `path`, so a scratch folder that is already there was left by a kill.
    """
    scratch = path.absolute().with_name(f".partial-{path.absolute().name}")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        scratch.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    """Writes text as UTF-8, atomically, creating the folder if needed."""
    with atomic_file(path) as scratch:
        scratch.write_bytes(text.encode())


def write_user_file(path: Path, text: str, overwrite: bool) -> None:
    """Writes to a path that the user named, refusing to replace different content unless told to."""
    if path.exists() and not overwrite and path.read_bytes() != text.encode():
        raise FloorjaxError(f"{path}: exists with other content; choose another path or pass --overwrite")
    write_text(path, text)


def timestamp() -> str:
    """The time in UTC, to the second, as stored files give it."""
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def write_json(path: Path, document: Any, indent: int | None = 1) -> None:
    """Writes a JSON document atomically. NaN and infinity raise ValueError."""
    write_text(path, json.dumps(document, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def write_stored(path: Path, version: int, document: Mapping[str, Any], indent: int | None = 1) -> None:
    """Writes a JSON object tagged with the format `version`, for `read_stored` to read."""
    write_json(path, {"format": version, **document}, indent)


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV in which None is an empty cell, and text that a spreadsheet would run as a formula stays text."""
    buffer = io.StringIO()
    _write_rows(buffer, (columns, *rows))
    return buffer.getvalue()


@contextlib.contextmanager
def csv_file(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Iterable[Sequence[object]]], None]]:
    """Yields a function that appends rows, written as by `csv_text`. The file appears if the block succeeds."""
    with atomic_file(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        _write_rows(file, [columns])
        yield functools.partial(_write_rows, file)


def _write_rows(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    safe = ([f"'{cell}" if _looks_like_formula(cell) else cell for cell in row] for row in rows)
    csv.writer(file, lineterminator="\n").writerows(safe)


def _looks_like_formula(cell: object) -> bool:
    """A clip ID such as -3g5y$_$13 cannot parse as one, and must stay whole for joins."""
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return risky and not re.fullmatch(r"-[\w-]*\$_\$\w*", str(cell))
