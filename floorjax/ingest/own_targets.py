"""A user's own dense targets in place of ours. Events, and the oracle streams, still come from the annotations."""

import collections
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from floorjax.base.errors import FloorjaxError, error_context
from floorjax.base.hashing import hash_value
from floorjax.base.locks import exclusive
from floorjax.base.progress import progress
from floorjax.base.tables import Cell, Number, Table
from floorjax.base.writing import atomic_folder, write_stored
from floorjax.protocol.targets import BACKGROUND, OTHERS, WEARER, dense_targets
from floorjax.stats.ratios import ratio
from floorjax.store.prepared import FORMAT, OWN_TARGETS, OWN_TARGETS_NOTE, OwnTargets, PreparedDataset
from floorjax.timeline.activity import read_activity
from floorjax.timeline.lengths import check_length
from floorjax.timeline.recording import View

_SHIFTS = (0, 1, -1, 2, -2, 3, -3)
_CLASSES = {"wearer": WEARER, "others": OTHERS}
_COUNTS = [*(f"{name} {change}" for name in _CLASSES for change in ("added", "removed")), "trimmed", "kept ours"]

Counts = collections.Counter[str]


def compare_targets(data: PreparedDataset, folder: Path) -> Table:
    """A table of how the dense targets in `folder` differ from the protocol's. Nothing is stored."""
    return _table({view.name: counts for view, _, counts in _aligned_targets(data, folder)})


def replace_targets(data: PreparedDataset, folder: Path) -> Table:
    """Makes the dense targets in `folder` the dataset's own, and returns how they differ from the protocol's.

    `data` is stale afterwards: open it again.
    """
    counts, digests = {}, {}
    for view, flags, counted in _aligned_targets(data, folder):
        counts[view.name] = counted
        digests[view.name] = hash_value(np.packbits(flags).tobytes().hex())
    total = sum(counts.values(), Counts())
    if total["swapped"] * 2 < total["shift 0"]:
        raise FloorjaxError(f"{folder}: wearer and others look swapped; the columns must be background, wearer, others")
    own = OwnTargets(
        digest=hash_value(digests),
        caveat=f"Dense targets are the user's own, and differ from the protocol's in "
        f"{Number(ratio(total['shift 0'], total['rows']))}% of rows. Events still come from the annotations.",
    )
    with exclusive(data.folder / f".{OWN_TARGETS}.writing", data.folder):
        if (present := PreparedDataset(data.folder).own_targets) is None:
            with atomic_folder(data.folder / OWN_TARGETS) as scratch:
                for view, flags, _ in _aligned_targets(data, folder):
                    np.save(scratch / f"{view.name}.npy", flags)
                write_stored(scratch / OWN_TARGETS_NOTE, FORMAT, own.plain())
        elif present != own.digest:
            raise FloorjaxError(f"{data.folder}: already has other targets of yours; prepare a new folder for these")
    return _table(counts)


def _aligned_targets(data: PreparedDataset, folder: Path) -> Iterator[tuple[View, np.ndarray, Counts]]:
    """Each view's targets, with ours in the rows that the file lacks or leaves unknown, and counts over valid rows."""
    for view in progress(data.views(data.entries), "targets"):
        rows, path = view.recording.rows, folder / f"{view.name}.npy"
        if not rows:
            continue
        theirs = read_activity(path)
        with error_context(path):
            check_length(len(theirs.flags), rows)
        ours, given = dense_targets(view, data.protocol), np.flatnonzero(theirs.known[:rows])
        flags = ours.copy()
        flags[given] = theirs.flags[given]
        inside = view.recording.span_start >= 0
        marked = {f"shift {shift}": (np.roll(flags, -shift, axis=0) != ours).any(axis=1) for shift in _SHIFTS}
        marked["swapped"] = (flags[:, [BACKGROUND, OTHERS, WEARER]] != ours).any(axis=1)
        for name, column in _CLASSES.items():
            marked[f"{name} added"] = flags[:, column] & ~ours[:, column]
            marked[f"{name} removed"] = ~flags[:, column] & ours[:, column]
        counts = Counts({key: int(own[inside].sum()) for key, own in {**marked, "rows": inside}.items()})
        counts.update({"trimmed": max(0, len(theirs.flags) - rows), "kept ours": rows - len(given)})
        counts["background turned off"] = theirs.contradictions
        yield view, flags, counts


def _table(counts: dict[str, Counts]) -> Table:
    def row(name: str, own: Counts) -> list[Cell]:
        differing = Number(ratio(own["shift 0"], own["rows"]))
        return [
            name,
            own["rows"],
            differing,
            *(own[key] for key in keys),
            min(_SHIFTS, key=lambda s: own[f"shift {s}"]),
        ]

    total = sum(counts.values(), Counts())
    keys = [*_COUNTS, *(["background turned off"] if total["background turned off"] else [])]
    return Table(
        "targets",
        "Your targets against the protocol's",
        ["recording", "rows", "differ %", *keys, "best lag"],
        [*(row(name, own) for name, own in counts.items()), row("total", total)],
        "Counts of rows. Ours are kept where yours are absent or have no class on. A best lag other than 0 means that "
        "yours would fit better if they came that many rows earlier.",
    )
