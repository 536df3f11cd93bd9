"""One reviewer at work: which screen is next, and the checks that a decision passes on its way into the log."""

from typing import Any

from floorjax.annotation import frozen
from floorjax.annotation.decisions import DISPUTES, REVIEW, Decision, Log
from floorjax.annotation.items import Item
from floorjax.annotation.outcomes import outcome_of
from floorjax.annotation.review import claims, notices, screens
from floorjax.annotation.review.overview import SWITCHABLE, decision_text, ending, overview
from floorjax.annotation.review.queues import QUEUES, SECOND_OPINION, BlindQueue, Part, Queue, StretchQueue
from floorjax.annotation.review.stretches import MARKS, Stretch
from floorjax.annotation.store import Selection, Store
from floorjax.annotation.vocabulary import BACKCHANNEL_OFFSET, checked_label
from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_value
from floorjax.base.settings import Settings

_MAX_NAME = 60

Screen = dict[str, Any]


class Submission(Settings):
    """A decision as the page posts it: a subtype and choice for an item, or marks for a stretch."""

    session: str  # the name of the session that served the page
    subject: str
    seen: str  # the digest of the labels that the page showed
    subtype: str = ""
    choice: str | None = None
    marks: tuple[tuple[int, str], ...] = ()
    finished: bool = False


class Undo(Settings):
    """A request to take back one decision. It names it, so sending it twice takes back no more."""

    session: str
    decision: str


class Switch(Settings):
    """A request to go on in another mode."""

    session: str
    mode: str


