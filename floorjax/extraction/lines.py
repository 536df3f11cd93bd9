"""JSON lines, read as they arrive."""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

from floorjax.base.errors import FloorjaxError, error_context

MAX_LINE_BYTES = 16 << 20


def json_lines(file: BinaryIO, name: object) -> Iterator[tuple[str, Any]]:
    """Yields the location, for messages, and the parsed value of each line that is not blank."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
        place = f"{name}, line {number}"
        if len(line) > MAX_LINE_BYTES:
            raise FloorjaxError(f"{place}: longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
        if line.strip():
            with error_context(f"{place}: not one JSON value in UTF-8", ValueError, RecursionError):
                document = json.loads(line.decode("utf-8-sig"))
            yield place, document
