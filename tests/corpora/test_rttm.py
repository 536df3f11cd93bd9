import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorjax.base.errors import FloorjaxError
from floorjax.corpora.rttm import read_rttm
from floorjax.protocol.events import find_events
from floorjax.protocol.settings import Protocol
from floorjax.protocol.targets import dense_targets
from floorjax.timeline.recording import Recording, Utterance
from tests.layouts import write_rttm

RTTM = """\
SPEAKER a.b 1 1.000 2.050 <NA> <NA> Zoé <NA> <NA>
SPEAKER a.b 1 3.500 1.500 <NA> <NA> NA <NA> <NA>
"""
UEM = "a.b NA 0.000 10.000\n"


def read(folder, rttm=RTTM, uem=UEM, encoding="utf-8", **options):
    for name, text in (("talk.rttm", rttm), ("talk.uem", uem)):
        if text is not None:
            (folder / name).write_bytes(text.encode(encoding))
    return read_rttm(folder, **options)


def turn(speaker, onset=1, duration=1, recording="a.b"):
    return f"SPEAKER {recording} 1 {onset} {duration} <NA> <NA> {speaker} <NA> <NA>\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n").replace(" ", "\t"),
        lambda text: ";; a comment\n\n# another\n" + text.replace("\n", "  ;; checked\n").rstrip(),
        lambda text: "".join(reversed(text.splitlines(keepends=True))).replace("SPEAKER", " speaker"),
        lambda text: text.replace(" <NA>\n", "\n"),
        lambda text: text + (turn("Zoé", 2, 0.5) + turn("Al", 7, 0) + "LEXEME a.b 1 2\n" if "NA <" in text else text),
        lambda text: text.replace(" <NA> <NA>\n", "\n"),
        lambda text: text.replace(" <NA> <NA>\n", " 1 <NA>\n"),
        lambda text: text.replace("<NA>\nSPEAKER", "<NA>SPEAKER"),
        lambda text: text.replace("a.b NA", "C:\\audio/a.b.wav NA"),
    ],
    ids=["tabs", "comments", "unsorted", "nine fields", "other lines", "eight fields", "confidence", "cat", "UEM path"],
)
def test_ordinary_variants(tmp_path, change, encoding):
    (recording,) = read(tmp_path, change(RTTM), change(UEM), encoding).recordings
    assert {who: own.tolist() for who, own in recording.speech.items()} == {"NA": [[3500, 5000]], "Zoé": [[1000, 3050]]}
    assert recording.spans == ((0, 10_000),) and [view.name for view in recording.views] == ["a.b.NA", "a.b.Zoé"]


def test_uem_lines_merge_where_they_overlap_and_break_where_they_touch(tmp_path):
    (recording,) = read(tmp_path, uem="a.b 1 6 8\na.b 1 1 3\na.b 1 2 4\na.b 1 8 9\n").recordings
    assert recording.spans == ((1000, 4000), (6000, 8000), (8000, 9000)) and recording.duration_ms == 9000


def test_a_single_file_takes_only_the_uem_that_is_named(tmp_path):
    read(tmp_path)
    alone = read_rttm(tmp_path / "talk.rttm")
    assert alone.recordings[0].spans == ((0, 5000),) and "no UEM" in alone.notes[0]
    assert read_rttm(tmp_path / "talk.rttm", tmp_path / "talk.uem").recordings[0].duration_ms == 10_000


def test_an_interval_on_a_bin_edge_marks_only_its_own_bins(tmp_path):
    (recording,) = read(tmp_path, turn("W", 0.2, 0.4) + turn("B", 0.7, 0.199), "a.b 1 0 1", wearer="W").recordings
    assert dense_targets(recording.views[0], Protocol()).argmax(axis=1).tolist() == [0, 1, 1, 2, 0]


