"""Who holds the floor, and whom they address."""

from collections.abc import Iterable

import numpy as np

from floorjax.timeline import intervals
from floorjax.timeline.clock import cutoffs
from floorjax.timeline.recording import GROUP, Recording, Utterance, View


def addressee_of(target: tuple[str, ...] | None, wearer: str) -> str:
    """Classifies an utterance's target as wearer, third_party, multiple, group, none or unknown."""
    if target is None:
        return "unknown"
    if not target:
        return "none"
    if GROUP in target:
        return "group"
    if wearer not in target:
        return "third_party"
    return "wearer" if set(target) == {wearer} else "multiple"


def common_addressee(utterances: Iterable[Utterance], wearer: str) -> str:
    """The addressee class that all these utterances share, or "unknown" if they disagree or there are none."""
    found = {addressee_of(spoken.target, wearer) for spoken in utterances}
    return found.pop() if len(found) == 1 else "unknown"


def floor_holder(view: View) -> np.ndarray:
    """For each row, the index in `view.others` of whoever spoke last before the cutoff in that span, or -1."""
    recording = view.recording
    times = cutoffs(recording.rows)
    reached = np.stack(
        [recording.span_start, *(intervals.last_covered(recording.speech[person], times) for person in view.others)]
    )
    # argmax takes the first of equals: the span's start before any speech that ended there, then the lowest ID.
    return np.where(recording.span_start >= 0, reached.argmax(axis=0) - 1, -1)


def latest_targets(recording: Recording, person: str) -> tuple[list[tuple[str, ...] | None], np.ndarray]:
    """The person's distinct targets, and for each row the index of that of their last utterance to have begun."""
    own = [spoken for spoken in recording.utterances if spoken.speaker == person]
    codes: dict[tuple[str, ...] | None, int] = {None: 0}
    spoken_codes = np.array([0, *(codes.setdefault(spoken.target, len(codes)) for spoken in own)])
    return list(codes), spoken_codes[np.searchsorted([spoken.start for spoken in own], cutoffs(recording.rows))]


def rows_addressing(view: View, person: str, addressee: str) -> np.ndarray:
    """The rows in which the person's last utterance to have begun has this addressee."""
    targets, latest = latest_targets(view.recording, person)
    return np.array([addressee_of(target, view.wearer) == addressee for target in targets])[latest]


def third_party_rows(view: View) -> np.ndarray:
    """The rows in which the floor holder's latest utterance is addressed to a third party."""
    holder = floor_holder(view)
    found = np.zeros(view.recording.rows, bool)
    for index, person in enumerate(view.others if view.recording.has_addressees else ()):
        found |= (holder == index) & rows_addressing(view, person, "third_party")
    return found
