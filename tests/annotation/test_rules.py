from tests.annotation import support
from tests.annotation.support import annotate, dinner, exported, mined, report_rows


def suggested(store):
    annotate("prelabel", store, rules=True)
    return {item: row["suggestion"] for item, row in exported(store).items()}


def test_rules_read_the_dinner_and_say_that_they_are_rules(store):
    suggestions = suggested(store)
    assert {item: (each["subtype"], each["choice"]) for item, each in suggestions.items()} == {
        support.ANSWER: ("response", "B@3050"),
        support.MURMUR: ("listener_backchannel", None),
        support.OBJECTION: ("failed_takeover", None),
        support.CUT_OFF: ("competitive", "B@5600"),
        support.NOD: ("wearer_backchannel", None),
        support.NOD_END: ("backchannel_offset", None),
        support.PAUSE: ("speaker_continues", None),
        support.HANDOVER: ("other_to_other", None),
        support.OPENING: ("self_selection", None),
        support.OPENING_END: ("turn_completed", None),
    }
    assert {(each["source"], each["passes_agree"]) for each in suggestions.values()} == {("rule-based", None)}
    assert not support.confirmed_labels(store)


def test_timing_alone_settles_nothing_and_laughter_takes_no_floor(tmp_path):
    for text, subtypes in {"": {"no_transcript"}, "[L]": {"non_event", "not_a_turn"}}.items():
        talk = dinner(scene=[spoken._replace(text=text) for spoken in support.SCENE])
        assert {each["subtype"] for each in suggested(mined(tmp_path / str(len(text)), talk)).values()} == subtypes


def test_precision_and_recall_against_the_corpus_s_labels_leave_out_test(tmp_path):
    # The corpus calls both of C's overlaps backchannels, and not the wearer's "Yeah".
    scene = [each._replace(act="backchannel") if each.start in (4000, 4500) else each for each in support.SCENE]
    talks = dinner(scene=scene), dinner("held", scene=scene), dinner("unlabelled")
    store = mined(tmp_path, *talks, split={"dinner": "dev", "held": "test", "unlabelled": "dev"})
    suggested(store)
    assert report_rows(store, "backchannels", data=tmp_path / "data") == [
        "rule-based,dev,listener_backchannel,2,2,1,100.0,50.0",
        "rule-based,dev,wearer_backchannel,3,0,1,0.0,",
    ]
