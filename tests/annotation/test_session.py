import json
import random
import shutil

import pytest
from sklearn.metrics import cohen_kappa_score

from floorjax.annotation.review.blind import agreement
from floorjax.annotation.review.session import Submission
from floorjax.base.errors import FloorjaxError
from tests.annotation import support
from tests.annotation.support import (
    ANSWER,
    CUT_OFF,
    HANDOVER,
    NOD,
    NOD_END,
    PAUSE,
    annotate,
    confirmed_labels,
    decide,
    dinner,
    exported,
    give,
    mined,
    open_session,
    report_rows,
)
from tests.helpers import refusal


def logged(store):
    annotate("log", store, out=store.with_suffix(".csv"), overwrite=True)
    return store.with_suffix(".csv").read_text().splitlines()[1:]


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
        assert session.undo(session.name)["own"]["subtype"] == "resumption"
        assert session.undo(session.name)["own"] is None
        with pytest.raises(FloorjaxError, match="nothing to undo"):
            session.undo(session.name)
    assert confirmed_labels(store) == {PAUSE: ("not_a_turn", None)}
    assert [row.split(",")[2] for row in logged(store)] == ["ann", "bob", "ann", "ann", "ann"]


def test_a_stale_tab_or_process_overwrites_nothing(store):
    with open_session(store) as one, open_session(store) as other:
        give(one, ANSWER, "response", "B@3050")
        shown = other.decide(Submission(desk=other.name, subject=ANSWER, seen=None, subtype="resumption"))
        assert "another tab" in shown["notice"] and shown["own"]["subtype"] == "response" and shown["done"] == 1
        with pytest.raises(FloorjaxError, match="now running for ann"):
            other.decide(Submission(desk="bob in review mode", subject=PAUSE, seen=None, subtype="not_a_turn"))
    assert len(logged(store)) == 1


def test_a_backchannel_settles_its_offset_until_it_is_undone(store):
    with open_session(store) as session:
        shown = give(session, NOD, "wearer_backchannel")
        assert (shown["subject"], shown["done"]) == (PAUSE, 2)
        assert confirmed_labels(store)[NOD_END] == ("backchannel_offset", None)
        assert session.undo(session.name)["done"] == 0 and not confirmed_labels(store)


def test_logs_merge_in_any_order_and_disputes_are_not_confirmed(store):
    bob = shutil.copytree(store, store.with_name("bob"))
    decide(store, {ANSWER: ("response", "B@3050"), PAUSE: "speaker_continues", CUT_OFF: ("competitive", "B@5600")})
    decide(bob, {ANSWER: ("response", "B@3050"), PAUSE: "not_a_turn", HANDOVER: "not_a_turn"}, "bob")
    decide(bob, {CUT_OFF: ("competitive", "C@4500"), NOD: "non_event"}, "bob")
    with open_session(bob, "bob") as session:
        session.undo(session.name)
    for into, other in ((store, bob), (bob, store), (store, bob)):
        annotate("merge", into, others=other)
    rows = exported(store)
    assert rows == exported(bob) and logged(store) == logged(bob) and len(logged(store)) == 9
    assert set(confirmed_labels(store)) == {ANSWER, HANDOVER} and rows[ANSWER]["reviewers"] == ["ann", "bob"]
    with open_session(store, "cy", "disputes") as session:
        assert session.queue == [CUT_OFF, PAUSE]
        give(session, PAUSE, "floor_offered")
    assert (
        confirmed_labels(store)[PAUSE] == ("floor_offered", None) and exported(store)[CUT_OFF]["status"] == "disputed"
    )


def test_a_log_of_other_items_is_refused_whole(store, tmp_path):
    wider = mined(tmp_path / "wider", look_back_ms=5000)
    decide(wider, {PAUSE: "not_a_turn", support.OPENING: ("response", "C@12000")})
    assert "not among this item's options" in refusal("annotate", "merge", store=store, others=wider)
    other = mined(tmp_path / "other", dinner(scene=support.SCENE[1:]))
    decide(other, {PAUSE: "not_a_turn"})
    assert "not mined alike" in refusal("annotate", "merge", store=store, others=other) and not logged(store)


