"""File locks, and the check that ties an output folder to one job."""

import contextlib
import errno
import fnmatch
import json
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.reading import read_stored
from floorjax.base.settings import Settings, differences, flattened
from floorjax.base.writing import write_stored

JOB_FILE = "job.json"
JOB_FORMAT = 1
_LOCK_FILE = ".writing"


class BusyError(FloorjaxError):
    """Another process holds the lock."""


class ReadOnlyError(FloorjaxError, PermissionError):
    """The folder cannot be written to."""


@contextlib.contextmanager
def exclusive(lock_file: Path, source: object, wait: bool = False) -> Iterator[None]:
    """Holds `lock_file`. The operating system releases it when the process dies."""
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        held = filelock.FileLock(lock_file).acquire(blocking=wait)
    except filelock.Timeout:
        raise BusyError(f"{source}: another floorjax process is writing here; wait for it to end") from None
    except OSError as error:
        if not isinstance(error, PermissionError) and error.errno != errno.EROFS:
            raise
        advice = "use a folder or a copy of your own, or ask its owner"
        raise ReadOnlyError(f"{source}: this command must write here, but it is read-only; {advice}") from None
    with held:
        yield


@contextlib.contextmanager
def lock_output_dir(
    folder: Path,
    job: Mapping[str, Any],
    wait: bool = False,
    schema: type[Settings] = Settings,
    may_change: Collection[str] = (),
) -> Iterator[None]:
    """Locks `folder` for `job`. It must be new, empty, or hold earlier output of the very same job.

    A field of `schema` that an earlier release did not store counts as its default. `may_change` has glob patterns of
    the dotted keys that are not compared.
    """
    if folder.is_file():
        raise FloorjaxError(f"{folder}: is a file, but a folder is needed")
    # Hidden files are locks, scratch files and file managers' litter.
    occupied = folder.is_dir() and any(not entry.name.startswith(".") for entry in folder.iterdir())
    if occupied and not (folder / JOB_FILE).exists():
        raise FloorjaxError(f"{folder}: already holds other files; choose a new or empty folder")
    with exclusive(folder / _LOCK_FILE, folder, wait):
        if not (folder / JOB_FILE).exists():
            write_stored(folder / JOB_FILE, JOB_FORMAT, job)
        elif changes := differences(*(_compared(each, schema, may_change) for each in (read_job(folder), job))):
            raise FloorjaxError(f"{folder}: holds other work ({listed(changes, 3)}); choose a new folder")
        yield


def _compared(job: Mapping[str, Any], schema: type[Settings], may_change: Collection[str]) -> dict[str, Any]:
    flat = flattened(schema.completed(json.loads(json.dumps(job))))
    return {key: value for key, value in flat.items() if not any(fnmatch.fnmatch(key, each) for each in may_change)}


def read_job(folder: Path) -> dict[str, Any]:
    """What the folder's job.json says that it holds."""
    if not (folder / JOB_FILE).is_file():
        raise FloorjaxError(f"{folder}: not a floorjax run or study (it has no {JOB_FILE})")
    return read_stored(folder / JOB_FILE, JOB_FORMAT)
