import numpy as np
import pytest

from floorjax.corpora.simulator import Simulation, simulate
from floorjax.features.simulated import simulated_streams
from floorjax.protocol.addressees import floor_holder
from floorjax.protocol.events import find_events
from floorjax.protocol.settings import Protocol


def test_a_seed_fixes_the_conversations():
    first, again, other = (simulate(Simulation(seed=seed, recordings=1)).recordings[0] for seed in (1, 1, 2))
    assert first.utterances == again.utterances != other.utterances


def test_every_phenomenon_occurs():
    recordings = simulate(Simulation(recordings=20)).recordings
    events = [event for each in recordings for event in find_events(each.views[0], "pre", Protocol())]
    assert {len(each.participants) for each in recordings} == {3, 4, 5, 6}
    assert {event.outcome for event in events} >= {
        "response",
        "resume",
        "handover",
        "yield",
        "hold",
        "timeout",
        "censored",
    }
    assert {event.addressee for event in events} >= {"wearer", "third_party", "group", "multiple", "none"}
    assert all(len(each.spans) == 3 and 0.7 < each.in_view["1"].mean() < 1 for each in recordings)


@pytest.mark.parametrize(("world", "cued"), [("person", {"tracks"}), ("pooled", {"tracks", "vision"}), ("none", set())])
def test_the_addressee_shows_only_where_the_world_says(world, cued):
    recordings = simulate(Simulation(recordings=20)).recordings
    shapes = {"state": (1, 8), "audio": (4, 2), "vision": (8,), "tracks": (5, 8)}
    found = set()
    for spec, blocks in simulated_streams(recordings, shapes, world, 0):
        blocks, rows, addressed = list(blocks), [], []
        for view in (each.views[0] for each in recordings):
            values, holder = np.concatenate([x.values for x in blocks if x.key == view.name]), floor_holder(view)
            for event in find_events(view, "pre", Protocol()):
                if event.addressee in ("wearer", "third_party") and (row := event.source_row) is not None:
                    rows.append((values[row, holder[row]] if spec.kind == "tracks" else values[row]).ravel())
                    addressed.append(event.addressee == "wearer")
        inputs = np.c_[rows, np.ones(len(rows))]
        fitted = inputs @ np.linalg.lstsq(inputs, np.array(addressed, float))[0]
        found |= {spec.name} if np.corrcoef(fitted, addressed)[0, 1] > 0.25 else set()
    assert found == cued
