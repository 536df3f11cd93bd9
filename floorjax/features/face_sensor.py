"""Annotated speech and gaze as the face cues would give them, through a camera on the wearer's head.

People sit evenly around a table, in the order of their names. Angles are in degrees from straight across it.
"""

import numpy as np

from floorjax.features import cues
from floorjax.features.sensor_noise import (
    SensorNoise,
    by_stretch,
    last_change,
    smooth_noise,
    stretches,
    trailing_mean,
)
from floorjax.timeline import intervals
from floorjax.timeline.recording import Recording, View

# From `python -m benchmarks.sensors`: on small, shaken, blurred faces, and on Pointing'04.
_SPEAKER_MOTION, _LISTENER_MOTION, _MOTION_DEVIATION = 0.59, 0.32, 0.11
_POSE_ERROR = np.array([7.2, 10.1])  # yaw, pitch
# The head's share of the gaze's direction in meetings (Stiefelhagen and Zhu, 2002). The eyes do the rest.
_HEAD_SHARE = 0.69
# Assumed: how slowly a head turns, and where people look when they look at nobody (the table, or either side).
_HEAD_DECAY = 0.4
_ELSEWHERE = np.array([[0, -35], [0, -35], [-90, 0], [90, 0]])
_MOTION_DECAY = 0.6
_EXACT_SHARE = 0.15  # of the stretches, when they are mixed


def sensed_faces(
    view: View, span: range, noise: SensorNoise, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Simulates one span's face cues: (rows, others, 2) of speaking and facing, and (rows, others) of in view.

    No row reads a later one.
    """
    recording, rows, count = view.recording, len(span), stretches(len(span))
    people, wearer = recording.participants, recording.participants.index(view.wearer)
    others = [people.index(person) for person in view.others]
    speech = np.stack([intervals.share(recording.speech[person], recording.rows)[span] for person in people], axis=1)
    gaze_shares = _gaze_shares(recording)[span]
    levels = np.tile([noise.speaking, noise.facing, noise.field_of_view], (count, 1))
    if noise.mixed:
        scaled = levels * rng.uniform([0.5, 0.5, 0.5], [2.5, 1.5, 2], levels.shape)
        levels = np.where(levels == 360, levels, scaled)  # a view all around stays exact, as a level of 0 does
        levels[rng.random(count) < _EXACT_SHARE] = 0, 0, 360
    speaking_level, facing_level, field_of_view = by_stretch(levels, rows).T[..., None]

    bearings = _bearings(len(people))
    gaze = _gaze_directions(gaze_shares, bearings, rng)
    heads = _HEAD_SHARE * trailing_mean(gaze, _HEAD_DECAY)
    in_view = np.abs(bearings[wearer, others] - heads[:, wearer, :1]) < field_of_view / 2
    in_view &= np.stack([recording.in_view[person][span] for person in view.others], axis=1)

    motion = _mouth_motion(speech[:, others], speaking_level, rng)
    speaking = cues.speaking(np.where(in_view, motion, -np.inf), speech.max(axis=1))
    to_wearer = np.stack([bearings[others, wearer], np.zeros(len(others))], axis=1)
    # Half of the error's variance belongs to the person's face, and stays for the stretch.
    error = by_stretch(rng.standard_normal((count, *to_wearer.shape)), rows)
    error = (error + smooth_noise(rng, error.shape, 5)) * _POSE_ERROR / np.sqrt(2)
    pose = gaze[:, others] + np.minimum(facing_level, 1)[..., None] * (heads - gaze)[:, others]
    facing = cues.facing(np.linalg.norm(pose + facing_level[..., None] * error - to_wearer, axis=-1))
    exact = speech[:, others], gaze_shares[:, others, wearer]
    sensed = [np.where(speaking_level, speaking, exact[0]), np.where(facing_level, facing, exact[1])]
    return np.stack(sensed, axis=-1), in_view


def _gaze_shares(recording: Recording) -> np.ndarray:
    """(rows, people, people): the share of each row in which each person looks at each other."""
    people = recording.participants
    shares = np.zeros((recording.rows, len(people), len(people)))
    for person, target in np.ndindex(shares.shape[1:]):
        pair = people[person], people[target]
        own = [(look.start, look.end) for look in recording.gaze if (look.person, look.target) == pair]
        shares[:, person, target] = intervals.share(intervals.union(own), recording.rows)
    return shares


def _bearings(people: int) -> np.ndarray:
    """(people, people): the direction in which each sees each other."""
    return (np.arange(people) - np.arange(people)[:, None]) % people * 180 / people - 90


def _gaze_directions(gaze_shares: np.ndarray, bearings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(rows, people, 2) of yaw and pitch."""
    directions = []
    for person, own in enumerate(gaze_shares.swapaxes(0, 1)):
        target = np.where(own.max(axis=1) >= 0.5, own.argmax(axis=1), -1)
        elsewhere = rng.choice(_ELSEWHERE, len(own))[last_change(target)]
        directions.append(np.where(target[:, None] < 0, elsewhere, bearings[person, target][:, None] * [1, 0]))
    return np.stack(directions, axis=1)


def _mouth_motion(speech: np.ndarray, level: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # The measured means include the running mean's lag, so in a long turn the motion settles a little above them.
    moving = _LISTENER_MOTION + 1.2 * (_SPEAKER_MOTION - _LISTENER_MOTION) * trailing_mean(speech, _MOTION_DECAY)
    return moving + level * _MOTION_DEVIATION * smooth_noise(rng, speech.shape, 3)
