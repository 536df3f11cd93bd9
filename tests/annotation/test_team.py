"""Several people on one store, or on copies of it."""

import datetime
import shutil

import pytest

from floorjax.annotation.decisions import Decision
from floorjax.annotation.review import claims
from floorjax.annotation.review.overview import seconds_each
from floorjax.annotation.review.session import Switch
from floorjax.base.errors import FloorjaxError
from tests.annotation.support import (
    ANSWER,
    CUT_OFF,
    HANDOVER,
    IN_ORDER,
    NOD,
    PAUSE,
    annotate,
    answer,
    confirmed_labels,
    decide,
    dinner,
    exported,
    give,
    logged,
    mined,
    open_session,
    report_rows,
    screen_of,
    undo,
)
from tests.helpers import refusal


@pytest.fixture
def disputed(store):
    decide(store, {PAUSE: "speaker_continues"})
    decide(store, {PAUSE: "not_a_turn"}, "bob")
    return store


def standing(store):
    row = exported(store)[PAUSE]
    return row["label"]["subtype"] if row["label"] else row["status"], row.get("settled_by")


def test_reviewers_on_one_store_never_get_the_same_item(tmp_path):
    store = mined(tmp_path, dinner(scenes=4))
    with open_session(store) as ann, open_session(store, "bob") as bob, open_session(store, "cy") as cy:
        screens = {session: session.next_after(-1) for session in (ann, bob, cy)}
        assert screens[bob]["position"] > 15
        while working := [session for session, screen in screens.items() if "subject" in screen]:
            for session in working:
                assert len({screens[each].get("subject", each) for each in screens}) == 3
                screens[session] = answer(session, screens[session], "ambiguous")
        end = ann.next_after(-1)
    assert len(logged(store)) == len(confirmed_labels(store)) == 40 and end["title"] == "All done"
    assert sorted(share.split()[0] for share in end["done_by"].split(", ")) == ["bob", "cy", "you"]


def test_skipping_goes_round_the_free_items(store):
    kinds = ["false_yield_backchannel", "false_yield_overlap", "false_entry_pause", "false_entry_handover"]
    with open_session(store, kinds=kinds) as ann, open_session(store, "bob", kinds=kinds) as bob:
        position = screen_of(ann, PAUSE)["position"]
        assert bob.next_after(position - 1)["position"] not in (position - 1, position)
        decide(store, dict.fromkeys(set(bob.queue.members) - {PAUSE, HANDOVER}, "ambiguous"), "cy")
        assert bob.next_after(bob.queue.positions[HANDOVER])["notice"] == "Nothing else is left for you."


def test_a_claim_can_be_passed_and_ends_with_its_server_or_in_time(store, monkeypatch):
    with open_session(store, "bob", kinds=["false_entry_pause"]) as bob:
        with open_session(store, kinds=["false_entry_pause"]) as ann:
            ann.next_after(-1)
            waiting = bob.next_after(-1)
            assert "claimed by ann" in waiting["summary"] and waiting["steps"][0]["position"] == 0
            with monkeypatch.context() as later:
                later.setattr(claims, "LIFETIME_S", -1)
                ann.next_after(-1)
            assert bob.next_after(-1)["subject"] == PAUSE
            late = ann.screen(0)
            bob.close()
        screen = bob.next_after(-1)
        answer(bob, screen, "not_a_turn")
    with open_session(store) as ann:
        assert "changed, by bob" in answer(ann, late, "speaker_continues")["problem"] and len(logged(store)) == 1


def test_parts_divide_the_items_and_keep_a_run_together(tmp_path):
    store, parts = mined(tmp_path, dinner(scenes=10)), []
    for number in (1, 2, 3):
        with open_session(store, part=f"{number}/3") as session:
            parts.append(session.queue.members)
            assert all(onset in session.queue for onset in session.queue.onsets.values() if onset)
    assert sorted(item for part in parts for item in part) == sorted(exported(store)) and min(map(len, parts)) > 20
    for bad in ("0/3", "4/3", "2", "a/b"):
        assert "like 2/3" in refusal("annotate", "review", store=store, part=bad)


def test_a_latecomer_is_told_whose_work_it_is_and_can_give_a_second_opinion(store):
    decide(store, dict.fromkeys(IN_ORDER, "ambiguous") | {NOD: "non_event"})
    with open_session(store, "bob") as bob:
        end = bob.next_after(-1)
        assert "Decided by ann 10, and none by you" in end["summary"]
        assert end["steps"] == [{"text": "Give a second opinion on 10 items", "mode": "second_opinion"}]
        screen = bob.switch(Switch(session=bob.name, mode="second_opinion"))
        assert (screen["subject"], screen["done"], screen["reviews"]) == (ANSWER, 0, [])
        answer(bob, screen, "ambiguous")
        assert "disputed with ann" in give(bob, NOD, "resumption")["notice"]
        with pytest.raises(FloorjaxError, match="switches only"):
            bob.switch(Switch(session=bob.name, mode="blind"))
    rows = exported(store)
    assert rows[ANSWER]["reviewers"] == ["ann", "bob"] and rows[NOD]["status"] == "disputed"
    with open_session(store, "cy", "second_opinion") as cy, open_session(store, "ann", "second_opinion") as ann:
        assert len(cy.queue.to_do) == 8 and ann.next_after(-1)["title"] == "Nothing to do yet"


