"""The one exception that a user's mistake raises."""

import contextlib
import errno
import os
from collections.abc import Iterable, Iterator


class FloorjaxError(Exception):
    """A problem that the user can fix. Launchers print its message on one line, with no traceback."""


@contextlib.contextmanager
def error_context(source: object, *also: type[Exception]) -> Iterator[None]:
    """Puts `source`, usually a path, in front of any FloorjaxError, and converts the `also` types into one."""
    caught: tuple[type[Exception], ...] = (FloorjaxError, *also)
    try:
        yield
    except caught as error:
        raise FloorjaxError(f"{source}: {error}") from error


def listed(names: Iterable[object], limit: int = 6) -> str:
    """Joins names with commas for a message, cut short after `limit`."""
    items = [str(name) for name in names]
    rest = f" and {len(items) - limit} more" if len(items) > limit else ""
    return (", ".join(items[:limit]) + rest) or "none"


def full_disk(path: object) -> OSError:
    """The error that the system gives for a full disk."""
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))


def raise_if_disk_full(error: Exception, path: object) -> None:
    """For libraries that tell of a full disk only in their message."""
    if os.strerror(errno.ENOSPC) in str(error):
        raise full_disk(path) from error
