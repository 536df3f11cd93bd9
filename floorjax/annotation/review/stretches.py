"""Random stretches, on which people mark events unprompted: do the candidates hold the events that they find?"""

import collections
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from floorjax.annotation import items
from floorjax.annotation.decisions import STRETCHES, Decision, Log
from floorjax.annotation.store import Store, stable_uniform


class Mark(NamedTuple):
    """A kind of event to mark on a stretch. It counts as found if an item of one of `kinds` is near."""

    family: str
    kinds: tuple[str, ...]
    meaning: str


MARKS = {
    "entry": Mark("wearer_entry", (items.ENTRY,), "The wearer takes the floor. Mark their first word."),
    "yield": Mark("int_yield", (items.YIELD,), "The wearer is cut off. Mark the end of their last word."),
    "pause_or_handover": Mark(
        "false_entry", (items.PAUSE, items.HANDOVER), "Someone stops, but it is not the wearer's turn. Mark the stop."
    ),
    "wearer_backchannel": Mark("false_entry", (items.ENTRY,), "The wearer only shows attention. Mark its start."),
    "talked_through": Mark(
        "false_yield", (items.SHORT_OVERLAP, items.LONG_OVERLAP), "The wearer talks through someone. Mark their start."
    ),
}


class Stretch(NamedTuple):
    """A piece of a recording, in ms, on which a reviewer marks one wearer's events without seeing candidates."""

    recording: str
    wearer: str
    start: int
    end: int

    @property
    def id(self) -> str:
        """The stretch's name as a subject in the decision log."""
        return f"{self.recording}/{self.wearer}/stretch/{self.start}-{self.end}"


def random_stretches(store: Store, recordings: Sequence[str]) -> list[Stretch]:
    """Cuts all valid time into stretches, without regard to speech or candidates, in a fixed random order."""
    length = store.settings.stretch_ms
    stretches = [
        Stretch(name, wearer, first, min(first + length, end))
        for name in recordings
        for wearer, (start, end) in itertools.product(store.transcript(name).wearers, store.transcript(name).spans)
        for first in range(start, end, length)
    ]
    return sorted(stretches, key=lambda stretch: stable_uniform(store.settings.seed, STRETCHES, stretch.id))


def candidate_recall(log: Log, recordings: Sequence[str]) -> tuple[int, dict[str, list[int]]]:
    """How many stretches were finished, and for each family the events marked on them and the events found."""
    store, wanted, slack = log.store, set(recordings), log.store.settings.mark_tolerance_ms
    counts, stretches = {mark.family: [0, 0] for mark in MARKS.values()}, 0
    statement = (
        "SELECT time_ms, kind FROM items WHERE recording = ? AND wearer = ? AND time_ms BETWEEN ? AND ? ORDER BY 1"
    )
    for subject in log.by_subject:
        latest = log.latest(subject, STRETCHES).values()
        if not (finished := [each for each in latest if each.body["finished"] and each.recording in wanted]):
            continue
        stretches += 1
        recording, wearer, start, end = finished[0].body["stretch"]
        candidates = store.query(statement, recording, wearer, start - slack, end + slack)
        for name, mark in MARKS.items():
            events = _marked_events(finished, name, slack)
            missed = _unmatched(events, [time for time, kind in candidates if kind in mark.kinds], slack)
            counts[mark.family][0] += len(events)
            counts[mark.family][1] += len(events) - len(missed)
    return stretches, counts


def _marked_events(decisions: Iterable[Decision], name: str, slack: int) -> list[int]:
    """The times of everyone's marks of one kind. Different people's marks within `slack` ms are one event."""
    events: list[int] = []
    for decision in decisions:
        times = sorted(time for time, kind in decision.body["marks"] if kind == name)
        events = sorted(events + _unmatched(times, events, slack))
    return events


def _unmatched(times: Sequence[int], partners: Sequence[int], slack: int) -> list[int]:
    """The fewest times left over when each may have a partner of its own. Both are sorted, so the earliest is best."""
    waiting, left = collections.deque(partners), []
    for time in times:
        while waiting and waiting[0] < time - slack:
            waiting.popleft()
        if waiting and waiting[0] <= time + slack:
            waiting.popleft()
        else:
            left.append(time)
    return left
