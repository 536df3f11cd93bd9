"""The append-only log of what people decided. An undo is one more entry, so logs merge as sets."""

import collections
import json
import uuid
from typing import Any, NamedTuple

from floorjax.annotation import frozen
from floorjax.annotation.store import Store, timestamp
from floorjax.annotation.vocabulary import Label, checked_label
from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.writing import csv_text

REVIEW, DISPUTES, BLIND, STRETCHES = "review", "disputes", "blind", "stretches"


class Decision(NamedTuple):
    """One log entry: a reviewer's label for an item, their marks on a stretch, or an undo."""

    id: str
    time: str
    reviewer: str
    mode: str
    recording: str
    subject: str  # an item's ID or a stretch's
    undoes: str | None
    body: dict[str, Any]

    @property
    def label(self) -> Label:
        """The label that a decision on an item gives."""
        return Label(self.body["subtype"], self.body["choice"])


def in_order(decision: Decision) -> tuple[str, str]:
    """The sort key that gives decisions the same order in every copy of a store."""
    return decision.time, decision.id


class Log:
    """The decision log in memory. `refresh` reads what any process has appended since."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.entries: list[Decision] = []
        self.by_subject: dict[str, list[Decision]] = collections.defaultdict(list)
        self.undone: set[str] = set()
        self._read_to = 0
        self.refresh()

    def refresh(self) -> list[Decision]:
        """Reads the entries appended since the last read, and returns them."""
        rows = self.store.query("SELECT * FROM decisions WHERE seq > ? ORDER BY seq", self._read_to)
        new_entries = [Decision._make((*row[1:-1], json.loads(row[-1]))) for row in rows]
        self._read_to = rows[-1][0] if rows else self._read_to
        self.entries += new_entries
        for entry in new_entries:
            if entry.undoes:
                self.undone.add(entry.undoes)
            else:
                self.by_subject[entry.subject].append(entry)
        return new_entries

    def live(self, subject: str | None, *modes: str) -> list[Decision]:
        """The decisions on a subject in these modes that were not undone, oldest first."""
        entries = self.by_subject.get(subject or "", ())
        return sorted((each for each in entries if each.mode in modes and each.id not in self.undone), key=in_order)

    def latest(self, subject: str | None, mode: str) -> dict[str, Decision]:
        """Each reviewer's latest decision on a subject in one mode that was not undone, by reviewer."""
        return {entry.reviewer: entry for entry in self.live(subject, mode)}

    def csv(self) -> str:
        """The whole log as CSV text, oldest entry first."""
        entries = sorted(self.entries, key=in_order)
        return csv_text(Decision._fields, ((*entry[:-1], json.dumps(entry.body)) for entry in entries))

    def append(
        self, reviewer: str, mode: str, recording: str, subject: str, body: dict[str, Any], undoes: str | None = None
    ) -> None:
        """Writes a decision to the store. It appears in memory at the next `refresh`."""
        time = timestamp(after=max((entry.time for entry in self.by_subject.get(subject, ())), default=None))
        decision = Decision(
            id=uuid.uuid4().hex,
            time=time,
            reviewer=reviewer,
            mode=mode,
            recording=recording,
            subject=subject,
            undoes=undoes,
            body=body,
        )
        _insert(self.store, decision)


def merge(store: Store, other: Store) -> int:
    """Adds the other store's decisions, all or none, and returns how many were new."""
    entries, ours, theirs = Log(other).entries, store.digests, other.digests
    if foreign := sorted(
        {entry.recording for entry in entries if ours.get(entry.recording) != theirs[entry.recording]}
    ):
        raise FloorjaxError(f"{other.folder}: has decisions on {listed(foreign)}, not mined alike in {store.folder}")
    splits, protocol = store.splits, frozen.read_protocol(store)
    if (
        protocol
        and protocol != frozen.read_protocol(other)
        and any(splits[each.recording] != "train" for each in entries)
    ):
        raise FloorjaxError(
            f"{other.folder}: labelled held-out recordings outside the frozen protocol of {store.folder}"
        )
    with store.transaction():
        known = {entry.id for entry in Log(store).entries}
        new_entries = [entry for entry in entries if entry.id not in known]
        for entry in new_entries:
            if entry.mode != STRETCHES and not entry.undoes:
                with error_context(f"{other.folder}: {entry.subject}"):
                    if not (item := store.item(entry.subject)):
                        raise FloorjaxError(f"is not an item of {store.folder}; mine both with the same settings")
                    checked_label(item, *entry.label, may_disagree=True)
            _insert(store, entry)
    return len(new_entries)


def _insert(store: Store, entry: Decision) -> None:
    store.query("INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", *entry[:-1], json.dumps(entry.body))