def test_a_named_wearer_must_speak_or_be_declared(tmp_path):
    text = RTTM + turn("Al", recording="absent") + turn("Al", recording="silent")
    corpus = read(tmp_path, text + "SPKR-INFO silent 1 <NA> <NA> <NA> unknown NA <NA> <NA>", None, wearer="NA")
    assert [view.name for each in corpus.recordings for view in each.views] == ["a.b", "silent"]
    assert "(absent)" in corpus.notes[-1]
    with pytest.raises(FloorjaxError, match=r"'Zoe' is not among its speakers \(Al, NA, Zoé\)"):
        read_rttm(tmp_path, wearer="Zoe")


def test_a_recording_is_never_merged_from_two_files(tmp_path):
    (tmp_path / "hypothesis.RTTM").write_text(turn("spk0"))
    with pytest.raises(FloorjaxError, match=r"also in .*hypothesis"):
        read(tmp_path)


def speech_of(corpus):
    return [{who: own.tolist() for who, own in each.speech.items()} for each in corpus.recordings]


def test_accents_and_byte_order_marks_make_no_new_person(tmp_path):
    text = "\ufeff" + turn("Jos\u00e9") + "\ufeff" + turn("Jose\u0301", 3) + turn("Ben", 5)
    corpus = read(tmp_path, text, wearer="Jose\u0301")
    assert speech_of(corpus) == [{"Ben": [[5000, 6000]], "José": [[1000, 2000], [3000, 4000]]}]
    assert corpus.recordings[0].wearers == ("José",)


@pytest.mark.parametrize("label", ["SPEECH", "sum"])
def test_a_summary_label_is_refused_until_it_is_dropped(tmp_path, label):
    with pytest.raises(FloorjaxError, match=f"--drop_speakers={label}"):
        read(tmp_path, turn("FEM", 1, 2) + turn(label, 1, 4) + turn("KCHI", 3.4, 1.6))
    view = read_rttm(tmp_path, wearer="KCHI", drop_speakers=[label]).recordings[0].views[0]
    assert [event.anchor_ms for event in find_events(view, "pre", Protocol()) if event.outcome == "response"] == [3000]
    assert len(read_rttm(tmp_path, speakers=["all"]).recordings[0].participants) == 3


def test_a_lecturer_is_no_summary_label(tmp_path):
    assert read(tmp_path, turn("A", 0, 9) + turn("B", 2, 0.5) + turn("C", 5, 0.5)).recordings


@pytest.mark.parametrize("uem", [None, "a.b 1 0 60"])
def test_noscore_is_not_silence(tmp_path, uem):
    text = turn("a") + "NOSCORE a.b 1 5 45 <NA> <NA> <NA> <NA> <NA>\n" + turn("b", 55, 5)
    assert read(tmp_path, text, uem).recordings[0].spans == ((0, 5000), (50_000, 60_000))


def test_what_is_dropped_is_counted(tmp_path):
    (tmp_path / "quiet.rttm").touch()
    text = turn("a", 1, 3) + turn("b", 6.5, 9) + turn("a", 12.5, 9) + "LEXEME a.b 1 2 1 hi lex a <NA> <NA>"
    corpus = read(tmp_path, text, "a.b 1 0 12")
    assert corpus.notes[0].startswith("2 turns run past the UEM, the last by 9,500 ms")
    assert set(corpus.notes[1:]) == {
        "empty files, left out: 1 (quiet)",
        "LEXEME lines, skipped: 1 (talk)",
        "turns outside the annotated time, unused: 1 (a.b)",
    }


def test_recordings_with_no_name_take_their_files(tmp_path):
    for day in ("monday", "tuesday"):
        (tmp_path / f"{day}.rttm").write_text(turn("me", recording="<NA>"))
    assert [each.name for each in read_rttm(tmp_path).recordings] == ["monday", "tuesday"]


