import math
import random
import shutil

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score, confusion_matrix
from statsmodels.stats.inter_rater import cohens_kappa

from floorjax.annotation.decisions import BLIND, Log
from floorjax.annotation.review.agreement import kappa
from floorjax.annotation.store import open_store
from floorjax.annotation.vocabulary import vocabulary
from floorjax.base.errors import FloorjaxError
from tests.annotation.support import (
    ANSWER,
    CUT_OFF,
    NOD,
    NOD_END,
    OPENING,
    PAUSE,
    annotate,
    answer,
    confirmed_labels,
    decide,
    dinner,
    give,
    mined,
    open_session,
    report_rows,
    screen_of,
)


def ratings(size, seed=0, kind="one", categories="abc"):
    rng = random.Random(seed)
    firsts = rng.choices(categories, k=size)
    return [(kind, first, first if rng.random() < 0.5 else rng.choice(categories + "z")) for first in firsts]


def agreement_rows(store, kind="all", level="subtype", **flags):
    """Each row's cells from the number of items on."""
    rows = report_rows(store, "double_labelling", **flags)
    return [row.partition(f",{kind},{level},")[2].split(",") for row in rows if f",{kind},{level}," in row]


def work_through(store, reviewer, mode, most=None, **selection):
    labelled = []
    with open_session(store, reviewer, mode, **selection) as session:
        screen = session.next_after(-1)
        while "subject" in screen and len(labelled) != most:
            labelled.append(screen["subject"])
            screen = answer(session, screen, "ambiguous")
    return labelled


@pytest.mark.parametrize("size", [5, 30, 200])
def test_one_kind_s_kappa_is_scikit_learn_s(size):
    _, first, second = zip(*ratings(size), strict=True)
    assert kappa(ratings(size)).value == pytest.approx(cohen_kappa_score(first, second))


def test_kappa_over_kinds_weighs_each_kind_s_by_its_room_above_chance():
    parts = [ratings(80), ratings(30, 1, "other", "axy")]
    results = [cohens_kappa(confusion_matrix(*list(zip(*part, strict=True))[1:])) for part in parts]
    # kappa = (p - e) / (1 - e), so 1 - e = (1 - p) / (1 - kappa).
    rooms = [sum(a != b for _, a, b in part) / (1 - each.kappa) for part, each in zip(parts, results, strict=True)]
    expected = np.average([each.kappa for each in results], weights=rooms)
    assert kappa(parts[0] + parts[1]).value == pytest.approx(expected)


def test_the_interval_is_near_the_large_sample_one():
    expected = cohens_kappa(confusion_matrix(*list(zip(*ratings(400), strict=True))[1:]))
    margin = stats.norm.ppf(0.975) * expected.std_kappa
    assert kappa(ratings(400)).interval == pytest.approx((expected.kappa - margin, expected.kappa + margin), abs=0.006)


def test_kappa_claims_no_certainty_that_it_lacks():
    assert math.isnan(kappa([("one", "a", "a")] * 20).value)
    perfect = kappa([("one", "a", "a"), ("one", "b", "b")] * 10)
    assert perfect.value == 1 and np.isnan([*perfect.interval, *kappa(ratings(9)).interval]).all()


def test_two_random_labellers_score_near_0(tmp_path):
    store, rng = mined(tmp_path, dinner(scenes=200)), random.Random(0)
    with open_store(store) as opened, opened.transaction():
        log, given = Log(opened), {"ann": [], "bob": []}
        for item in opened.items_of("dinner"):
            for reviewer, subtypes in given.items():
                subtypes.append(rng.choice(vocabulary()["kinds"][item.kind]["labels"]))
                log.append(reviewer, BLIND, "dinner", item.id, {"subtype": subtypes[-1], "choice": None})
    assert cohen_kappa_score(*given.values()) > 0.14  # pooled, as if all kinds had the same labels
    for level in ("verdict", "subtype"):
        ((items, _, value, low, high),) = agreement_rows(store, level=level)
        assert items == "2000" and abs(float(value)) < 0.03 and -0.07 < float(low) < 0 < float(high) < 0.07
    ((items, _, value, low, high),) = agreement_rows(store, "false_entry_pause")
    assert items == "200" and float(low) < float(value) < float(high) and abs(float(value)) < 3 * 0.05  # its SD


def test_double_labels_are_reported_by_kind(store):
    decide(store, {ANSWER: "response", NOD: "resumption", PAUSE: "not_a_turn", CUT_OFF: "competitive"}, "ann", "blind")
    labels = {ANSWER: ("response", "B@3050"), NOD: "non_event", PAUSE: "not_a_turn", CUT_OFF: "no_takeover"}
    decide(store, labels | {OPENING: "response"}, "bob", "blind")
    # Chance agrees on 1 / 2 of the two entries' subtypes, on the pause, and not on the yield: (2 - 1.5) / (4 - 1.5).
    assert agreement_rows(store) == [["4", "50.0", "0.2"]]
    assert agreement_rows(store, "wearer_entry") == [["2", "50.0", str(1 / 3)]]
    assert agreement_rows(store, level="and choice") == [["4", "25.0", ""]]
    assert "nobody else has labelled: 1." in (store.with_name("report-store") / "report.html").read_text()


