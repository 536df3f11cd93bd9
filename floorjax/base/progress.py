"""Progress bars and notes, on standard error."""

import sys
from collections.abc import Iterable
from typing import TypeVar

import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Wraps `items` in a progress bar. Short work shows none, and a log file gets an update every 15 s."""
    interval = 0.2 if sys.stderr.isatty() else 15.0
    return tqdm.tqdm(items, desc=label, total=total, leave=False, delay=max(interval, 1.0), mininterval=interval)


def note(message: str) -> None:
    """Prints a message on standard error without breaking a progress bar."""
    tqdm.tqdm.write(message, file=sys.stderr)
