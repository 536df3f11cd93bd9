import collections
import csv

import pytest

from floorjax.corpora.corpus import Corpus
from floorjax.ingest.prepare import prepare
from floorjax.protocol.events import find_events
from floorjax.protocol.settings import Protocol
from tests.helpers import conversation, floorjax


def decided(recording, timing):
    events = find_events(recording.views[0], timing, Protocol())
    return {(e.family, e.anchor_ms): e.excluded or (e.source_row, e.outcome, e.bin) for e in events}


@pytest.mark.parametrize(
    ("speech", "duration", "anchor", "pre", "post"),
    [
        # The worked examples of docs/protocol.md.
        ([("B", 1000, 3050), ("W", 3500, 5000)], 10_000, ("response", 3050), (14, "response", 3), (15, "response", 2)),
        ([("B", 1000, 3050), ("C", 3300, 3450)], 10_000, ("response", 3050), (14, "handover", 2), (15, "handover", 1)),
        ([("C", 3300, 3450), ("W", 3500, 5000)], 10_000, ("response", 3450), (16, "response", 1), "wearer_changed"),
        (
            [("B", 1000, 3000), ("B", 3150, 4000), ("B", 4600, 6000)],
            7000,
            ("response", 4000),
            (19, "resume", 4),
            (20, "resume", 3),
        ),
        ([("B", 4600, 6000)], 7000, ("response", 6000), (29, "censored", 5), (30, "censored", 4)),
        ([("W", 1000, 4300), ("B", 3100, 6000)], 10_000, ("yield", 3100), (14, "yield", 7), (15, "yield", 6)),
        ([("W", 1000, 4300), ("B", 3100, 6000)], 10_000, ("response", 6000), (29, "timeout", 10), (30, "timeout", 10)),
    ],
)
def test_worked_examples(speech, duration, anchor, pre, post):
    recording = conversation(*speech, duration=duration)
    assert (decided(recording, "pre")[anchor], decided(recording, "post")[anchor]) == (pre, post)


def test_no_event_crosses_a_break():
    # B ====|
    # W     | ====      the break is at 4000
    recording = conversation(("B", 1000, 3500), ("W", 4200, 5000), spans=((0, 4000), (4000, 10_000)))
    assert decided(recording, "pre") == {("response", 3500): (16, "censored", 3)}


@pytest.mark.parametrize("timing", ["pre", "post"])
def test_the_command_reproduces_an_independent_list(ami_dev, shared_data, tmp_path_factory, timing):
    folder = tmp_path_factory.getbasetemp() / "IS1008a"
    prepare(Corpus("ami", [ami_dev["IS1008a"]]), folder / "data")
    floorjax("events", data=folder / "data", split="all", timing=timing, out=folder / f"{timing}.csv")
    expected = shared_data / "expected" / f"IS1008a_events_{timing}.csv"
    assert (folder / f"{timing}.csv").read_text() == expected.read_text()


def test_counts_over_the_dev_meetings_match_an_independent_implementation(ami_dev, shared_data):
    found = collections.Counter(
        (timing, event.family, event.outcome or "", event.excluded or "")
        for timing in ("pre", "post")
        for meeting in ami_dev.values()
        for view in meeting.views
        for event in find_events(view, timing, Protocol())
    )
    _, *rows = csv.reader((shared_data / "expected" / "ami_dev_counts.csv").read_text().splitlines())
    assert found == {tuple(row[:4]): int(row[4]) for row in rows}
