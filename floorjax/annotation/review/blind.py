"""The two blind checks: do people agree with each other, and do the candidates hold the events that they find?"""

import collections
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from floorjax.annotation import items
from floorjax.annotation.decisions import BLIND, REVIEW, STRETCHES, Decision, Log
from floorjax.annotation.store import Store, stable_uniform
from floorjax.annotation.vocabulary import Label
from floorjax.stats.ratios import ratio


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


def blind_subset(store: Store, ids: Iterable[str]) -> list[str]:
    """The fixed random share of the items to label blind, shuffled so that any prefix is a random sample too."""
    draws = {item: stable_uniform(store.settings.seed, BLIND, item) for item in ids}
    return sorted((item for item in draws if draws[item] < store.settings.blind_share), key=draws.__getitem__)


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


def double_labels(log: Log, ids: Iterable[str]) -> dict[tuple[str, str, bool], list[tuple[Label, Label]]]:
    """Pairs of labels with at least one blind, by the two reviewers and by whether both were blind."""
    pairs = collections.defaultdict(list)
    for item in ids:
        if blind := {name: own for name, own in log.latest(item, BLIND).items() if not _after_hints(log, own)}:
            everyone = log.latest(item, REVIEW) | blind
            for one, other in itertools.combinations(sorted(everyone), 2):
                if one in blind or other in blind:
                    pairs[one, other, one in blind and other in blind].append(
                        (everyone[one].label, everyone[other].label)
                    )
    return dict(sorted(pairs.items()))


def _after_hints(log: Log, decision: Decision) -> bool:
    """The queue prevents this, but cannot know of a review in another copy of the store."""
    own = (each for each in log.by_subject[decision.subject] if each.reviewer == decision.reviewer)
    return any(each.mode != BLIND and each.time < decision.time for each in own)


def agreement(pairs: Sequence[tuple[object, object]]) -> tuple[float, float]:
    """The share of equal pairs p, and Cohen's kappa (p - e) / (1 - e), where e is that share by chance."""
    first, second = (collections.Counter(pair[side] for pair in pairs) for side in (0, 1))
    observed = ratio(sum(one == other for one, other in pairs), len(pairs))
    expected = ratio(sum(first[label] * second[label] for label in first), len(pairs) ** 2)
    return observed, (observed - expected) / (1 - expected) if expected < 1 else math.nan


def candidate_recall(log: Log, recordings: Sequence[str]) -> tuple[int, dict[str, list[int]]]:
    """How many stretches were finished, and for each family the marks made on them and the marks found."""
    store, wanted = log.store, set(recordings)
    latest = (decision for subject in log.by_subject for decision in log.latest(subject, STRETCHES).values())
    finished = [decision for decision in latest if decision.body["finished"] and decision.recording in wanted]
    counts = {mark.family: [0, 0] for mark in MARKS.values()}
    statement = (
        "SELECT time_ms, kind FROM items WHERE recording = ? AND wearer = ? AND time_ms BETWEEN ? AND ? ORDER BY 1"
    )
    slack = store.settings.mark_tolerance_ms
    for decision in finished:
        recording, wearer, start, end = decision.body["stretch"]
        candidates = store.query(statement, recording, wearer, start - slack, end + slack)
        for name, mark in MARKS.items():
            times = sorted(time for time, its in decision.body["marks"] if its == name)
            counts[mark.family][0] += len(times)
            counts[mark.family][1] += _matched(times, [time for time, kind in candidates if kind in mark.kinds], slack)
    return len(finished), counts


def _matched(marks: Sequence[int], candidates: Sequence[int], slack: int) -> int:
    """The most marks that can each have a candidate of their own. Both are sorted, so taking the earliest is best."""
    waiting, found = collections.deque(candidates), 0
    for mark in marks:
        while waiting and waiting[0] < mark - slack:
            waiting.popleft()
        if waiting and waiting[0] <= mark + slack:
            waiting.popleft()
            found += 1
    return found
