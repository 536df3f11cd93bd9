"""Builders that several test files share."""

import os

import numpy as np
import pytest

from floorjax.launch.main import main
from floorjax.timeline.recording import Gaze, Recording, Utterance

KILLS = int(os.environ.get("FLOORJAX_KILLS", "1"))  # of each command; `make faults` raises it


def conversation(*speech, duration=10_000, spans=None, name="talk", **fields):
    """A recording from (speaker, start, end[, target]) tuples, in which W is the wearer."""
    utterances = tuple(Utterance(who, start, end, "", *target) for who, start, end, *target in speech)
    people = ("W", "B", "C", *(spoken.speaker for spoken in utterances))
    return Recording(name, duration, people, ("W",), utterances, spans or ((0, duration),), **fields)


def meeting(name, seconds=120, seed=0):
    """Four people, each the wearer in turn. A speaker looks at whom they address, who then usually answers."""
    rng, people, speech, gaze, time, speaker = np.random.default_rng(seed), "ABCD", [], [], 300, "A"
    while (end := time + int(rng.integers(700, 3000))) < seconds * 1000:
        target, glance = (str(person) for person in rng.choice([x for x in people if x != speaker], 2))
        speech.append(Utterance(speaker, time, end, "", (target,)))
        gaze += [Gaze(person, time, end, target if person == speaker else speaker) for person in people]
        time, speaker = end + int(rng.choice([-300, 300, 600])), target if rng.random() < 0.8 else glance
    fields = {"has_addressees": True, "gaze": tuple(gaze)}
    return Recording(
        name, seconds * 1000, tuple(people), tuple(people), tuple(speech), ((0, seconds * 1000),), **fields
    )


def floorjax(*words, **flags):
    """Runs a command in this process."""
    main([*words, *(f"--{name}={value}" for name, value in flags.items())])


def refusal(*words, **flags):
    """The one-line message with which a command fails."""
    with pytest.raises(SystemExit) as stopped:
        floorjax(*words, **flags)
    message = stopped.value.code
    assert isinstance(message, str) and "\n" not in message
    return message
