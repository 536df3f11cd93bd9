import collections
import itertools

from hypothesis import example, given
from hypothesis import strategies as st

from floorjax.annotation.items import Mining
from floorjax.annotation.mining.candidates import find_items
from floorjax.annotation.transcript import Transcript
from floorjax.timeline.recording import Utterance
from tests.annotation import support
from tests.helpers import conversation


def found(recording, kind=None, **settings):
    every = find_items(recording.name, Transcript.of(recording), Mining(**settings))
    return {item.id: item for item in every if kind in (None, item.kind)}


def only(recording, kind):
    (item,) = found(recording, kind).values()
    return item


def test_the_dinner_has_these_items():
    assert set(found(support.dinner())) == set(support.IN_ORDER)


def test_touching_utterances_are_one_run_and_no_gap_is_bridged():
    talk = conversation(("W", 1000, 2000), ("W", 2000, 3000), ("W", 2500, 2600), ("W", 3001, 4000))
    assert [item.time_ms for item in found(talk).values()] == [1000, 3000, 3001, 4000]


def test_an_entry_lists_its_releases_with_what_intervenes():
    # W    ##      ####
    # B ###    ##
    # C  ####    #
    talk = conversation(
        ("B", 500, 2100), ("C", 1000, 2500), ("W", 2200, 2800), ("B", 3500, 4200), ("C", 4400, 4600), ("W", 5000, 6000)
    )
    flags = ("delay_ms", "wearer_speech_intervenes", "onset_intervenes", "concurrent_speech")
    options = found(talk)["talk/W/wearer_entry/5000"].options
    assert {name: tuple(option[flag] for flag in flags) for name, option in options.items()} == {
        "C@4600": (400, False, False, False),
        "B@4200": (800, False, True, False),
        "C@2500": (2500, True, True, False),
        "B@2100": (2900, True, True, True),
    }
    assert found(support.dinner())[support.OPENING].options == {}


def test_a_yield_lists_facts_and_is_an_item_whatever_they_are():
    # W   ######
    # B ####      ##
    # C         ####   starts 50 ms after the offset
    talk = conversation(("B", 500, 2000), ("W", 1000, 4000), ("C", 4050, 6000), ("B", 5000, 5500))
    facts = only(talk, "int_yield").facts
    early, late = facts["others"]
    assert [flag for flag, value in early.items() if value is True] == ["already_talking"]
    assert [flag for flag, value in late.items() if value is True] == ["active_after", "crosses_with_tolerance"]
    assert (early["overlap_ms"], late["overlap_ms"], facts["run_start_ms"]) == (1000, 0, 1000)
    assert facts["next_onset"] == [4050, "C"] and facts["nearby_onsets"] == [[4050, "C"], [5000, "B"]]
    assert facts["nearby_offsets"] == [[2000, "B"], [5500, "B"], [6000, "C"]]
    assert [rival["id"] for rival in facts["competitors"]] == ["C@4050"]
    later = only(conversation(("W", 1000, 4000), ("C", 4051, 6000)), "int_yield")
    assert not later.options and not later.facts["others"][0]["crosses_with_tolerance"]


def test_hard_negatives_need_the_wearer_silent_or_talking_through():
    def kinds(*speech):
        return [item.kind for item in found(conversation(*speech)).values() if item.kind.startswith("false")]

    assert kinds(("B", 0, 2000), ("B", 2050, 3000)) == ["false_entry_pause"]
    assert kinds(("B", 0, 2000), ("C", 1800, 3000)) == ["false_entry_handover"]
    assert kinds(("B", 0, 2000), ("C", 4001, 5000)) == []
    assert kinds(("B", 0, 2000), ("W", 2100, 2200), ("C", 2500, 3000)) == []
    assert kinds(("B", 0, 5000), ("C", 1000, 1300)) == []
    assert kinds(("W", 0, 5000), ("C", 1000, 2000)) == ["false_yield_backchannel"]
    assert kinds(("W", 0, 5000), ("C", 1000, 2001)) == ["false_yield_overlap"]
    assert kinds(("W", 0, 5000), ("C", 1000, 5000)) == []


def test_nothing_crosses_a_break():
    talk = conversation(("B", 1000, 4900), ("W", 4950, 6000), ("C", 5050, 5500), spans=((0, 5000), (5000, 10_000)))
    items = found(talk)
    after = items["talk/W/wearer_entry/5000"]
    assert after.options == {} and after.context(Mining()) == (5000, 9000)
    assert items["talk/W/int_yield/5000"].facts["next_onset"] is None


