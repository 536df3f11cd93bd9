"""One dialogue, written in every layout, must give the same events through each reader."""

import dataclasses

import numpy as np
import pytest

from floorjax.corpora.ami import read_ami
from floorjax.corpora.easycom import read_easycom
from floorjax.corpora.ego4d import read_ego4d
from floorjax.corpora.elan import read_elan
from floorjax.corpora.rttm import read_rttm
from floorjax.corpora.table import read_turn_table
from floorjax.corpora.textgrid import read_textgrid
from floorjax.protocol.events import find_events
from floorjax.protocol.settings import Protocol
from floorjax.protocol.splits import named_split
from floorjax.protocol.targets import dense_targets
from tests.layouts import (
    as_easycom,
    speech_tiers,
    write_easycom,
    write_ego4d,
    write_elan,
    write_rttm,
    write_table,
    write_textgrid,
)


def events(recording, timing, addressees=True):
    found = find_events(recording.views[0], timing, Protocol())
    return found if addressees else [event._replace(addressee=None, targets=()) for event in found]


@pytest.fixture(scope="module")
def meeting(shared_data):
    return read_ami(shared_data / "ami_annotations.zip", ["IS1008a"]).recordings[0]


@pytest.mark.parametrize("wearer", range(4))
def test_real_dialogue_gives_the_same_events_through_each_reader(meeting, tmp_path, wearer):
    original = as_easycom(meeting.views[wearer], grid_ms=100)  # frames at 20 and at 30 a second both hold this grid
    (easycom,) = read_easycom(write_easycom(tmp_path, original)).recordings
    (ego4d,) = read_ego4d(write_ego4d(tmp_path / "av_train.json", [original])).recordings
    (rttm,) = read_rttm(write_rttm(tmp_path / "rttm", [original]), wearer="2").recordings
    for timing in ("pre", "post"):
        assert len(expected := events(original, timing)) > 80
        assert events(easycom, timing) == expected
        assert events(ego4d, timing, False) == events(rttm, timing, False) == events(original, timing, False)
    for read in (easycom, ego4d, rttm):
        np.testing.assert_array_equal(*(dense_targets(each.views[0], Protocol()) for each in (read, original)))


def test_a_meeting_gives_the_same_events_from_elan_praat_and_a_table(meeting, tmp_path):
    tiers, end = speech_tiers(meeting), meeting.duration_ms
    corpora = [
        read_elan(write_elan(tmp_path / "IS1008a.eaf", tiers)),
        read_textgrid(write_textgrid(tmp_path / "IS1008a.TextGrid", tiers, end)),
        read_textgrid(write_textgrid(tmp_path / "short/IS1008a.TextGrid", tiers, end, "short", "utf-16")),
        read_turn_table(write_table(tmp_path / "turns.csv", [meeting])),
    ]
    expected = [find_events(view, "pre", Protocol()) for view in meeting.views]
    assert {"wearer", "third_party", "group"} <= {event.addressee for event in expected[0]}
    for corpus in corpora:
        assert [find_events(view, "pre", Protocol()) for view in corpus.recordings[0].views] == expected


def test_the_published_rttm_of_ami_has_the_speech_of_its_xml(shared_data, meeting):
    recordings = {each.name: each for each in read_rttm(shared_data / "ami_rttm").recordings}
    assert set(recordings) == {name for name, split in named_split("ami").items() if split == "dev"}
    assert recordings["IS1008a"].spans == ((0, 943_833),)
    for agent, person in meeting.identities.items():
        np.testing.assert_array_equal(recordings["IS1008a"].speech[person], meeting.speech[agent])


def test_a_break_is_the_same_in_easycom_and_uem(meeting, tmp_path):
    original = as_easycom(meeting.views[0], breaks=[120_000, 300_000])
    (easycom,) = read_easycom(write_easycom(tmp_path, original)).recordings
    (rttm,) = read_rttm(write_rttm(tmp_path / "rttm", [original]), wearer="2").recordings
    unbroken = dataclasses.replace(original, spans=((0, original.duration_ms),))
    assert events(easycom, "pre", False) == events(rttm, "pre", False) != events(unbroken, "pre", False)
