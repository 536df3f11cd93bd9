"""Person tracks from box geometry alone. A row reads the frames that start inside its bin, and the row before."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.base.settings import validated
from floorjax.features.stream import Block, StreamSpec
from floorjax.timeline.clock import ROW_MS
from floorjax.timeline.recording import View

FEATURES = ("x", "y", "width", "height", "dx", "dy", "seen")
_NOMINAL_IMAGE = (1920, 1080)  # where the size is unknown; the boxes' own extent would look ahead


def geometry_stream(views: Callable[[], Iterable[View]], name: str, boxes: str) -> tuple[StreamSpec, Iterator[Block]]:
    """The spec and blocks of a tracks stream of box geometry. `boxes` is "faces" or "heads".

    The views are gone through twice, so that they need not all be in memory.
    """
    if all(getattr(view.recording, boxes) is None for view in views()):
        raise FloorjaxError(f"its corpus has no boxes of {boxes}")
    slots = max(1, *(len(view.others) for view in views()))
    fields = {"kind": "tracks", "shape": (slots, len(FEATURES)), "privileged": False, "per_view": True}
    spec = validated(StreamSpec, {"name": name, **fields, "origin": {"boxes": boxes}}, "the stream")
    return spec, (box_geometry(view, getattr(view.recording, boxes), slots) for view in views())


def box_geometry(view: View, boxes: np.ndarray | None, slots: int) -> Block:
    """(rows, slots, 7) FEATURES for each of `view.others`, masked where they have no box.

    They are the mean box's centre and size as shares of the image, the centre's move since the row before (zero if
    unseen there, or across a break), and the share of the bin that has a box.
    """
    recording, rows = view.recording, view.recording.rows
    values, mask = np.zeros((rows, slots, len(FEATURES)), np.float32), np.zeros((rows, slots), bool)
    same_span = np.diff(recording.span_start) == 0
    for slot, person in enumerate(view.others):
        if boxes is None:
            break
        own = boxes[(boxes["person"] == recording.participants.index(person)) & (boxes["start"] < rows * ROW_MS)]
        row = own["start"] // ROW_MS
        count = np.bincount(row, minlength=rows)
        sums = np.stack([np.bincount(row, corner, rows) for corner in own["corners"].T], axis=1)
        corners = sums / np.maximum(count, 1)[:, None] / np.tile(recording.image_size or _NOMINAL_IMAGE, 2)
        centre = (corners[:, :2] + corners[:, 2:]) / 2
        mask[:, slot] = seen = count > 0
        values[:, slot, :4] = np.concatenate([centre, corners[:, 2:] - corners[:, :2]], axis=1)
        values[1:, slot, 4:6] = np.diff(centre, axis=0) * (seen[1:] & seen[:-1] & same_span)[:, None]
        values[:, slot, 6] = np.minimum(np.bincount(row, own["end"] - own["start"], rows) / ROW_MS, 1)
    return Block(view.name, values, mask, view.others)