def test_words_become_lines_that_break_where_someone_comes_in():
    words = [Utterance("W", 1000 + 500 * index, 1500 + 500 * index, word) for index, word in enumerate("abcd")]
    lines = Transcript.of(support.dinner(scene=(*words, Utterance("B", 1700, 1900, "oh")))).lines
    assert [(line.speaker, line.text) for line in lines] == [("W", "a b"), ("B", "oh"), ("W", "c d")]


STEP = 50


def steps(most):
    """Often round numbers, so that boundaries coincide."""
    return st.integers(0, most) | st.integers(0, most // 10).map(lambda tens: tens * 10)


SPEECH = st.lists(
    st.tuples(st.sampled_from("WBC"), steps(150), steps(40).map(lambda n: n or 1)), min_size=4, max_size=16
)


@given(SPEECH, st.integers(1, 199))
@example([("B", 0, 20), ("C", 20, 10), ("W", 30, 10), ("B", 30, 10), ("C", 41, 5)], 199)
def test_facts_equal_those_read_off_a_grid(speech, cut):
    spans = ((0, cut * STEP), (cut * STEP, 10_000))
    talk = conversation(*((who, start * STEP, (start + length) * STEP) for who, start, length in speech), spans=spans)
    items = found(talk)
    expected = set()
    for first, last in spans:
        on = {
            person: {t for who, s, n in speech if who == person for t in range(s * STEP, (s + n) * STEP, STEP)}
            & set(range(first, last))
            for person in "WBC"
        }
        onsets = {person: {t for t in on[person] if t - STEP not in on[person]} for person in on}
        offsets = {person: {t + STEP for t in on[person] if t + STEP not in on[person]} for person in on}
        expected |= {f"talk/W/wearer_entry/{t}" for t in onsets["W"]} | {f"talk/W/int_yield/{t}" for t in offsets["W"]}
        for onset in onsets["W"]:
            releases = {
                f"{who}@{end}": (
                    any(end <= t < onset for t in on["W"]),
                    any(end <= t < onset for t in onsets["B"] | onsets["C"]),
                    any({end - STEP, end} <= on[other] for other in "BC"),
                )
                for who in "BC"
                for end in offsets[who]
                if 0 <= onset - end <= 3000
            }
            flags = ("wearer_speech_intervenes", "onset_intervenes", "concurrent_speech")
            options = items[f"talk/W/wearer_entry/{onset}"].options
            assert {name: tuple(option[flag] for flag in flags) for name, option in options.items()} == releases
        for offset in offsets["W"]:
            start = max(t for t in onsets["W"] if t < offset)
            listed = {each["speaker"]: each for each in items[f"talk/W/int_yield/{offset}"].facts["others"]}
            for who in "BC":
                facts = collections.defaultdict(int, listed.get(who, {}))
                assert facts["overlap_ms"] == STEP * sum(start <= t < offset for t in on[who])
                assert facts["already_talking"] == (start in on[who])
                assert facts["began_during"] == any(start < t < offset for t in onsets[who])
                assert facts["crosses"] == ({offset - STEP, offset} <= on[who])
                assert facts["crosses_with_tolerance"] == any(-100 <= t - offset <= 50 for t in on[who])
                assert facts["active_before"] == any(offset - 200 <= t < offset for t in on[who])
                assert facts["active_after"] == any(offset <= t < offset + 200 for t in on[who])
        for who, onset in ((person, t) for person in "BC" for t in onsets[person]):
            end = min(t for t in offsets[who] if t > onset)
            if set(range(onset - STEP, end + STEP, STEP)) <= on["W"]:
                expected.add(f"talk/W/false_yield_{'backchannel' if end - onset <= 1000 else 'overlap'}/{onset}/{who}")
    assert {name for name in items if "false_entry" not in name} == expected


def test_a_real_meeting_has_the_onsets_of_its_published_rttm(shared_data, ami_dev):
    turns = collections.defaultdict(list)
    for fields in map(str.split, (shared_data / "ami_rttm/dev.rttm").read_text().splitlines()):
        if fields[1] == "IS1008a":
            turns[fields[7]].append(
                (round(float(fields[3]) * 1000), round((float(fields[3]) + float(fields[4])) * 1000))
            )
    gaps = [pair for own in turns.values() for pair in itertools.pairwise([(-1, -1), *sorted(own)])]
    onsets = sorted(start for (_, end), (start, _) in gaps if start > end)
    assert sorted(item.time_ms for item in found(ami_dev["IS1008a"], "wearer_entry").values()) == onsets
