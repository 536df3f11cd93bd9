"""Privileged streams, made from the annotations up to each row's cutoff. Speech is never bridged."""

import collections
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from floorjax.features.stream import Block, Kind, StreamSpec
from floorjax.timeline import intervals
from floorjax.timeline.clock import ROW_MS
from floorjax.timeline.intervals import share
from floorjax.timeline.recording import Recording, View

TOKEN_MS = 50
HISTORY_ROWS = 10


class _Person(NamedTuple):
    """What the streams read of one participant, whoever the wearer is."""

    speech: np.ndarray  # (rows,): the share of each row
    speech_to: dict[str, list[tuple[int, int]]]  # by the one person addressed
    looks_at: dict[str | None, list[tuple[int, int]]]


def oracle_streams(recordings: Sequence[Recording]) -> Iterator[tuple[StreamSpec, Iterator[Block]]]:
    """Yields the spec and blocks of each oracle stream; `pooled_gaze` only if some recording has gaze."""
    slots = max(1, max(len(recording.participants) - 1 for recording in recordings))
    makers: list[tuple[str, Kind, tuple[int, ...], Callable[[View], Block]]] = [
        ("activity", "layers", (1, 2), activity),
        ("activity_tokens", "tokens", (ROW_MS // TOKEN_MS, 2), activity_tokens),
        ("person_activity", "tracks", (slots, 4), lambda view: person_activity(view, slots)),
        ("visible_speech", "history", (HISTORY_ROWS, 2), visible_speech),
    ]
    if any(recording.gaze for recording in recordings):
        makers.append(("pooled_gaze", "vector", (3,), pooled_gaze))
    for name, kind, shape, make in makers:
        spec = StreamSpec(name=name, kind=kind, shape=shape, privileged=True, per_view=True, origin={"oracle": name})
        yield spec, map(make, (view for recording in recordings for view in recording.views))


def activity(view: View) -> Block:
    """(rows, 1, 2): the share of each bin that the wearer's speech covers, and that everyone else's does."""
    return _activity_steps(view, ROW_MS)


def activity_tokens(view: View) -> Block:
    """(rows, 4, 2): the wearer's and the others' share of each 50 ms, standing in for tokens of the audio."""
    return _activity_steps(view, TOKEN_MS)


def person_activity(view: View, slots: int) -> Block:
    """(rows, slots, 4) per non-wearer: speech, then gaze at the wearer, at another and elsewhere (0 if unknown)."""
    recording = view.recording
    values = np.zeros((recording.rows, slots, 4), np.float32)
    mask = np.zeros((recording.rows, slots), bool)
    for slot, person in enumerate(view.others):
        values[:, slot, 0] = _people(recording)[person].speech
        if recording.gaze:
            values[:, slot, 1:] = _gaze(view, person)
        mask[:, slot] = recording.in_view[person]
    return Block(view.name, values, mask, view.others)


def pooled_gaze(view: View) -> Block:
    """(rows, 3): the mean gaze of the non-wearers in view. It is masked in recordings that have no gaze annotation."""
    recording = view.recording
    total, seen = np.zeros((recording.rows, 3)), np.zeros((recording.rows, 1))
    for person in view.others if recording.gaze else ():
        total += _gaze(view, person) * recording.in_view[person][:, None]
        seen += recording.in_view[person][:, None]
    return Block(view.name, total / np.maximum(seen, 1), np.full(recording.rows, bool(recording.gaze)))


def visible_speech(view: View) -> Block:
    """The last 2 s, oldest bin first: speech by non-wearers in view, and the part of it addressed to the wearer alone.

    The mask marks the bins in which anyone is in view.
    """
    recording = view.recording
    speech, addressed = np.zeros((2, recording.rows))
    anyone = np.zeros(recording.rows, bool)
    for person in view.others:
        own, in_view = _people(recording)[person], recording.in_view[person]
        speech = np.maximum(speech, own.speech * in_view)
        if pairs := own.speech_to.get(view.wearer):
            addressed = np.maximum(addressed, share(intervals.union(pairs), recording.rows) * in_view)
        anyone |= in_view
    now = np.stack([speech, addressed], axis=1).astype(np.float16)
    past = np.arange(recording.rows)[:, None] + np.arange(1 - HISTORY_ROWS, 1)
    same_span = past * ROW_MS >= np.maximum(recording.span_start, 0)[:, None]
    past = np.maximum(past, 0)
    return Block(view.name, np.take(now, past, axis=0), anyone[past] & same_span)


def _activity_steps(view: View, step_ms: int) -> Block:
    rows, per_row = view.recording.rows, ROW_MS // step_ms
    shares = [share(speech, rows * per_row, step_ms) for speech in (view.wearer_speech, view.others_speech)]
    return Block(view.name, np.stack(shares, axis=1).reshape(rows, per_row, 2), np.ones(rows, bool))


@functools.lru_cache(maxsize=1)  # a recording's views come one after the other
def _people(recording: Recording) -> dict[str, _Person]:
    people = {
        person: _Person(share(speech, recording.rows), collections.defaultdict(list), collections.defaultdict(list))
        for person, speech in recording.speech.items()
    }
    for spoken in recording.utterances:
        if spoken.target and len(spoken.target) == 1:
            people[spoken.speaker].speech_to[spoken.target[0]].append((spoken.start, spoken.end))
    for look in recording.gaze:
        if look.person in people:
            people[look.person].looks_at[look.target].append((look.start, look.end))
    return people


def _gaze(view: View, person: str) -> np.ndarray:
    looks: list[list[tuple[int, int]]] = [[], [], []]
    for target, pairs in _people(view.recording)[person].looks_at.items():
        looks[0 if target == view.wearer else 1 if target else 2] += pairs
    shares = np.zeros((view.recording.rows, 3))
    for column, pairs in enumerate(looks):
        if pairs:
            shares[:, column] = share(intervals.union(pairs), view.recording.rows)
    return shares
