import pytest

from floorjax.annotation.review.session import Submission, Undo
from floorjax.base.errors import FloorjaxError
from tests.annotation import support
from tests.annotation.support import (
    ANSWER,
    HANDOVER,
    NOD,
    NOD_END,
    PAUSE,
    annotate,
    answer,
    confirmed_labels,
    decide,
    dinner,
    give,
    logged,
    mined,
    open_session,
    report_rows,
    screen_of,
    undo,
)
from tests.helpers import refusal


@pytest.mark.parametrize(
    "label", [("response", "B@3000"), ("competitive", None), ("exclude", None), ("passes_disagree", None)]
)
def test_people_too_are_held_to_the_vocabulary_and_the_list(store, label):
    with pytest.raises(FloorjaxError):
        decide(store, {ANSWER: label})
    assert not logged(store)


def test_undo_appends_and_goes_back_one_decision_at_a_time(store):
    decide(store, {ANSWER: "resumption"})
    decide(store, {PAUSE: "not_a_turn"}, "bob")
    with open_session(store) as session:
        give(session, ANSWER, "response", "B@3050")
        assert undo(session)["own"]["subtype"] == "resumption"
        last = undo(session)
        assert last["own"] is None and not last["history"]
    assert confirmed_labels(store) == {PAUSE: ("not_a_turn", None)}
    assert [row.split(",")[2] for row in logged(store)] == ["ann", "bob", "ann", "ann", "ann"]


def test_an_undo_takes_back_only_the_reviewer_s_own_latest_decision(store):
    decide(store, {ANSWER: "resumption", HANDOVER: "not_a_turn"})
    decide(store, {PAUSE: "not_a_turn"}, "bob")
    with open_session(store) as session:
        older, _, bobs = (Undo(session=session.name, decision=entry.id) for entry in session.log.entries)
        for request in (older, bobs):
            shown = session.undo(request)
            assert "Not undone" in shown["problem"] and shown["subject"] == HANDOVER
        with pytest.raises(FloorjaxError, match="no such decision"):
            session.undo(Undo(session=session.name, decision="unknown"))
    assert len(logged(store)) == 3


def test_a_stale_tab_or_process_overwrites_nothing(store):
    with open_session(store) as one, open_session(store) as other:
        stale = screen_of(other, ANSWER)
        give(one, ANSWER, "response", "B@3050")
        shown = answer(other, stale, "resumption")
        assert "another tab" in shown["problem"] and shown["own"]["subtype"] == "response" and shown["done"] == 1
        with pytest.raises(FloorjaxError, match="now running for ann"):
            other.decide(Submission(session="bob in review mode", subject=PAUSE, seen="", subtype="not_a_turn"))
    assert len(logged(store)) == 1


def test_the_log_has_no_suggestion_that_the_page_did_not_show(store):
    with open_session(store) as session:
        screen = screen_of(session, PAUSE)
        annotate("prelabel", store, rules=True)
        assert "Not saved" in answer(session, screen, "speaker_continues")["problem"] and not logged(store)


def test_a_backchannel_settles_its_offset_until_it_is_undone(store):
    with open_session(store) as session:
        shown = give(session, NOD, "wearer_backchannel")
        assert (shown["subject"], shown["done"]) == (PAUSE, 2)
        assert confirmed_labels(store)[NOD_END] == ("backchannel_offset", None)
        assert undo(session)["done"] == 0 and not confirmed_labels(store)


def test_a_backchannel_that_sets_its_offset_s_label_aside_says_so(store):
    decide(store, {NOD_END: "turn_completed"}, "bob")
    with open_session(store) as ann, open_session(store, "bob") as bob:
        assert "bob gave this run's offset no longer counts" in give(ann, NOD, "wearer_backchannel")["notice"]
        assert bob.next_after(-1)["history"][0]["caveat"] == "set aside by its onset"
    assert 'all,"settled by the onset, over a label",1,50.0' in report_rows(store, "reviews")


def test_a_log_of_other_items_is_refused_whole(store, tmp_path):
    wider = mined(tmp_path / "wider", look_back_ms=5000)
    decide(wider, {PAUSE: "not_a_turn", support.OPENING: ("response", "C@12000")})
    assert "not among this item's options" in refusal("annotate", "merge", store=store, others=wider)
    other = mined(tmp_path / "other", dinner(scene=support.SCENE[1:]))
    decide(other, {PAUSE: "not_a_turn"})
    assert "not mined alike" in refusal("annotate", "merge", store=store, others=other) and not logged(store)


def test_the_report_counts_outcomes_groups_and_reviews(store):
    annotate("prelabel", store, rules=True)
    labels = {ANSWER: "response", NOD: "wearer_backchannel", PAUSE: "wrong_timing", HANDOVER: "other_to_other"}
    decide(store, labels)

    def overall(name):
        return [row.removeprefix("all,") for row in report_rows(store, name) if row.startswith("all,")]

    assert overall("workload") == ["10,10,100.0,5,50.0,0,5"]
    assert overall("outcomes") == ["event,3,30.0,1,20.0", "hard_negative,5,50.0,2,40.0", "exclude,2,20.0,2,40.0"]
    assert overall("exclusions") == ["out_of_scope,2,100.0,1,50.0", "data_quality,0,0.0,1,50.0"]
    reviews = ["accepted,2,40.0", "another choice,1,20.0", "relabelled,1,20.0", "settled by the onset,1,20.0"]
    assert overall("reviews") == reviews
    assert r"wearer\_entry" in (store.with_name("report-store") / "tables/workload.tex").read_text()
