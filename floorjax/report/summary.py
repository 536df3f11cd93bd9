"""summary.json and metrics.csv: the same figures, nested and flat, as fractions."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from floorjax.base.writing import csv_text, write_stored, write_text

FORMAT = 1
SUMMARY = "summary.json"


def write_summary(folder: Path, summary: Mapping[str, Any]) -> None:
    """Writes the summary into `folder`, nested as summary.json and flat as metrics.csv."""
    document = jsonable(summary)
    write_text(folder / "metrics.csv", csv_text(["metric", "value"], leaves(document)))
    write_stored(folder / SUMMARY, FORMAT, document)


def jsonable(value: Any) -> Any:
    """Converts a nested value for JSON: NumPy's numbers become Python's, and NaN and infinity become None."""
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [jsonable(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Yields each leaf's dotted path and value. Lists count from 1, so that an entry's number is its horizon."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from leaves(item, (*path, str(key)))
    else:
        yield ".".join(path), value