def test_channels_are_kept_apart(tmp_path):
    second = (turn("spk", 3) + turn("both", 6) + turn("B", 8)).replace("a.b 1", "a.b 2")
    corpus = read(tmp_path, turn("spk") + turn("both", 6) + second, "a.b 1 0 10\na.b 2 0.5 12")
    assert {who: own[0][0] for who, own in speech_of(corpus)[0].items()} == {
        "spk-ch1": 1000,
        "spk-ch2": 3000,
        "both": 6000,
        "B": 8000,
    }
    assert corpus.recordings[0].spans == ((500, 10_000),)


def test_the_real_excerpts_find_their_audio(shared_data):
    corpus = read_rttm(shared_data / "ami_audio")
    assert len(corpus.recordings) == 12 and "MÉO069" in corpus.recordings[2].participants
    assert all(each.media == (("audio", f"{each.name}.wav", 0, 30_000),) for each in corpus.recordings)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"rttm": RTTM[:-15]}, "rttm, line 2: has 7 fields"),
        ({"rttm": turn("two words")}, "has 11 fields"),
        ({"rttm": RTTM[:-12]}, "line 2: has 8 fields where the others have more"),
        ({"rttm": (turn("Guest 1") + turn("Guest 2", 3)).replace(" <NA>\n", "\n")}, "line 1: .*'Guest 1'"),
        ({"rttm": turn("Mary Ann").replace(" <NA>\n", "\n")}, "line 1: .*'Mary Ann'"),
        ({"rttm": turn("Anna") + turn("anna", 3)}, "'Anna' and 'anna' differ only in letter case"),
        ({"rttm": "".join(turn("AB"[t % 2], t, t + 1) for t in range(10))}, "looks like an end time"),
        ({"rttm": "\n"}, "talk.rttm: is empty"),
        ({"rttm": RTTM.replace(" ", ",")}, "line 1: starts with"),
        ({"rttm": turn("B", "1,5")}, "'1,5' is not a time"),
        ({"rttm": turn("B", 1, -1)}, "negative"),
        ({"rttm": turn("B", "nan")}, "not finite"),
        ({"rttm": turn("B", 1e9)}, "48 hours"),
        ({"rttm": turn("<NA>")}, "names no speaker"),
        ({"rttm": turn("B", recording="../up"), "uem": None}, "file name"),
        ({"rttm": "".join(map(turn, range(65)))}, "limit is 64"),
        ({"uem": "a.b 1 5 4"}, "uem, line 1: its offset"),
        ({"uem": "a 1 0 4"}, "names a, but the turns are of a.b"),
        ({"uem": ";; nothing\n"}, "uem: is empty"),
    ],
)
def test_refusals(tmp_path, files, message):
    with pytest.raises(FloorjaxError, match=message):
        read(tmp_path, **files)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["NA", "null", "007", "MÉO", "李", "a#b"]), st.integers(0, 10**8), st.integers(1, 9999)
        ),
        min_size=1,
    )
)
def test_written_turns_come_back(tmp_path_factory, turns):
    utterances = tuple(Utterance(who, start, start + length) for who, start, length in turns)
    original = Recording("1", 1000, tuple(who for who, *_ in turns), (), utterances, ((0, 1000),))
    folder = write_rttm(tmp_path_factory.getbasetemp() / "written_rttm", [original])
    assert read_rttm(folder).recordings[0].utterances == original.utterances


@given(st.sampled_from(["all.rttm", "all.uem"]), st.integers(0, 100), st.integers(0, 6), st.binary(max_size=6))
def test_any_damage_is_read_or_refused(tmp_path_factory, name, place, cut, inserted):
    folder = tmp_path_factory.mktemp("rttm")
    for own, content in (("all.rttm", RTTM.encode()), ("all.uem", UEM.encode())):
        at = place % len(content)
        (folder / own).write_bytes(content[:at] + inserted + content[at + cut :] if own == name else content)
    try:
        assert len(read_rttm(folder).recordings) <= 1
    except FloorjaxError as error:
        assert "all." in str(error)