@pytest.mark.parametrize(
    ("first", "second", "pairs"),
    [
        ({"mode": "review", "sample": 30}, {"mode": "blind", "sample": 30}, 30),
        ({"mode": "blind", "sample": 30}, {"mode": "review", "sample": 30}, 30),
        ({"mode": "review", "most": 25}, {"mode": "blind", "sample": 30}, 25),
        ({"mode": "review", "most": 25}, {"mode": "blind"}, 3),
        ({"mode": "review", "split": ["lunch"], "most": 20}, {"mode": "blind", "sample": 12}, 12),
        ({"mode": "blind"}, {"mode": "blind"}, 30),
    ],
)
def test_every_blind_label_makes_a_pair(tmp_path, first, second, pairs):
    store = mined(tmp_path, dinner(scenes=25), dinner("lunch", scenes=5))
    earlier, later = work_through(store, "ann", **first), work_through(store, "bob", **second)
    assert len(later) == pairs and set(later) <= set(earlier) and agreement_rows(store)[0][0] == str(pairs)


def test_the_same_sample_pairs_up_across_copies(tmp_path):
    store = mined(tmp_path, dinner(scenes=20))
    copy = shutil.copytree(store, tmp_path / "copy")
    assert work_through(store, "ann", "review", sample=15) == work_through(copy, "bob", "blind", sample=15)


def test_the_blind_queue_is_a_random_draw_that_follows_the_reviews_and_gives_no_hints(tmp_path):
    store = mined(tmp_path, dinner(scenes=10))
    annotate("prelabel", store, rules=True)
    with open_session(store, "bob", "blind") as bob:
        waiting = bob.next_after(-1)
        assert waiting["total"] == 10 and "Nobody else" in waiting["remarks"][0]
        reviewed = work_through(store, "ann", "review", most=60)
        screen = bob.next_after(-1)
        assert screen["total"] == 6 and set(bob.queue.members) < set(reviewed) - set(reviewed[:3])
        assert not screen["remarks"] and not {"suggestion", "reviews", "by_onset"} & set(screen)
        assert "rule-based" not in str(screen) and not screen["done_by"] and not screen["history"]
        assert "notice" in answer(bob, waiting, "wrong_timing") and "notice" in answer(bob, screen, "wrong_timing")
    assert set(confirmed_labels(store).values()) == {("ambiguous", None)}
    with open_session(store, "ann", "blind", sample=100) as ann:
        assert set(ann.queue.members).isdisjoint(reviewed)
        assert "left your queue" in give(ann, reviewed[0], "ambiguous")["problem"]


def test_a_blind_label_on_a_backchannel_s_offset_makes_a_pair(store):
    decide(store, {NOD: "wearer_backchannel"})
    with open_session(store, "bob", "blind", sample=5) as bob, open_session(store, "ann", "blind", sample=10) as ann:
        assert set(bob.queue.members) == {NOD, NOD_END} and NOD_END not in ann.queue
        give(bob, NOD_END, "backchannel_offset")
    assert agreement_rows(store, "int_yield") == [["1", "100.0", ""]]


def test_a_label_given_after_seeing_the_suggestion_in_another_copy_is_not_blind(store, tmp_path):
    copy = shutil.copytree(store, tmp_path / "copy")
    decide(store, {PAUSE: "not_a_turn"}, "ann")
    decide(copy, {PAUSE: "not_a_turn"}, "ann", "blind")
    decide(copy, {PAUSE: "not_a_turn"}, "bob", "blind")
    annotate("merge", store, others=copy)
    assert report_rows(store, "double_labelling")[0] == '"ann, bob",one,false_entry_pause,verdict,1,100.0,'


def test_marks_on_finished_stretches_give_candidate_recall(tmp_path):
    store = mined(tmp_path, dinner(scenes=2))
    marks = [(3400, "entry"), (3600, "entry"), (14_000, "entry"), (6500, "yield"), (8501, "pause_or_handover")]
    with open_session(store, mode="stretches") as session:
        first, second = sorted(session.queue.members)
        assert not {"suggestion", "options", "facts", "run"} & set(session.screen(0))
        give(session, first, marks=marks, finished=True)
        assert give(session, first, marks=[*marks, (7000, "wearer_backchannel")])["finished"]
        give(session, second, marks=[(23_500, "entry")])
        with pytest.raises(FloorjaxError, match="outside the stretch"):
            give(session, second, marks=marks)
    expected = [f"wearer_entry,3,1,{1 / 3 * 100}", "int_yield,1,1,100.0", "false_entry,2,1,50.0", "false_yield,0,0,"]
    assert report_rows(store, "candidate_recall") == expected


def test_an_event_that_two_people_marked_counts_once(store):
    for reviewer, times in (("ann", [3400, 14_000]), ("bob", [3600, 16_000])):
        with open_session(store, reviewer, "stretches") as session:
            (stretch,) = session.queue.members
            assert screen_of(session, stretch)["marks"] == []
            give(session, stretch, marks=[(time, "entry") for time in times], finished=True)
    assert report_rows(store, "candidate_recall")[0] == f"wearer_entry,3,2,{2 / 3 * 100}"
    assert "on 1 finished" in (store.with_name("report-store") / "report.html").read_text()


@pytest.mark.parametrize(
    ("flags", "words"),
    [({}, None), ({"kinds": "int_yield"}, "3 of the store's 10"), ({"sample": 4}, "4 of the store's 10")],
)
def test_a_report_on_some_items_says_so(store, tmp_path, capsys, flags, words):
    annotate("report", store, out=tmp_path / "report", **flags)
    written = [
        (tmp_path / "report" / name).read_text()
        for name in ("report.html", "tables/workload.tex", "tables/workload.csv")
    ]
    printed = capsys.readouterr().out
    assert all(("only some items" in text) == bool(flags) for text in (printed, *written))
    assert all(f"{words}, chosen by --{name}={value}." in printed for name, value in flags.items())
