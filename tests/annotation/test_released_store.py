"""A store in which people worked with the first release opens with every decision, and the work goes on."""

import json
import shutil

import pytest

from tests.annotation.support import (
    ANSWER,
    CUT_OFF,
    HANDOVER,
    NOD_END,
    OPENING,
    PAUSE,
    annotate,
    confirmed_labels,
    exported,
    logged,
    open_session,
    report_rows,
    screen_of,
    undo,
)
from tests.release import run_released

SCRIPT = """
from pathlib import Path
import floorjax.annotation.desk  # only the release has it
from tests.annotation.support import *

store = mined(Path.cwd(), dinner(scenes=2), blind_share=1)
annotate("prelabel", store, rules=True)
decide(store, {NOD_END: "turn_completed", NOD: "wearer_backchannel", ANSWER: ("response", "B@3050")})
decide(store, {PAUSE: "speaker_continues", HANDOVER: "other_to_other", CUT_OFF: "competitive"})
decide(store, {PAUSE: "not_a_turn", HANDOVER: "not_a_turn", CUT_OFF: "no_takeover", OPENING: "response"}, "bob")
with desk_at(store, "bob") as bob:
    bob.undo(bob.name)
with desk_at(store, "cy", "disputes") as cy, desk_at(store, "ann", "disputes") as ann:
    give(cy, PAUSE, "floor_offered")
    give(cy, HANDOVER, "floor_offered")
    give(ann, HANDOVER, "other_to_other")
    give(cy, CUT_OFF, "ambiguous")
    cy.undo(cy.name)
with desk_at(store, "dee", "blind") as dee:
    for item, subtype in [(ANSWER, "response"), (PAUSE, "not_a_turn"), (MURMUR, "non_event"), (NOD, "non_event")]:
        give(dee, item, subtype)
    dee.undo(dee.name)
with desk_at(store, "dee", "stretches") as dee:
    first, second = sorted(dee.queue)
    give(dee, first, marks=[(3400, "entry"), (14_000, "entry")], finished=True)
    give(dee, second, marks=[(23_500, "entry")])
    give(dee, second, marks=[(23_500, "entry"), (26_000, "yield")])
    dee.undo(dee.name)
annotate("export", store, out="released.jsonl")
annotate("log", store, out="released.csv")
annotate("report", store, out="report")
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return run_released(SCRIPT, tmp_path_factory)


@pytest.fixture
def store(released, tmp_path):
    return shutil.copytree(released / "store", tmp_path / "store")


def test_the_log_the_export_and_the_counts_are_as_they_were(released, store):
    assert logged(store) == (released / "released.csv").read_text().splitlines()[1:] and len(logged(store)) == 25
    rows = exported(store)
    assert {item: row.pop("settled_by") for item, row in rows.items() if "settled_by" in row} == {
        PAUSE: "cy",
        HANDOVER: "ann",
    }
    assert list(rows.values()) == [json.loads(line) for line in (released / "released.jsonl").read_text().splitlines()]
    statuses = [rows[item]["status"] for item in (ANSWER, NOD_END, CUT_OFF, OPENING)]
    assert statuses == ["confirmed", "confirmed", "disputed", "unreviewed"]
    for name in ("workload", "subtypes", "candidate_recall"):
        assert report_rows(store, name) == (released / f"report/tables/{name}.csv").read_text().splitlines()[1:]
    assert report_rows(store, "reviewers") == ["ann,6,1,0,0", "bob,3,0,0,0", "cy,0,2,0,0", "dee,0,0,3,1"]
    assert any(row.startswith('"ann, dee",one,all,subtype,2,50.0') for row in report_rows(store, "double_labelling"))


def test_each_mode_shows_its_decisions_and_can_undo_them(store):
    def history(session):
        return [entry["text"] for entry in session.next_after(-1)["history"]]

    with open_session(store, "bob") as bob:
        assert history(bob) == ["no takeover", "not a turn", "not a turn"]
    with open_session(store, "dee", "blind") as dee:
        assert history(dee) == ["non-event", "not a turn", "response, no release"]
    with open_session(store, "dee", "stretches") as dee:
        assert history(dee) == ["1 mark, not finished", "2 marks, finished"]
        assert screen_of(dee, max(dee.queue.members))["marks"] == [[23_500, "entry"]]
    with open_session(store, "ann", "disputes") as ann:
        assert ann.queue.members == [CUT_OFF, PAUSE, HANDOVER] and history(ann) == ["other to other"]
        undo(ann)
    assert confirmed_labels(store)[HANDOVER] == ("floor_offered", None)


def test_its_report_folder_can_be_brought_up_to_date(released):
    annotate("report", released / "store", out=shutil.copytree(released / "report", released / "again"))
    assert "Settled disputes" in (released / "again/report.html").read_text()
