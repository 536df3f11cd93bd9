"""Builders that several test files share."""

import os

import pytest

from floorjax.launch.main import main
from floorjax.timeline.recording import Recording, Utterance

KILLS = int(os.environ.get("FLOORJAX_KILLS", "1"))  # of each command; `make faults` raises it


def conversation(*speech, duration=10_000, spans=None, name="talk", **fields):
    """A recording from (speaker, start, end[, target]) tuples, in which W is the wearer."""
    utterances = tuple(Utterance(who, start, end, "", *target) for who, start, end, *target in speech)
    people = ("W", "B", "C", *(spoken.speaker for spoken in utterances))
    return Recording(name, duration, people, ("W",), utterances, spans or ((0, duration),), **fields)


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