def test_the_blind_subset_is_fixed_random_and_without_hints(tmp_path):
    store = mined(tmp_path, dinner(scenes=50), dinner("lunch", scenes=5), split={"dinner": "train", "lunch": "dev"})
    annotate("prelabel", store, rules=True, never_freeze=True)
    with open_session(store, mode="blind") as session, open_session(store, "bob", "blind", split=["train"]) as part:
        subset = session.queue
        assert 30 < len(subset) < 80 and part.queue == [item for item in subset if item.startswith("dinner")]
    decide(store, {subset[0]: "ambiguous"})
    with open_session(store, mode="blind") as ann, open_session(store, "bob", "blind") as bob:
        assert ann.queue == subset[1:] and bob.queue == subset
        assert not {"suggestion", "reviews"} & set(bob.screen(0)) and "rule-based" not in json.dumps(bob.screen(0))
        give(bob, subset[0], "wrong_timing")
    assert confirmed_labels(store) == {subset[0]: ("ambiguous", None)}


def test_kappa_is_scikit_learn_s():
    rng = random.Random(0)
    for size in (5, 30, 200):
        pairs = [(first, first if rng.random() < 0.5 else rng.choice("abcd")) for first in rng.choices("abc", k=size)]
        assert agreement(pairs)[1] == pytest.approx(cohen_kappa_score(*zip(*pairs, strict=True)))
    assert str(agreement([("a", "a")])[1]) == "nan"


def test_double_labels_are_reported(tmp_path):
    store = mined(tmp_path, blind_share=1)
    decide(store, {ANSWER: "response", NOD: "resumption", PAUSE: "not_a_turn", CUT_OFF: "competitive"}, "ann", "blind")
    labels = {ANSWER: ("response", "B@3050"), NOD: "non_event", PAUSE: "not_a_turn", CUT_OFF: "no_takeover"}
    decide(store, labels, "bob", "blind")
    # Verdicts: 3 of 4 agree, and chance is (2 * 1 + 2 * 3) / 16. Subtypes: 2 of 4, and chance is 2 / 16.
    assert report_rows(store, "double_labelling") == [
        '"ann, bob",both,verdict,4,75.0,0.5',
        f'"ann, bob",both,subtype,4,50.0,{3 / 7}',
        '"ann, bob",both,and choice,4,25.0,',
    ]


def test_a_label_given_after_seeing_the_suggestion_in_another_copy_is_not_blind(tmp_path):
    store = mined(tmp_path, blind_share=1)
    copy = shutil.copytree(store, tmp_path / "copy")
    decide(store, {PAUSE: "not_a_turn"}, "ann")
    decide(copy, {PAUSE: "not_a_turn"}, "ann", "blind")
    decide(copy, {PAUSE: "not_a_turn"}, "bob", "blind")
    annotate("merge", store, others=copy)
    assert report_rows(store, "double_labelling")[0] == '"ann, bob",one,verdict,1,100.0,'


def test_marks_on_finished_stretches_give_candidate_recall(tmp_path):
    store = mined(tmp_path, dinner(scenes=2))
    marks = [(3400, "entry"), (3600, "entry"), (14_000, "entry"), (6500, "yield"), (8501, "pause_or_handover")]
    with open_session(store, mode="stretches") as session:
        first, second = sorted(session.queue)
        assert not {"suggestion", "options", "facts", "run"} & set(session.screen(0))
        give(session, first, marks=[*marks, (7000, "wearer_backchannel")], finished=True)
        give(session, second, marks=[(23_500, "entry")])
        with pytest.raises(FloorjaxError, match="outside the stretch"):
            give(session, second, marks=marks)
    expected = [f"wearer_entry,3,1,{1 / 3 * 100}", "int_yield,1,1,100.0", "false_entry,2,1,50.0", "false_yield,0,0,"]
    assert report_rows(store, "candidate_recall") == expected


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
