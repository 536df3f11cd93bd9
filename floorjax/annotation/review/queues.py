"""What each mode gives one reviewer to do. A queue follows the log, so other people's work changes it at once."""

import abc
import collections
import dataclasses
import heapq
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from floorjax.annotation.decisions import BLIND, DISPUTES, REVIEW, STRETCHES, Decision, Log
from floorjax.annotation.outcomes import DISPUTED, Consensus, consensus_on, reviews_of
from floorjax.annotation.review.stretches import random_stretches
from floorjax.annotation.store import Selection, stable_uniform
from floorjax.base.errors import FloorjaxError

SECOND_OPINION = "second_opinion"
DEFAULT_STRETCHES = 30

Credit = tuple[str, ...] | None  # who has done a subject: () if it is still to do, None if it is not in the queue


class Part(NamedTuple):
    """One of several fixed random parts of a queue, counted from 1, for people who work in separate copies."""

    number: int = 1
    parts: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads a part written like "2/3"."""
        found = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text.strip())
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise FloorjaxError(f"--part must be like 2/3, for the second of three parts (got {text!r:.30})")
        return cls(int(found[1]), int(found[2]))

    def has(self, name: str, seed: int) -> bool:
        """Whether a subject falls in this part."""
        return self.parts == 1 or int(stable_uniform(seed, "part", name) * self.parts) == self.number - 1


class Queue(abc.ABC):
    """A mode's work for one reviewer, over a fixed list of subjects, so that a position always names the same one."""

    counted: str  # whose decisions make a subject done, in words for the reviewer
    logged_as = REVIEW
    is_shared = True  # what one reviewer does, the others need not

    def __init__(self, log: Log, reviewer: str, selection: Selection, part: Part) -> None:
        self.log, self.reviewer, self.selection = log, reviewer, selection
        seed = log.store.settings.seed
        # An offset goes with its onset, since the label of one can settle the other.
        self.onsets = {name: onset for name, onset in self._candidates().items() if part.has(onset or name, seed)}
        self.subjects = list(self.onsets)
        self.positions = {subject: position for position, subject in enumerate(self.subjects)}
        self._offsets = {onset: offset for offset, onset in self.onsets.items() if onset}
        self._credits: dict[int, tuple[str, ...]] = {}
        self._own: list[Decision] = []
        self._entries_read = 0
        self.to_do: set[int] = set()
        self.done_by: collections.Counter[str] = collections.Counter()
        self._recount(self.subjects)
        self.update()

    def __len__(self) -> int:
        return len(self._credits)

    def __contains__(self, subject: str) -> bool:
        return self.positions.get(subject) in self._credits

    @property
    def members(self) -> list[str]:
        """The subjects that are in the queue now, done or not, in order."""
        return [self.subjects[position] for position in sorted(self._credits)]

    def _candidates(self) -> Mapping[str, str | None]:
        """Every subject that can be in the queue, in order, with its onset if it is an offset."""
        return self.log.store.select(self.selection)

    @abc.abstractmethod
    def _credit(self, subject: str) -> Credit: ...

    def accepts(self, subject: str) -> bool:
        """Whether the reviewer may decide a subject."""
        return subject in self

    def update(self) -> None:
        """Takes in the log's new entries."""
        entries, self._entries_read = self.log.entries[self._entries_read :], len(self.log.entries)
        self._own += [each for each in entries if self._is_own(each) and not each.undoes]
        self._recount(self._affected(entries))

    def _is_own(self, entry: Decision) -> bool:
        return entry.reviewer == self.reviewer and entry.mode == self.logged_as

    def _affected(self, entries: Sequence[Decision]) -> set[str]:
        names = (name for entry in entries for name in (entry.subject, self._offsets.get(entry.subject)))
        return {name for name in names if name in self.positions}

    def _recount(self, subjects: Iterable[str]) -> None:
        for subject in subjects:
            position, credit = self.positions[subject], self._credit(subject)
            if earlier := self._credits.pop(position, None):
                self.done_by.subtract(earlier)
            self.to_do.discard(position)
            if credit is not None:
                self._credits[position] = credit
            if credit:
                self.done_by.update(credit)
            elif credit is not None:
                self.to_do.add(position)

    def to_do_after(self, position: int) -> Iterator[int]:
        """The positions that are still to do, going round the queue once from this one."""
        start, end = max(position + 1, 0), len(self.subjects)
        onwards = itertools.chain(range(start, end), range(min(start, end))) if self.to_do else ()
        return (each for each in onwards if each in self.to_do)

    def previous(self, position: int) -> int | None:
        """The last position before this one that is in the queue, done or not."""
        earlier = reversed(range(min(position, len(self.subjects))))
        return next((each for each in earlier if each in self._credits), None)

    def own(self, subject: str) -> Decision | None:
        """The reviewer's latest decision on a subject in this mode."""
        return self.log.latest(subject, self.logged_as).get(self.reviewer)

    def recent(self, count: int) -> list[Decision]:
        """The reviewer's latest decision on each of the last subjects that they worked on, newest first."""
        latest: dict[str, Decision] = {}
        for decision in reversed(self._own):
            if len(latest) == count:
                break
            if decision.id not in self.log.undone and decision.subject in self:
                latest.setdefault(decision.subject, decision)
        return list(latest.values())

    def consensus(self, item: str) -> Consensus:
        """Where one of the queue's items stands."""
        return consensus_on(self.log, item, self.onsets[item])


