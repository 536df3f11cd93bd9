import dataclasses

import numpy as np
import pytest

from floorjax.corpora.simulator import Simulation, simulate
from floorjax.features import oracle
from floorjax.timeline import intervals
from floorjax.timeline.recording import Gaze, Utterance
from tests.helpers import conversation

ROWS = 150


@pytest.fixture(scope="module")
def recording():
    plain = simulate(Simulation(recordings=1, seconds=ROWS // 5)).recordings[0]
    looks = [Gaze(who, t, t + 700, "012"[t // 700 % 3]) for who in plain.participants for t in range(0, 29_000, 700)]
    looks += [Gaze(who, 29_400, 30_000, None) for who in plain.participants]
    return dataclasses.replace(plain, gaze=tuple(looks))


def another_future(recording, cutoff):
    """The same up to the cutoff. From then on everyone talks and looks at the wearer, and no face is seen."""
    speech = [x._replace(end=min(x.end, cutoff)) for x in recording.utterances if x.start < cutoff]
    speech += [Utterance(who, cutoff, 30_000, target=("0",)) for who in recording.participants]
    gaze = [x._replace(end=min(x.end, cutoff)) for x in recording.gaze if x.start < cutoff]
    gaze += [Gaze(who, cutoff, 30_000, "0") for who in recording.participants]
    faces = recording.faces[recording.faces["end"] <= cutoff]
    return dataclasses.replace(recording, utterances=tuple(speech), gaze=tuple(gaze), faces=faces)


def leaking_streams(recording):
    before, leaks = {spec.name: next(blocks) for spec, blocks in oracle.oracle_streams([recording])}, set()
    for rows in range(1, ROWS - 1):
        for spec, (after,) in oracle.oracle_streams([another_future(recording, rows * 200)]):
            pairs = (before[spec.name].values, after.values), (before[spec.name].mask, after.mask)
            assert not all(np.array_equal(*pair) for pair in pairs), "the future was not changed"
            leaks |= set() if all(np.array_equal(a[:rows], b[:rows]) for a, b in pairs) else {spec.name}
    return leaks


def test_no_oracle_stream_reads_a_future_annotation(recording):
    assert len(list(oracle.oracle_streams([recording]))) == 5
    assert not leaking_streams(recording)


def test_the_check_finds_a_stream_that_bridges_gaps(recording, monkeypatch):
    monkeypatch.setattr(oracle, "share", lambda x, *a: intervals.share(intervals.union(x, bridge_below_ms=200), *a))
    assert "activity" in leaking_streams(recording)


def test_the_wearer_is_never_a_track_and_gaze_is_relative_to_them():
    gaze = Gaze("B", 0, 100, "W"), Gaze("B", 100, 200, "C"), Gaze("C", 0, 200, None), Gaze("W", 0, 200, "B")
    view = conversation(("W", 0, 200), ("B", 0, 50), duration=200, gaze=gaze).views[0]
    tracks = oracle.person_activity(view, 2)
    assert tracks.people == ("B", "C")
    assert tracks.values[0].tolist() == [[0.25, 0.5, 0.5, 0], [0, 0, 0, 1]]
    assert oracle.pooled_gaze(view).values[0].tolist() == [0.25, 0.25, 0.5]


def test_only_speech_to_the_wearer_alone_marks_the_addressee_channel():
    speech = ("B", 0, 200, ("W",)), ("B", 200, 400, ("C",)), ("C", 400, 600, ("W", "B"))
    history = oracle.visible_speech(conversation(*speech, duration=600).views[0])
    assert history.values[2, -3:].tolist() == [[1, 1], [1, 0], [1, 0]]
    assert history.mask[2].tolist() == [False] * 7 + [True] * 3