class ReviewSession:
    """One reviewer's work on a selection of items, or on stretches. It builds the screens and logs the decisions."""

    def __init__(self, store: Store, reviewer: str, mode: str, selection: Selection, part: Part) -> None:
        if not reviewer.strip() or not reviewer.isprintable() or len(reviewer) > _MAX_NAME:
            raise FloorjaxError(f"--reviewer must be a name of 1 to {_MAX_NAME} characters")
        self.store, self.reviewer, self.mode, self.log = store, reviewer.strip(), mode, Log(store)
        self.held_out = frozen.blocking_freeze(store, store.recordings(selection.split))
        self._selection, self._part = selection, part
        self._queues: dict[str, Queue] = {}
        self.queue = self._queue(mode)
        self._last_saved: tuple[Submission, str] | None = None  # with what its subject's screen showed afterwards

    @property
    def name(self) -> str:
        """Who is working, and in which mode."""
        part = f", part {self._part.number} of {self._part.parts}" if self._part.parts > 1 else ""
        return f"{self.reviewer} in {self.mode.replace('_', ' ')} mode{part}"

    def close(self) -> None:
        """Leaves the item on screen to other reviewers."""
        self._claim(None)

    def _queue(self, mode: str) -> Queue:
        if mode not in self._queues:
            self._queues[mode] = QUEUES[mode](self.log, self.reviewer, self._selection, self._part)
        self._queues[mode].update()
        return self._queues[mode]

    def _refresh(self) -> None:
        self.log.refresh()
        self.queue.update()

    def switch(self, request: Switch) -> Screen:
        """Goes on in another mode. The blind modes are only ever started on purpose, and are never left by a click."""
        if request.mode != self.mode:
            self._check_session(request.session)
            if not {self.mode, request.mode} <= set(SWITCHABLE):
                raise FloorjaxError(f"The page switches only between {listed(SWITCHABLE)}.")
            self.close()
            self.mode, self.queue = request.mode, self._queue(request.mode)
        return self.next_after(-1)

    def next_after(self, position: int) -> Screen:
        """The screen of the next subject that is still to do and that nobody else has claimed, or the queue's end."""
        queue = self.queue
        with self.store.transaction():  # so that two servers cannot both find a subject free
            self._refresh()
            claimed = claims.claimed_by_others(self.store, self.reviewer, self.mode)
            found = next(queue.to_do_after(position), None)
            if found is not None and queue.subjects[found] in claimed:
                # Far from the other reviewer, so that each can follow a conversation.
                free = [each for each in queue.to_do_after(position) if queue.subjects[each] not in claimed]
                found = free[(len(free) - 1) // 2] if free else None
            self._claim(found)
        if found is not None:
            return self._screen(found) | ({"notice": "Nothing else is left for you."} if found == position else {})
        others = {mode: self._queue(mode) for mode in SWITCHABLE if mode != self.mode and queue.is_shared}
        return self._frame(len(queue.subjects)) | ending(queue, others, claimed)

    def before(self, position: int) -> Screen:
        """The screen of the queue's previous subject, done or not."""
        self._refresh()
        if (found := self.queue.previous(position)) is None:
            raise FloorjaxError("This is the start of the queue.")
        return self.screen(found)

    def screen(self, position: int) -> Screen:
        """The screen of a position in the queue."""
        self._refresh()
        if not 0 <= position < len(self.queue.subjects):
            raise FloorjaxError("That is not in the queue. Reload the page.")
        self._claim(position)
        return self._screen(position)

    def _claim(self, position: int | None) -> None:
        """Claims a subject and, since its label can settle that, the offset of an onset."""
        subjects = []
        if position is not None and self.queue.is_shared:
            item = self._item(self.queue.subjects[position])
            subjects = [item.id, item.offset] if item.offset else [item.id]
        claims.claim(self.store, self.reviewer, self.mode, subjects)

    def _frame(self, position: int) -> Screen:
        who = {"session": self.name, "reviewer": self.reviewer, "mode": self.mode}
        return who | overview(self.queue) | {"position": position}

    def _screen(self, position: int) -> Screen:
        return self._frame(position) | self._subject(self.queue.subjects[position])

    def _subject(self, subject: str) -> Screen:
        """What is shown of a subject. A blind mode's hints never leave the server."""
        own = self.queue.own(subject)
        if isinstance(self.queue, StretchQueue):
            shown, hints = screens.stretch_screen(self.store, self.queue.stretches[subject], own), {}
        else:
            item = self._item(subject)
            shown, hints = screens.item_screen(self.store, item, own), self._hints(item, own)
        seen = hash_value([own and own.id, hints])[:16]
        remarks = notices.remarks(self.queue, subject)
        if shown["recording"] in self.held_out:
            remarks.append(notices.HELD_OUT)
        return shown | hints | {"subject": subject, "seen": seen, "remarks": remarks}

    def _hints(self, item: Item, own: Decision | None) -> Screen:
        if isinstance(self.queue, BlindQueue):
            return {}
        _, suggestion, consensus = outcome_of(self.log, item)
        withheld = consensus.by_onset or (self.mode == SECOND_OPINION and not own)
        decisions = [] if withheld else list(consensus.decisions)
        if self.mode == DISPUTES:  # a ruling is judged against the labels that it overruled
            decisions += [each for each in self.log.latest(item.id, REVIEW).values() if each not in decisions]
        return screens.hints(item, suggestion, decisions) | {"by_onset": consensus.by_onset}

    def _item(self, subject: str) -> Item:
        if not (item := self.store.item(subject)):
            raise FloorjaxError("The store was mined with other settings since this review began. Start it again.")
        return item

    def decide(self, submission: Submission) -> Screen:
        """Checks and logs a decision, and returns the screen to show next. The decision is on disk by then.

        Nothing is saved if the subject's labels are no longer those that the page showed.
        """
        self._check_session(submission.session)
        if (position := self.queue.positions.get(subject := submission.subject)) is None:
            raise FloorjaxError("That is not in the queue. Reload the page.")
        with self.store.transaction():
            self._refresh()
            shown = self._subject(subject)
            is_repeat = self._last_saved == (submission, shown["seen"])  # the reply to it was lost
            problem = None if is_repeat else self._conflict(submission, shown)
            if not (is_repeat or problem):
                body = self._body(submission, shown)
                self.log.append(self.reviewer, self.queue.logged_as, shown["recording"], subject, body)
        if problem:
            onwards = self.screen(position) if self.queue.accepts(subject) else self.next_after(position)
            return onwards | {"problem": problem}
        self._refresh()
        self._last_saved = submission, self._subject(subject)["seen"]
        notice = notices.saved(self.queue, subject)
        stays = isinstance(self.queue, StretchQueue) and not submission.finished
        return (self.screen(position) if stays else self.next_after(position)) | {"notice": notice}

    def _conflict(self, submission: Submission, shown: Screen) -> str | None:
        if not self.queue.accepts(submission.subject):
            return "Not saved: that item has left your queue."
        return None if submission.seen == shown["seen"] else notices.changed(self.reviewer, shown.get("reviews", ()))

    def _body(self, submission: Submission, shown: Screen) -> dict[str, Any]:
        if isinstance(self.queue, StretchQueue):
            return _marks(self.queue.stretches[submission.subject], submission, shown["finished"])
        if shown.get("by_onset") and submission.subtype != BACKCHANNEL_OFFSET:
            raise FloorjaxError(f"Not saved. {notices.SETTLED_BY_ONSET}")
        suggestion = shown.get("suggestion")
        offered = {each["subtype"] for each in (suggestion, *shown.get("reviews", ())) if each}
        item = self._item(submission.subject)
        label = checked_label(item, submission.subtype, submission.choice, may_disagree=submission.subtype in offered)
        suggested = suggestion and {key: suggestion[key] for key in ("source", "subtype", "choice")}
        body = {**label._asdict(), "suggested": suggested}
        if self.mode == DISPUTES:
            body["overrules"] = [each.id for each in self.log.live(item.id, REVIEW, DISPUTES)]
        return body

    def undo(self, request: Undo) -> Screen:
        """Takes back the reviewer's latest decision in this queue, and shows its subject."""
        self._check_session(request.session)
        with self.store.transaction():
            self._refresh()
            named = next((each for each in reversed(self.log.entries) if each.id == request.decision), None)
            if not named or named.undoes or named.subject not in self.queue.positions:
                raise FloorjaxError("There is no such decision to undo. Reload the page.")
            latest = next(iter(self.queue.recent(1)), None)
            if named == latest:
                self.log.append(self.reviewer, named.mode, named.recording, named.subject, {}, undoes=named.id)
            is_undone = named == latest or named.id in self.log.undone
        if is_undone:
            notice = f"Undone: {decision_text(self.queue, named)}."
            return self.screen(self.queue.positions[named.subject]) | {"notice": notice}
        problem = "Not undone: your latest decision was not the one that the page showed. This is it."
        return self.screen(self.queue.positions[(latest or named).subject]) | {"problem": problem}

    def _check_session(self, session: str) -> None:
        if session != self.name:
            raise FloorjaxError(f"Not saved: the server is now running for {self.name}. Reload the page.")


def _marks(stretch: Stretch, submission: Submission, was_finished: bool) -> dict[str, Any]:
    if any(name not in MARKS or not stretch.start <= time <= stretch.end for time, name in submission.marks):
        raise FloorjaxError("Not saved: a mark is of an unknown kind, or outside the stretch.")
    return {"stretch": stretch, "marks": sorted(set(submission.marks)), "finished": submission.finished or was_finished}