class ReviewQueue(Queue):
    """The items that nobody has decided."""

    counted = "Anyone's label counts, so reviewers on one store divide the queue."

    def _credit(self, subject: str) -> Credit:
        return tuple(decision.reviewer for decision in self.consensus(subject).decisions)


class SecondOpinionQueue(Queue):
    """The items that one other person has decided."""

    counted = "The queue holds what one other person has labelled. Anyone's second label counts."

    def _credit(self, subject: str) -> Credit:
        reviewers = list(self.log.latest(subject, REVIEW))
        if not reviewers or reviewers[0] == self.reviewer:
            return None
        consensus = self.consensus(subject)
        return tuple(reviewers[1:]) or (None if consensus.by_onset or consensus.settled_by else ())


class DisputeQueue(Queue):
    """The items on which people differ, and those that have a ruling, so that it can be changed."""

    counted = "Anyone's ruling counts. New disputes join the queue as they arise."
    logged_as = DISPUTES

    def _credit(self, subject: str) -> Credit:
        consensus = self.consensus(subject)
        if consensus.status == DISPUTED:
            return ()
        return (consensus.settled_by,) if consensus.settled_by else None


class BlindQueue(Queue):
    """A random sample of what other people have labelled, so that each blind label makes a pair.

    Until someone else has reviewed an item, it is the start of the order that `--sample` takes too.
    """

    counted = "Only your own blind labels count. The queue is drawn from what others have labelled, if they have."
    logged_as = BLIND
    is_shared = False

    def __init__(self, log: Log, reviewer: str, selection: Selection, part: Part) -> None:
        self._seen: set[str] = set()  # with hints, by this reviewer
        self._reviewed: set[str] = set()  # by others, and not seen
        self._labelled_blind: set[str] = set()  # likewise
        self._labelled_here: set[str] = set()
        self._drawn: set[str] = set()
        super().__init__(log, reviewer, selection, part)

    def _candidates(self) -> Mapping[str, str | None]:
        onsets = self.log.store.select(dataclasses.replace(self.selection, sample=None))
        return {item: onsets[item] for item in self.log.store.shuffled(onsets)}

    def _credit(self, subject: str) -> Credit:
        if self.own(subject):
            return (self.reviewer,)
        return () if subject in self._drawn else None

    def _affected(self, entries: Sequence[Decision]) -> set[str]:
        touched = super()._affected(entries)
        for item in touched:
            self._sort(item)
        if self._drawn and all(map(self._is_own, entries)):
            return touched
        before, self._drawn = self._drawn, self._draw()
        return touched | (before ^ self._drawn)

    def _sort(self, item: str) -> None:
        """Puts an item into the pools that it belongs to now."""
        reviewers, blind = reviews_of(self.log, item, self.onsets[item]), self.log.latest(item, BLIND)
        # Whoever has reviewed an item, even if they undid it, has seen its suggestion.
        hinted = (each.reviewer for each in self.log.by_subject.get(item, ()) if each.mode != BLIND)
        seen = self.reviewer in {*reviewers, *hinted}
        for pool, belongs in (
            (self._seen, seen),
            (self._reviewed, not seen and reviewers),
            (self._labelled_blind, not seen and blind.keys() - {self.reviewer}),
            (self._labelled_here, self.reviewer in blind),
        ):
            (pool.add if belongs else pool.discard)(item)

    def _draw(self) -> set[str]:
        pool = self._reviewed or self.positions.keys() - self._seen
        share = math.ceil(round(self.log.store.settings.blind_share * len(pool), 6))
        size = self.selection.sample or max(share, len(self._labelled_blind))

        def rank(item: str) -> tuple[bool, bool, int]:
            return item not in self._labelled_here, item not in self._labelled_blind, self.positions[item]

        return set(heapq.nsmallest(size, pool | self._labelled_blind, key=rank))

    def accepts(self, subject: str) -> bool:
        """Whether the item is still blind to the reviewer. Others' work can change the draw while it is on screen."""
        return subject in self.positions and subject not in self._seen

    def makes_pair(self, item: str) -> bool:
        """Whether someone else has labelled the item."""
        return item in self._reviewed or item in self._labelled_blind


class StretchQueue(Queue):
    """Random stretches to mark."""

    counted = "Only the stretches that you have finished count."
    logged_as = STRETCHES
    is_shared = False

    def _candidates(self) -> Mapping[str, str | None]:
        drawn = random_stretches(self.log.store, self.log.store.recordings(self.selection.split))
        self.stretches = {stretch.id: stretch for stretch in drawn[: self.selection.sample or DEFAULT_STRETCHES]}
        return dict.fromkeys(self.stretches)

    def _credit(self, subject: str) -> Credit:
        return (self.reviewer,) if (own := self.own(subject)) and own.body["finished"] else ()


QUEUES: dict[str, type[Queue]] = {
    REVIEW: ReviewQueue,
    SECOND_OPINION: SecondOpinionQueue,
    DISPUTES: DisputeQueue,
    BLIND: BlindQueue,
    STRETCHES: StretchQueue,
}
