"""The count tables of a prepared dataset."""

import collections
from collections.abc import Mapping, Sequence

from floorjax.base.progress import progress
from floorjax.base.tables import Cell, Number, Table
from floorjax.evaluation.counts import count_events, count_rows
from floorjax.protocol.events import Event, find_events
from floorjax.protocol.settings import Timing
from floorjax.protocol.targets import CLASSES
from floorjax.stats.ratios import ratio
from floorjax.store.prepared import PreparedDataset
from floorjax.timeline.clock import ROW_MS

_HEADINGS = ("outcome", "excluded", "addressee", "speaker")


def count_tables(
    data: PreparedDataset, groups: Mapping[str, Sequence[str]], timing: Timing, found: list[Event] | None = None
) -> list[Table]:
    """Tables of duration, prevalence and event counts for each named group of recordings, such as the splits.

    The events are appended to `found`.
    """
    sizes: list[list[Cell]] = []
    events: dict[str, collections.Counter[tuple[str, str, str]]] = {}
    for group, names in groups.items():
        rows: collections.Counter[str] = collections.Counter()
        events[group] = collections.Counter()
        views = sum(len(data.entries[name].views) for name in names)
        for view in progress(data.views(names), f"counting {group}", views):
            rows += count_rows(data, view)
            own = find_events(view, timing, data.protocol)
            events[group] += count_events(view, own)
            if found is not None:
                found += own
        valid_rows = sum(stop - start for name in names for start, stop in data.entries[name].row_spans)
        hours = Number(valid_rows * ROW_MS / 3_600_000, scale=1, digits=2)
        shares = [Number(ratio(rows[key], rows["rows"])) for key in (*CLASSES, "overlap", "anyone in view")]
        faces = Number(ratio(rows["faces"], rows["rows"]), scale=1, digits=2)
        sizes.append([group, len(names), views, hours, rows["rows"], *shares, faces])
    keys = sorted(set().union(*events.values()), key=lambda key: (key[0], _HEADINGS.index(key[1]), key[2]))
    shares_of = [f"{name} %" for name in (*CLASSES, "overlap", "anyone in view")]
    return [
        Table(
            "corpus",
            "Duration, prevalence and visibility",
            ["set", "recordings", "views", "hours", "rows", *shares_of, "faces a row"],
            sizes,
            "Valid time only. Rows are summed over views. Where a corpus has no face boxes, everyone is in view.",
        ),
        Table(
            "event_counts",
            "Event counts",
            ["family", "by", "value", *groups],
            [[*key, *(events[group][key] for group in groups)] for key in keys],
            f"{timing.capitalize()}-boundary timing. Addressee and speaker leave out the excluded anchors.",
        ),
    ]
