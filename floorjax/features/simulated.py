"""Noisy stand-ins for sensor streams, rendered from a simulated conversation at any width.

Each stream mixes a few behaviours into its features and adds noise:

    state    who is speaking, and a prosodic hint that a turn is about to end for good
    audio    who is speaking, over the row's tokens
    tracks   per person, lip motion, a facing cue, and leaning in just before they take the floor from the wearer
    vision   mean lip motion and one facing cue for the whole scene

A facing cue wanders at random. Only where the world says so does it follow the addressee: in `person`, in the floor
holder's own track; in `pooled`, there and in the scene's cue too; in `none`, nowhere. The scene's cue also holds while
the speaker is offscreen. Otherwise tracks would know more than it does: when to distrust the cue.

Leaning in shows in every world, and says nothing about responses. Without it, tracks would only add noise to the yield
forecast, and a `stop` for lost yield recall would be a true answer where none is meant.
"""

import functools
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from floorjax.features.stream import Block, Kind, StreamSpec
from floorjax.timeline import intervals
from floorjax.timeline.clock import ROW_MS
from floorjax.timeline.intervals import share
from floorjax.timeline.recording import Recording, View

_NOISE = 0.5
_BLOCK_ROWS = 512
_LINGER_MS = 1000  # a speaker keeps facing the addressee for this long
_HINT_MS = 600

Behaviour = tuple[np.ndarray, np.ndarray]  # (rows, ..., behaviours) and its mask


def simulated_streams(
    recordings: Sequence[Recording], shapes: Mapping[str, tuple[int, ...]], world: str, seed: int
) -> Iterator[tuple[StreamSpec, Iterator[Block]]]:
    """Yields the spec and blocks of the state, audio, vision and tracks streams, at the row shapes in `shapes`."""
    behaviours: dict[str, tuple[Kind, Callable[[View, np.random.Generator], Behaviour]]] = {
        "state": ("layers", _state),
        "audio": ("tokens", functools.partial(_audio, tokens=shapes["audio"][0])),
        "vision": ("vector", functools.partial(_vision, cued=world == "pooled")),
        "tracks": ("tracks", functools.partial(_tracks, cued=world != "none", slots=shapes["tracks"][0])),
    }
    for name, (kind, behave) in behaviours.items():
        origin = {"simulator": world, "seed": str(seed)}
        spec = StreamSpec(name=name, kind=kind, shape=shapes[name], privileged=False, per_view=False, origin=origin)
        yield spec, _render(recordings, spec, behave, seed)


def _render(
    recordings: Sequence[Recording],
    spec: StreamSpec,
    behave: Callable[[View, np.random.Generator], Behaviour],
    seed: int,
) -> Iterator[Block]:
    stream_seed = [seed, zlib.crc32(spec.name.encode())]
    for index, recording in enumerate(recordings):
        view = recording.views[0]
        rng = np.random.default_rng([*stream_seed, index + 1])
        behaviour, mask = behave(view, rng)
        # Every recording gets the same mixing, scaled so that a wider stream is no easier to read.
        mixing = np.random.default_rng([*stream_seed, 0]).normal(
            size=(behaviour.shape[-1], np.prod(spec.feature_shape))
        )
        mixing = (3 * mixing / np.linalg.norm(mixing, axis=1, keepdims=True)).astype(np.float32)
        for first in range(0, recording.rows, _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            clean = (behaviour[rows].astype(np.float32) @ mixing).reshape(-1, *spec.shape)
            values = clean + _NOISE * rng.standard_normal(clean.shape, np.float32)
            yield Block(recording.name, values, mask[rows], view.others if spec.kind == "tracks" else ())


def _state(view: View, rng: np.random.Generator) -> Behaviour:
    rows = view.recording.rows
    turns = [intervals.union(speech, bridge_below_ms=1000) for speech in view.recording.speech.values()]
    endings = intervals.union([(end - _HINT_MS, end) for own in turns for end in own[:, 1] if rng.random() < 0.7])
    shares = [share(covered, rows) for covered in (view.wearer_speech, view.others_speech, endings)]
    return np.stack(shares, axis=1), np.ones(rows, bool)


def _audio(view: View, rng: np.random.Generator, tokens: int) -> Behaviour:
    del rng
    rows, per_row = view.recording.rows, 4
    step_ms = ROW_MS // per_row
    steps = [share(speech, rows * per_row, step_ms) for speech in (view.wearer_speech, view.others_speech)]
    latest = np.arange(1, rows + 1)[:, None] * per_row + np.arange(-tokens, 0)
    inside = latest * step_ms >= np.maximum(view.recording.span_start, 0)[:, None]
    return np.stack(steps, axis=1)[np.maximum(latest, 0)] * inside[..., None], np.ones(rows, bool)


def _wandering(rows: int, rng: np.random.Generator) -> np.ndarray:
    """Facing the wearer (1) or not (0), redrawn about every 3 s."""
    return (rng.random(rows + 1) < 0.4)[np.cumsum(rng.random(rows) < 1 / 15)].astype(float)


def _facing(view: View, people: Sequence[str], shown: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Follows these people's addressee in the `shown` rows."""
    cue = _wandering(view.recording.rows, rng)
    for spoken in view.recording.utterances:
        if spoken.speaker in people and spoken.target is not None:
            rows = slice(spoken.start // ROW_MS, (spoken.end + _LINGER_MS) // ROW_MS)
            cue[rows] = np.where(shown[rows], spoken.target == (view.wearer,), cue[rows])
    return cue


def _leaning(view: View, person: str) -> np.ndarray:
    turns = (spoken for spoken in view.recording.utterances if spoken.speaker == person and spoken.target is not None)
    onsets = np.array([spoken.start for spoken in turns], int)
    onsets = onsets[intervals.last_covered(view.wearer_speech, onsets + 1) > onsets]
    return share(intervals.union(np.stack([np.maximum(onsets - _HINT_MS, 0), onsets], axis=1)), view.recording.rows)


def _tracks(view: View, rng: np.random.Generator, cued: bool, slots: int) -> Behaviour:
    recording = view.recording
    behaviour, mask = np.zeros((recording.rows, slots, 3)), np.zeros((recording.rows, slots), bool)
    for slot, person in enumerate(view.others):
        behaviour[:, slot, 0] = share(recording.speech[person], recording.rows)
        behaviour[:, slot, 1] = _facing(view, [person], recording.in_view[person] & cued, rng)
        behaviour[:, slot, 2] = _leaning(view, person)
        mask[:, slot] = recording.in_view[person]
    return behaviour, mask


def _vision(view: View, rng: np.random.Generator, cued: bool) -> Behaviour:
    recording = view.recording
    lips = [share(recording.speech[person], recording.rows) * recording.in_view[person] for person in view.others]
    behaviour = np.stack(
        [np.mean(lips, axis=0), _facing(view, view.others, np.full(recording.rows, cued), rng)], axis=1
    )
    return behaviour, np.ones(recording.rows, bool)
