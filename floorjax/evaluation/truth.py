"""What really happened in a set of recordings. Every score starts here, and so passes the gate to the test split."""

import collections
import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.progress import progress
from floorjax.evaluation.clusters import Blocks
from floorjax.evaluation.counts import any_in_view, people_in_view
from floorjax.protocol.addressees import third_party_rows
from floorjax.protocol.events import FAMILIES, Event, find_events
from floorjax.protocol.settings import Protocol, Timing
from floorjax.protocol.targets import WEARER, valid_pairs
from floorjax.store.ledger import TestAccess, held_out
from floorjax.store.prepared import PreparedDataset
from floorjax.timeline import intervals
from floorjax.timeline.clock import ROW_MS
from floorjax.timeline.recording import View

BRIEF_RUN_MS = 1000

EventSource = Callable[[View, Timing, Protocol], Sequence[Event]]

EVENT = np.dtype(
    [
        *((name, "i4") for name in ("view", "block", "anchor_ms", "source_row", "bin", "window", "change_ms")),
        ("outcome", "U10"),
        ("addressee", "U11"),
        ("changed", "?"),  # the outcome is the wearer's change
        ("short_resume", "?"),
        ("people_in_view", "i2"),
        ("speaker_in_view", "?"),
        ("addressee_in_view", "?"),
        ("overlap", "?"),  # two or more people speak in the source row
        ("brief", "?"),  # the others' run is short enough to be a backchannel
        ("interrupting", "?"),  # the others' run began inside the wearer's speech
    ]
)


@dataclasses.dataclass(frozen=True, eq=False)
class ViewTruth:
    """One view's ground truth by row: dense targets, valid pairs and blocks of time."""

    name: str
    recording: str
    targets: np.ndarray  # (rows, 3)
    valid: np.ndarray  # (rows, HORIZONS)
    third_party_talk: np.ndarray  # (rows,): the wearer is silent, and the floor holder addresses someone else
    blocks: np.ndarray  # (rows,)


class Truth:
    """The ground truth of a set of recordings under one timing: dense targets by view, and events by family.

    `events_of` replaces the protocol's events, for instance by those that people confirmed.
    """

    def __init__(
        self,
        data: PreparedDataset,
        names: Sequence[str],
        timing: Timing = "pre",
        access: TestAccess | None = None,
        events_of: EventSource = find_events,
    ) -> None:
        if forbidden := [name for name in held_out(data, names) if not access or name not in access.recordings]:
            raise FloorjaxError(f"{data.folder}: {listed(forbidden)} belong to the test split, and cannot be used here")
        self.data, self.names, self.timing, self.access = data, list(names), timing, access
        self.has_addressees = any(data.entries[name].has_addressees for name in names)
        self.views: list[ViewTruth] = []
        self.excluded: collections.Counter[tuple[str, str]] = collections.Counter()
        self._blocks: dict[tuple[str, int], int] = {}
        self._conversations: dict[str, int] = {}
        seen: dict[object, int] = {}
        rows: dict[str, list[tuple]] = {family: [] for family in FAMILIES}
        for view in progress(data.views(names), "events", sum(len(data.entries[name].views) for name in names)):
            name = view.recording.name
            self._conversations[name] = seen.setdefault(view.recording.annotation or name, len(seen))
            events = events_of(view, timing, data.protocol)
            self.excluded.update((event.family, event.excluded) for event in events if event.excluded)
            for event, row in self._event_records(view, events):
                rows[event.family].append(row)
            self.views.append(self._view_truth(view))
        self.events = {family: np.array(rows[family], EVENT) for family in FAMILIES}

    def view(self, index: int) -> View:
        """The view whose truth is `views[index]`, with its recording."""
        wanted = self.views[index]
        return next(view for view in self.data.views([wanted.recording]) if view.name == wanted.name)

    @property
    def blocks(self) -> Blocks:
        """Where each block of time lies. Its recording is an index into `names`."""
        index = {name: position for position, name in enumerate(self.names)}
        places = np.array([(index[x], self._conversations[x], time) for x, time in self._blocks], int).reshape(-1, 3)
        return Blocks(places[:, 0], places[:, 1], np.unique(places[:, 1:], axis=0, return_inverse=True)[1])

    def _block(self, recording: str, time_ms: int) -> int:
        """The number of the block that holds this time. All views of a recording share it."""
        return self._blocks.setdefault((recording, time_ms // self.data.protocol.block_ms), len(self._blocks))

    def _view_truth(self, view: View) -> ViewTruth:
        recording, targets, block_ms = view.recording, self.data.targets(view), self.data.protocol.block_ms
        inside = recording.span_start >= 0
        used, which = np.unique(np.flatnonzero(inside) * ROW_MS // block_ms, return_inverse=True)
        blocks = np.zeros(recording.rows, np.int32)
        blocks[inside] = np.array([self._block(recording.name, block * block_ms) for block in used])[which]
        talk = third_party_rows(view) & ~targets[:, WEARER]
        return ViewTruth(
            name=view.name,
            recording=recording.name,
            targets=targets,
            valid=valid_pairs(recording),
            third_party_talk=talk,
            blocks=blocks,
        )

    def _event_records(self, view: View, events: Sequence[Event]) -> list[tuple[Event, tuple]]:
        recording, seen = view.recording, people_in_view(view)
        speaking = sum(intervals.coverage(own, ROW_MS, recording.rows) > 0 for own in recording.speech.values())
        began = np.array([event.anchor_ms - event.run_ms * (event.family == "response") for event in events], int)
        interrupting = intervals.last_covered(view.wearer_speech, began + 1) > began
        records = []
        for event, interrupts in zip(events, interrupting, strict=True):
            if (row := event.source_row) is None:
                continue
            gap = (event.rival_ms or 0) - event.anchor_ms
            fields = {
                "view": len(self.views),
                "block": self._block(recording.name, event.anchor_ms),
                "anchor_ms": event.anchor_ms,
                "source_row": row,
                "bin": event.bin,
                "window": event.window,
                "change_ms": event.change_ms or 0,
                "outcome": event.outcome,
                "addressee": event.addressee or "",
                "changed": event.outcome == event.family,
                "short_resume": event.outcome == "resume" and gap <= self.data.protocol.short_resume_ms,
                "people_in_view": seen[row],
                "speaker_in_view": any_in_view(view, event.speakers, row),
                "addressee_in_view": any_in_view(view, event.targets, row),
                "overlap": speaking[row] > 1,  # type: ignore[index]
                "brief": event.run_ms <= BRIEF_RUN_MS,
                "interrupting": interrupts,
            }
            records.append((event, tuple(fields[name] for name in EVENT.names or ())))
        return records
