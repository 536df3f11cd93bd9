"""A seeded simulator of group conversations. Whom a turn addresses is drawn afresh each time, so nothing that was
said earlier predicts it: only a cue that a stream plants can."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from floorjax.base.settings import Settings
from floorjax.corpora.corpus import Corpus
from floorjax.corpora.recipe import Facts, Recipe
from floorjax.features.simulated import simulated_streams
from floorjax.features.stream import Block, StreamSpec
from floorjax.timeline.recording import BOX, GROUP, Recording, Utterance

WEARER = "0"
MAX_PEOPLE = 6
_FRAME_MS = 200
_IMAGE = (1920, 1080)
_SPLIT_CYCLE = ("train", "dev", "test", "train", "train")


class Simulation(Settings):
    """The simulated corpus's size, and the widths of its streams."""

    world: Literal["person", "pooled", "none"] = "person"  # where the addressee cue shows
    seed: int = Field(0, ge=0)
    recordings: int = Field(60, ge=1, le=10_000)
    seconds: int = Field(300, ge=10, le=36_000)
    layers: int = Field(4, ge=1, le=64)
    state_width: int = Field(16, ge=1, le=16_384)
    audio_tokens: int = Field(4, ge=1, le=200)
    audio_width: int = Field(4, ge=1, le=16_384)
    vision_width: int = Field(8, ge=1, le=16_384)
    track_width: int = Field(8, ge=1, le=16_384)


def simulate(settings: Simulation) -> Corpus:
    """The simulated conversations. They depend on the seed but not on the world."""
    recordings = [
        _conversation(f"sim{index:03}", settings.seconds * 1000, np.random.default_rng([settings.seed, index]))
        for index in range(settings.recordings)
    ]
    split = {recording.name: _SPLIT_CYCLE[index % len(_SPLIT_CYCLE)] for index, recording in enumerate(recordings)}
    return Corpus("simulated", recordings, own_split=split)


def _conversation(name: str, duration: int, rng: np.random.Generator) -> Recording:
    people = tuple(str(index) for index in range(rng.integers(3, MAX_PEOPLE + 1)))
    # One redaction is cut out and leaves a break of no length; the other stays in as unknown time.
    cut, hidden = (int(duration * rng.uniform(low, low + 0.2)) for low in (0.2, 0.6))
    spans = ((0, cut), (cut, hidden), (hidden + duration // 50, duration))
    return Recording(
        name=name,
        duration_ms=duration,
        participants=people,
        wearers=(WEARER,),
        utterances=tuple(
            spoken._replace(end=min(spoken.end, end))
            for start, end in spans
            for spoken in _dialogue(people, start, end, rng)
            if spoken.start < end
        ),
        spans=spans,
        has_addressees=True,
        faces=np.concatenate([_faces(person, len(people), duration, rng) for person in range(1, len(people))]),
        image_size=_IMAGE,
    )


def _dialogue(people: tuple[str, ...], start: int, end: int, rng: np.random.Generator) -> Iterator[Utterance]:
    speaker = str(rng.choice(people))
    time = start + int(rng.integers(0, 1000))
    target = _pick_target(speaker, people, rng)
    while time < end:
        stop = time + int(1200 + rng.exponential(1200))
        yield Utterance(speaker, time, stop, target=target)
        listeners = [person for person in people if person != speaker]
        if stop - time > 2000 and rng.random() < 0.6:
            yield _interjection(str(rng.choice(listeners)), time, stop, rng)
        if rng.random() < 0.2:  # a pause inside the turn
            time = stop + int(rng.integers(250, 900))
            continue
        named = [person for person in target if person in listeners]
        follower = str(rng.choice(named if named and rng.random() < 0.9 else listeners))
        time = max(time + 600, stop + _gap(speaker, rng))
        speaker, target = follower, _pick_target(follower, people, rng)


def _gap(speaker: str, rng: np.random.Generator) -> int:
    """From one turn's end to the next one's start: an interruption, a lapse, or an ordinary change of speaker."""
    draw = rng.random()
    if draw < (0.4 if speaker == WEARER else 0.1):
        return -int(rng.integers(40, 900))
    return int(rng.integers(2200, 3500)) if draw > 0.95 else int(rng.gamma(3, 150))


def _interjection(person: str, start: int, stop: int, rng: np.random.Generator) -> Utterance:
    """A backchannel, or an attempt on the floor that the speaker talks through."""
    length, act = (int(rng.integers(250, 500)), "backchannel") if rng.random() < 0.7 else (900, "")
    onset = int(rng.integers(start + 500, stop - length - 400))
    return Utterance(person, onset, onset + length, act=act)


def _pick_target(speaker: str, people: tuple[str, ...], rng: np.random.Generator) -> tuple[str, ...]:
    guest = str(rng.choice([person for person in people if person not in (speaker, WEARER)]))
    if speaker == WEARER:
        return (guest,)
    targets = [(WEARER,), (guest,), (GROUP,), (WEARER, guest), ()]
    return targets[rng.choice(len(targets), p=[0.4, 0.48, 0.07, 0.03, 0.02])]


def _faces(person: int, people: int, duration: int, rng: np.random.Generator) -> np.ndarray:
    """Boxes that sway about a seat, vanish for stretches, and drop single frames."""
    frames = duration // _FRAME_MS
    seen = rng.random(frames) > 0.04
    for first in np.flatnonzero(rng.random(frames) < 0.002):
        seen[first : first + rng.integers(15, 50)] = False
    boxes = np.zeros(frames, BOX)
    boxes["person"] = person
    boxes["start"] = np.arange(frames) * _FRAME_MS
    boxes["end"] = boxes["start"] + _FRAME_MS
    centre = np.array([_IMAGE[0] * person / people, _IMAGE[1] / 2]) + rng.normal(0, 15, (frames, 2))
    boxes["corners"] = np.concatenate([centre - 70, centre + 70], axis=1)
    return boxes[seen]


def _streams(corpus: Corpus, settings: Simulation) -> Iterable[tuple[StreamSpec, Iterable[Block]]]:
    shapes = {
        "state": (settings.layers, settings.state_width),
        "audio": (settings.audio_tokens, settings.audio_width),
        "vision": (settings.vision_width,),
        "tracks": (MAX_PEOPLE - 1, settings.track_width),
    }
    return simulated_streams(corpus.recordings, shapes, settings.world, settings.seed)


RECIPE = Recipe(
    read=lambda source, settings: simulate(settings),
    facts=Facts(simulated=True),
    settings=Simulation(),
    settings_name="simulation",
    split=lambda corpus: corpus.own_split,
    streams=_streams,
)
