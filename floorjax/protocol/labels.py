"""Training labels, packed into a few bytes a row so that they can be read like any stream."""

from collections.abc import Sequence

import numpy as np

from floorjax.protocol.addressees import floor_holder, latest_targets
from floorjax.protocol.events import FAMILIES, RIVAL_OUTCOMES, Event
from floorjax.protocol.settings import Protocol
from floorjax.protocol.targets import OTHERS, WEARER, ahead, is_speaking, valid_pairs
from floorjax.timeline.clock import HORIZONS
from floorjax.timeline.recording import View, natural_order

VERSION = 3  # part of the name of cached labels: raise it whenever their content changes
CENSORED, CHANGE, RIVAL = range(3)  # how an event ends: censored or timed out, the wearer's change, or the rival
CAUSES = (CHANGE, RIVAL)  # those that have a hazard

ROW_LABELS = np.dtype(
    [
        ("states", "i1", (HORIZONS,)),  # wearer + 2 * others at each horizon, or -1 where the pair is not valid
        ("last_bin", "i1", (len(FAMILIES),)),  # 0 where no event is open
        ("cause", "i1", (len(FAMILIES),)),  # CENSORED, CHANGE or RIVAL
        ("is_source", "?", (len(FAMILIES),)),
        ("addressed", "?"),  # the open response event follows speech to the wearer alone, or to a third party
        ("to_wearer", "i1"),  # 1 while someone speaks to the wearer alone, else 0 if to one other person, else -1
    ]
)
PERSON_LABELS = np.dtype([("speaking", "?"), ("target", "i1"), ("holds_floor", "?"), ("id_rank", "i1")])


def row_labels(view: View, targets: np.ndarray, events: Sequence[Event], protocol: Protocol = Protocol()) -> np.ndarray:
    """(rows,) ROW_LABELS records: the dense and event labels of one view.

    An event labels its source row, and then each later row in which it is still open, with the bins that remain.
    """
    labels = np.zeros(view.recording.rows, ROW_LABELS)
    states = (targets[:, WEARER] + 2 * targets[:, OTHERS]).astype(np.int8)
    labels["states"] = np.where(valid_pairs(view.recording), ahead(states), -1)
    labels["to_wearer"] = _to_wearer(view, protocol)
    last_bin, cause, is_source = labels["last_bin"], labels["cause"], labels["is_source"]
    for event in events:
        if event.source_row is not None and event.bin is not None:
            family, rows = FAMILIES.index(event.family), slice(event.source_row, event.source_row + event.bin)
            last_bin[rows, family] = range(event.bin, 0, -1)
            cause[rows, family] = (
                CHANGE if event.outcome == event.family else RIVAL if event.outcome in RIVAL_OUTCOMES else CENSORED
            )
            is_source[event.source_row, family] = True
            if event.family == "response":
                labels["addressed"][rows] = event.addressee in ("wearer", "third_party")
    return labels


def _to_wearer(view: View, protocol: Protocol) -> np.ndarray:
    """What `person_labels` says of each speaker's target, with no notion of persons."""
    if not view.recording.has_addressees:
        return np.full(view.recording.rows, -1)
    slots = len(view.others)
    targets = person_labels(view, view.others, slots, protocol)["target"]
    return np.where((targets == slots).any(axis=1), 1, np.where((targets >= 0).any(axis=1), 0, -1))


def person_labels(view: View, people: Sequence[str], slots: int, protocol: Protocol) -> np.ndarray:
    """(rows, slots) PERSON_LABELS for tracks of `people`.

    A speaker's single known target is coded as its slot, or as `slots` for the wearer. Any other is -1.
    """
    recording = view.recording
    labels = np.zeros((recording.rows, slots), PERSON_LABELS)
    labels["target"] = -1
    codes = {(person,): slot for slot, person in enumerate(people)} | {(view.wearer,): slots}
    holder = floor_holder(view)
    for slot, person in enumerate(people):
        labels["id_rank"][:, slot] = sorted(people, key=natural_order).index(person)
        if person in recording.participants:
            labels["speaking"][:, slot] = speaking = is_speaking(recording.speech[person], recording.rows, protocol)
            targets, latest = latest_targets(recording, person)
            coded = np.array([codes.get(target, -1) for target in targets])[latest]  # type: ignore[arg-type]
            labels["target"][:, slot] = np.where(speaking, coded, -1)
        if person in view.others:
            labels["holds_floor"][:, slot] = holder == view.others.index(person)
    return labels