def test_a_ruling_can_be_undone_or_changed_after_a_restart(disputed):
    decide(disputed, {PAUSE: "floor_offered"}, "cy", "disputes")
    with open_session(disputed, "cy", "disputes") as cy:
        assert cy.before(cy.next_after(-1)["position"])["subject"] == PAUSE
        give(cy, PAUSE, "ambiguous")
        assert standing(disputed) == ("ambiguous", "cy")
        undo(cy)
        assert standing(disputed) == ("floor_offered", "cy")
        assert undo(cy)["done"] == 0 and standing(disputed) == ("disputed", None)


def test_a_label_after_a_ruling_counts(disputed):
    decide(disputed, {PAUSE: "floor_offered"}, "cy", "disputes")
    decide(disputed, {PAUSE: "floor_offered"}, "ann")
    assert standing(disputed) == ("floor_offered", "cy")
    with open_session(disputed, "bob") as bob:
        assert "opens the dispute again" in screen_of(bob, PAUSE)["remarks"][0]
        assert bob.next_after(-1)["history"][0]["caveat"] == "overruled by cy"
        assert "now disputed" in give(bob, PAUSE, "not_a_turn")["notice"]
    assert standing(disputed) == ("disputed", None)


def test_a_second_ruling_needs_a_look_at_the_first_and_is_on_record(disputed):
    with open_session(disputed, "cy", "disputes") as cy, open_session(disputed, "bob", "disputes") as bob:
        earlier = screen_of(bob, PAUSE)
        assert "party to this dispute" in earlier["remarks"][0]
        give(cy, PAUSE, "speaker_continues")
        shown = answer(bob, earlier, "not_a_turn")
        assert "cy has just ruled on this (speaker continues)" in shown["problem"]
        assert standing(disputed) == ("speaker_continues", "cy")
        assert "replaces the ruling by cy" in answer(bob, shown, "not_a_turn")["notice"]
        assert cy.next_after(-1)["history"][0]["caveat"] == "overruled by bob"
    assert standing(disputed) == ("not_a_turn", "bob") and report_rows(disputed, "rulings") == ["bob,a disputant,cy,1"]


def test_rulings_that_differ_in_two_copies_are_a_dispute_again(disputed, tmp_path, capsys):
    copy = shutil.copytree(disputed, tmp_path / "copy")
    decide(disputed, {PAUSE: "speaker_continues"}, "cy", "disputes")
    decide(copy, {PAUSE: "not_a_turn"}, "bob", "disputes")
    annotate("merge", disputed, others=copy)
    assert "Disputed items: 1." in capsys.readouterr().out and standing(disputed) == ("disputed", None)
    decide(disputed, {PAUSE: "ambiguous"}, "dee", "disputes")
    assert standing(disputed) == ("ambiguous", "dee")


def test_logs_merge_in_any_order_and_disputes_are_not_confirmed(store):
    bob = shutil.copytree(store, store.with_name("bob"))
    decide(store, {ANSWER: ("response", "B@3050"), PAUSE: "speaker_continues", CUT_OFF: ("competitive", "B@5600")})
    decide(bob, {ANSWER: ("response", "B@3050"), PAUSE: "not_a_turn", HANDOVER: "not_a_turn"}, "bob")
    decide(bob, {CUT_OFF: ("competitive", "C@4500"), NOD: "non_event"}, "bob")
    with open_session(bob, "bob") as session:
        undo(session)
    with open_session(store, "cy", "disputes") as session:
        for into, other in ((store, bob), (bob, store), (store, bob)):
            annotate("merge", into, others=other)
        rows = exported(store)
        assert rows == exported(bob) and logged(store) == logged(bob) and len(logged(store)) == 9
        assert set(confirmed_labels(store)) == {ANSWER, HANDOVER} and rows[ANSWER]["reviewers"] == ["ann", "bob"]
        assert session.next_after(-1)["total"] == 2 and session.queue.members == [CUT_OFF, PAUSE]
        give(session, PAUSE, "floor_offered")
    assert standing(store) == ("floor_offered", "cy") and exported(store)[CUT_OFF]["status"] == "disputed"


def test_the_pace_leaves_out_breaks():
    def at(*seconds):
        times = (datetime.datetime(2027, 1, 1) + datetime.timedelta(seconds=each) for each in seconds)
        return [Decision("", time.isoformat(), "ann", "review", "dinner", ANSWER, None, {}) for time in times]

    assert seconds_each(at(0, 4, 10, 4000, 4002)) == 4 and seconds_each(at(0, 4, 4000)) is None
