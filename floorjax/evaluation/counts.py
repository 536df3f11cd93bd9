"""What a corpus holds, counted before any model exists. Counting is not a look at the test split."""

import collections
from collections.abc import Iterable

import numpy as np

from floorjax.protocol.events import Event
from floorjax.protocol.targets import CLASSES
from floorjax.store.prepared import PreparedDataset
from floorjax.timeline.recording import View


def people_in_view(view: View) -> np.ndarray:
    """For each row, how many non-wearers have a face box."""
    return sum((view.recording.in_view[person] for person in view.others), np.zeros(view.recording.rows, np.int64))


def any_in_view(view: View, people: Iterable[str], row: int) -> bool:
    """Whether any of these people, other than the wearer, is in view in this row."""
    return any(view.recording.in_view[person][row] for person in people if person in view.others)


def count_rows(data: PreparedDataset, view: View) -> collections.Counter[str]:
    """Additive counts over the rows inside a valid span."""
    inside = view.recording.span_start >= 0
    targets, seen = data.targets(view)[inside], people_in_view(view)[inside]
    return collections.Counter(
        {
            "rows": len(targets),
            **dict(zip(CLASSES, targets.sum(axis=0).tolist(), strict=True)),
            "overlap": int(targets[:, 1:].all(axis=1).sum()),
            "anyone in view": int((seen > 0).sum()),
            "faces": int(seen.sum()),
        }
    )


def count_events(view: View, events: Iterable[Event]) -> collections.Counter[tuple[str, str, str]]:
    """Additive counts by family, heading (outcome, excluded, addressee or speaker) and value."""
    counts: collections.Counter[tuple[str, str, str]] = collections.Counter()
    for event in events:
        if event.source_row is None:
            counts[event.family, "excluded", str(event.excluded)] += 1
            continue
        counts[event.family, "outcome", str(event.outcome)] += 1
        in_view = any_in_view(view, event.speakers, event.source_row)
        counts[event.family, "speaker", "in view" if in_view else "offscreen"] += 1
        if event.addressee:
            counts[event.family, "addressee", event.addressee] += 1
    return counts
