"""One reviewer's queue in one mode: what is next, and the checks that a decision passes on its way into the log."""

import itertools
from collections.abc import Iterable
from typing import Any

from floorjax.annotation.decisions import BLIND, DISPUTES, REVIEW, STRETCHES, Decision, Log
from floorjax.annotation.items import Item
from floorjax.annotation.outcomes import DISPUTED, UNREVIEWED, consensus_on, outcome_of
from floorjax.annotation.review import screens
from floorjax.annotation.review.blind import MARKS, Stretch, blind_subset, random_stretches
from floorjax.annotation.store import Selection, Store
from floorjax.annotation.vocabulary import checked_label
from floorjax.base.errors import FloorjaxError
from floorjax.base.settings import Settings

DEFAULT_STRETCHES = 30
_MAX_NAME = 60


class Submission(Settings):
    """A decision as the page posts it: a subtype and choice for an item, or marks for a stretch."""

    desk: str  # the name of the session that served the page
    subject: str
    seen: str | None  # the reviewer's own decision that the page showed
    subtype: str = ""
    choice: str | None = None
    marks: tuple[tuple[int, str], ...] = ()
    finished: bool = False


class ReviewSession:
    """One reviewer's queue of items or stretches in one mode. It builds the screens and logs the decisions."""

    def __init__(self, store: Store, reviewer: str, mode: str, selection: Selection) -> None:
        if not reviewer.strip() or not reviewer.isprintable() or len(reviewer) > _MAX_NAME:
            raise FloorjaxError(f"--reviewer must be a name of 1 to {_MAX_NAME} characters")
        self.store, self.reviewer, self.mode, self.log = store, reviewer.strip(), mode, Log(store)
        self.name = f"{self.reviewer} in {mode} mode"
        self._stretches: dict[str, Stretch] = {}
        self._onsets: dict[str, str | None] = {}
        self.queue = self._queue(selection)
        self._positions = {subject: position for position, subject in enumerate(self.queue)}
        self._offsets = {onset: offset for offset, onset in self._onsets.items() if onset}
        self._done: set[str] = set()
        self._update(self.log.entries)

    def _queue(self, selection: Selection) -> list[str]:
        if self.mode == STRETCHES:
            drawn = random_stretches(self.store, self.store.recordings(selection.split))
            self._stretches = {stretch.id: stretch for stretch in drawn[: selection.sample or DEFAULT_STRETCHES]}
            return list(self._stretches)
        if self.mode == BLIND:
            # Whoever has reviewed an item, even if they undid it, has seen its suggestion.
            seen = {each.subject for each in self.log.entries if each.reviewer == self.reviewer and each.mode != BLIND}
            subset = blind_subset(self.store, self.store.select(Selection(selection.split, selection.kinds)))
            return [item for item in subset[: selection.sample] if item not in seen]
        self._onsets = self.store.select(selection)
        return [item for item in self._onsets if self.mode == REVIEW or not self._is_done(item)]

    def _own(self, subject: str) -> Decision | None:
        return self.log.latest(subject, self.mode).get(self.reviewer)

    def _is_done(self, subject: str) -> bool:
        if self.mode in (REVIEW, DISPUTES):
            status = consensus_on(self.log, subject, self._onsets[subject]).status
            return status != (UNREVIEWED if self.mode == REVIEW else DISPUTED)
        return bool((own := self._own(subject)) and own.body.get("finished", True))

    def _update(self, entries: Iterable[Decision]) -> None:
        touched = {subject for entry in entries for subject in (entry.subject, self._offsets.get(entry.subject, ""))}
        for subject in touched & self._positions.keys():
            if self._is_done(subject):
                self._done.add(subject)
            else:
                self._done.discard(subject)

    def next_after(self, position: int) -> dict[str, Any]:
        """The screen of the first subject still to do, going round the queue once."""
        self._update(self.log.refresh())
        start = max(0, min(position + 1, len(self.queue)))
        onwards = itertools.chain(range(start, len(self.queue)), range(start))
        return self.screen(next((each for each in onwards if self.queue[each] not in self._done), len(self.queue)))

    def screen(self, position: int) -> dict[str, Any]:
        """The page's data for a position in the queue.

        Past the end of the queue there is only the progress. A blind mode's hints never leave the server.
        """
        self._update(self.log.refresh())
        position = max(0, min(position, len(self.queue)))
        state = {"desk": self.name, "position": position, "total": len(self.queue), "done": len(self._done)}
        if position == len(self.queue):
            return state
        subject = self.queue[position]
        own = self._own(subject)
        state |= {"subject": subject, "seen": own and own.id}
        if self.mode == STRETCHES:
            return state | screens.stretch_screen(self.store, self._stretches[subject], own)
        item = self._item(subject)
        hints = {} if self.mode == BLIND else screens.hints(outcome_of(self.log, item), self.log)
        return state | screens.item_screen(self.store, item, own) | hints

    def _item(self, subject: str) -> Item:
        if not (item := self.store.item(subject)):
            raise FloorjaxError("The store was mined with other settings since this review began. Start it again.")
        return item

    def decide(self, submission: Submission) -> dict[str, Any]:
        """Checks and logs a decision, and returns the screen to show next. The decision is on disk by then."""
        self._check_session(submission.desk)
        if (subject := submission.subject) not in self._positions:
            raise FloorjaxError("That is not in the queue. Reload the page.")
        position = self._positions[subject]
        with self.store.transaction():
            self._update(self.log.refresh())
            if submission.seen != ((own := self._own(subject)) and own.id):
                return {**self.screen(position), "notice": "Not saved: you changed this in another tab."}
            if self.mode == STRETCHES:
                self._append_marks(self._stretches[subject], submission)
            else:
                self._append_label(self._item(subject), submission)
        stays = self.mode == STRETCHES and not submission.finished
        return self.screen(position) if stays else self.next_after(position)

    def _append_label(self, item: Item, submission: Submission) -> None:
        suggestion = None if self.mode == BLIND else outcome_of(self.log, item).suggestion
        accepted = bool(suggestion and suggestion.label.subtype == submission.subtype)
        label = checked_label(item, submission.subtype, submission.choice, may_disagree=accepted)
        shown = suggestion and {"source": suggestion.source, **suggestion.label._asdict()}
        self.log.append(self.reviewer, self.mode, item.recording, item.id, {**label._asdict(), "suggested": shown})

    def _append_marks(self, stretch: Stretch, submission: Submission) -> None:
        if any(name not in MARKS or not stretch.start <= time <= stretch.end for time, name in submission.marks):
            raise FloorjaxError("A mark is of an unknown kind, or outside the stretch.")
        body = {"stretch": stretch, "marks": sorted(set(submission.marks)), "finished": submission.finished}
        self.log.append(self.reviewer, self.mode, stretch.recording, stretch.id, body)

    def undo(self, session_name: str) -> dict[str, Any]:
        """Takes back the reviewer's latest decision in this queue, and shows its subject."""
        self._check_session(session_name)
        with self.store.transaction():
            self._update(self.log.refresh())
            own = (each for each in reversed(self.log.entries) if each.reviewer == self.reviewer and not each.undoes)
            live = (each for each in own if each.mode == self.mode and each.id not in self.log.undone)
            if not (last := next((each for each in live if each.subject in self._positions), None)):
                raise FloorjaxError("There is nothing to undo.")
            self.log.append(self.reviewer, self.mode, last.recording, last.subject, {}, undoes=last.id)
        return {**self.screen(self._positions[last.subject]), "notice": "Undone."}

    def _check_session(self, session_name: str) -> None:
        if session_name != self.name:
            raise FloorjaxError(f"Not saved: the server is now running for {self.name}. Reload the page.")
