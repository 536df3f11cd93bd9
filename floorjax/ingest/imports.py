"""Adds streams to a prepared dataset from precomputed features, or from its own boxes."""

import json
from pathlib import Path

from floorjax.base.errors import error_context
from floorjax.base.progress import progress
from floorjax.base.tables import Cell, Finding, Table
from floorjax.features.geometry import FEATURES, geometry_stream
from floorjax.features.imported import Declaration, ImportedStream, Placement
from floorjax.features.stream import StreamSpec
from floorjax.store.prepared import PreparedDataset
from floorjax.store.streams import add_stream, open_stream, stream_names

_COLUMNS = ["recording", "rows", "in the file", "trimmed", "masked: absent", "masked: flags", "masked: break", "usable"]


def import_features(data: PreparedDataset, folder: Path, declared: Declaration, valid: Path | None = None) -> Table:
    """Checks a folder of precomputed features and stores it as a stream.

    Returns what became of the rows: a line for each recording that lost any, and the total.
    """
    recordings = map(data.recording, progress(data.entries, "checking files"))
    imported = ImportedStream(recordings, folder, declared, valid)
    for _ in progress(imported.blocks(), "checking values, blocks"):  # a refusal then comes before any write
        pass
    add_stream(data, imported.spec, imported.blocks())
    total = Placement("total", *map(sum, zip(*(each[1:] for each in imported.placements), strict=True)))
    rows: list[list[Cell]] = [[*each] for each in imported.placements if not each.rows == each.in_file == each.usable]
    title = f"{_describe(imported.spec)}: {total.usable} of {total.rows} rows are usable, {total.trimmed} trimmed"
    caption = f"Each row's cutoff is its bin's {declared.cutoff}, and its context is {declared.context_ms} ms."
    return Table("rows", title, _COLUMNS, [*rows, [*total]], caption)


def add_geometry(data: PreparedDataset, name: str, boxes: str) -> Finding:
    """Stores a tracks stream of the geometry of the "faces" or "heads" boxes, and returns its description."""
    with error_context(data.folder):
        spec, blocks = geometry_stream(lambda: data.views(data.entries), name, boxes)
    nobody = add_stream(data, spec, blocks).masked_rows
    return Finding(_describe(spec), [f"Features: {', '.join(FEATURES)}. Nobody is in view in {nobody} rows."])


def stream_table(data: PreparedDataset) -> Table:
    """A table of the dataset's streams: shape, rows, masked rows and origin."""
    streams = [open_stream(data, name) for name in stream_names(data)]
    rows: list[list[Cell]] = [
        [_describe(each.spec), sum(each.rows.values()), each.masked_rows, json.dumps(each.spec.origin)]
        for each in streams
    ]
    return Table("streams", f"Streams of {data.folder}", ["stream", "rows", "masked", "origin"], rows)


def _describe(spec: StreamSpec) -> str:
    privileged = ", privileged" if spec.privileged else ""
    return f"{spec.name} ({spec.kind}, {' x '.join(map(str, spec.shape))}, {spec.dtype}{privileged})"
