import re
import subprocess

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorjax import prepare
from floorjax.base.errors import FloorjaxError
from floorjax.corpora.table import read_turn_table
from floorjax.corpora.table_columns import TableSettings
from floorjax.timeline.recording import GROUP
from tests.layouts import write_workbook

PLAIN = "speaker,start,end\nAna,1.5,3.25\nBen,3.4,61\n"
EXPECTED = [("Ana", 1500, 3250), ("Ben", 3400, 61_000)]


def read(folder, text, **settings):
    (folder / "talk.csv").write_text(text, "utf-8")
    return read_turn_table(folder / "talk.csv", TableSettings(**settings))


def turns_of(corpus):
    return [spoken[:3] for recording in corpus.recordings for spoken in recording.utterances]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN + "Total,4.9,64.25",
        "Study 3;;\n;;\nParticipant;Onset (s);Offset (s);\nAna;1,500;3,25;\n;;\nBen;3,4;61;\nTotal;;",
        'End Time\tBegin Time\tSpeaker\tText\n00:03.25\t00:01.5\tAna\t"so\n0:01:01\t0:00:03,4\tBen\tno"',
        '"speaker" "start_ms" "duration_ms"\n"Ana" 1500 1750\n"Ben" 3400 57600',
        'speaker,startTime,endTime,text\nAna , 1.5 s,3250ms,"a, b\nc"\nspeaker,startTime,endTime,text\nBen,3.4e0,61',
        'who,start,end\nAna,"1,5","3,25"\nBen,"3,400",61',
        "speaker,start,end\n7.Ana.1,1.5,3.25\n7.Ben.1,3.4,61\n7.Ben.2,61,61",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    assert turns_of(read(tmp_path, text)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause", "settings"),
    [
        ("speaker;start;end\nAna;1,500;3,250\nBen;3,400;61,000", "line 2: '1,500' .*--decimal", {"decimal": "comma"}),
        ("speaker,start,end\nAna,1500,3250\nBen,3400,61000", "--unit=ms", {"unit": "ms"}),
        (PLAIN.replace("speaker", "Sprecher"), "--speaker_column among the columns Sprecher", {"speaker_column": "1"}),
        (
            "who,tier,start,end\nAna,x,1.5,3.25\nBen,x,3.4,61",
            "who, tier could each be the speaker",
            {"speaker_column": "WHO"},
        ),
        (
            PLAIN.partition("\n")[2],
            "among the numbers 1 to 3",
            {"speaker_column": "1", "start_column": "2", "end_column": "3"},
        ),
    ],
)
def test_what_is_ambiguous_names_the_flag_that_settles_it(tmp_path, text, cause, settings):
    with pytest.raises(FloorjaxError, match=rf"talk\.csv: .*{cause}"):
        read(tmp_path, text)
    assert turns_of(read(tmp_path, text, **settings)) == EXPECTED


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("Ana,1,5,3,25", "line 4: has 5 cells under 3 headings"),
        ("Ana,9,8", "line 4: ends at 8, before its start at 9"),
        ("Ana,9,", "line 4: '' is not a time"),
        ("Ana,-1,2", "'-1' is not a time"),
        ("Ana,1.2.3,9", "'1.2.3' is not a time"),
        ("Ana,00:00:01:12,00:00:02:00", "is not a time"),
        (",8,9", "line 4: names no speaker"),
        ('"Ana,8,9\nBen,9,10', "line 4: a quotation mark is not closed"),
        ("ana,70,71", "differ only in letter case"),
        ("Ana,59:50.0,59:55.0\n" * 9 + "Ben,00:02.0,00:03.0", "line 13: the clock falls back"),
    ],
)
def test_refusals(tmp_path, rows, cause):
    with pytest.raises(FloorjaxError, match=rf"talk\.csv: .*{cause}"):
        read(tmp_path, PLAIN + rows)


def test_recordings_are_never_laid_over_each_other(tmp_path):
    with pytest.raises(FloorjaxError, match=r"recordings 'a' and 'A\.' differ only"):
        read(tmp_path, "recording,speaker,start,end\na,W,1,2\nA.,B,3,4")
    rows = [(dyad, who, start) for dyad in "12" for start, who in enumerate("ABABAB")]
    text = "dyad,speaker,start,end\n" + "".join(f"{dyad},{who},{t},{t}.5\n" for dyad, who, t in rows)
    with pytest.raises(FloorjaxError, match="--recording_column=dyad"):
        read(tmp_path, text)
    assert [each.name for each in read(tmp_path, text, recording_column="dyad").recordings] == ["1", "2"]
    text = "speaker,start,end\n" + "".join(f"{dyad}.{who}.{t},{t},{t}.5\n" for dyad, who, t in rows)
    with pytest.raises(FloorjaxError, match="--speaker_pattern"):
        read(tmp_path, text)
    corpus = read(tmp_path, text, speaker_pattern="{recording}.{speaker}.{}")
    assert [(each.name, each.participants) for each in corpus.recordings] == [("1", ("A", "B")), ("2", ("A", "B"))]


def test_addressees(tmp_path):
    labels = {"B": ("B",), "Guest 1": ("Guest 1",), '"b; C"': ("B", "C"), "B C": ("B", "C"), "GROUP": (GROUP,)}
    labels |= {'"B, C, guest 1"': (GROUP,), "none": (), "": None, "?": None, "A": None}
    rows = [f"A,{time},{time}.5,{label}" for time, label in enumerate(labels)]
    text = "\n".join(["speaker,start,end,addressee", *rows, "B,20,21,", "C,22,23,", "Guest 1,24,25,"])
    (recording,) = read(tmp_path, text).recordings
    assert [spoken.target for spoken in recording.utterances[:-3]] == list(labels.values())


def test_a_folder_of_workbooks_one_for_each_speaker(tmp_path):
    for who, start, end in EXPECTED:
        write_workbook(tmp_path / f"{who} 1.ods", about=[["x"]], turns=[["Start", "End"], [start / 1000, end / 1000]])
    (tmp_path / "split.csv").write_text("id,recording,split\n7,1,train")
    corpus = read_turn_table(tmp_path, TableSettings(file_pattern="{speaker} {recording}"))
    assert turns_of(corpus) == EXPECTED and "files with no turns, left out: 1 (split.csv)" in corpus.notes
    two = write_workbook(tmp_path / "two.ods", a=[["A", 1, 2]], b=[["A", 1, 2]])
    with pytest.raises(FloorjaxError, match="the sheets a, b could each"):
        read_turn_table(two)


@given(st.integers(0, 100), st.integers(0, 6), st.text('0.,:;e-"\n\t A', max_size=5))
def test_any_damage_is_read_or_refused(tmp_path_factory, place, cut, inserted):
    at = place % len(PLAIN)
    try:
        assert len(read(tmp_path_factory.mktemp("table"), PLAIN[:at] + inserted + PLAIN[at + cut :]).recordings) <= 1
    except FloorjaxError as error:
        assert "talk.csv" in str(error)


def test_a_real_table(shared_data):
    (recording,) = read_turn_table(shared_data / "formats/group_1.csv").recordings
    assert recording.participants == ("Blue", "Green", "Pink") and len(recording.utterances) == 349
    assert recording.utterances[-1][:4] == ("Green", 584_800, 585_200, '"Okay."')


@pytest.mark.parametrize(
    ("file", "name", "speaker"),
    [
        ("sample.stm", "STM", "Diane"),
        ("supervisions.jsonl.gz", "Lhotse", "FEE042"),
        ("ref.seglst.json", "SegLST", "Bob"),
    ],
)
def test_another_format_is_named_and_its_way_in_works(shared_data, tmp_path, monkeypatch, file, name, speaker):
    source = shared_data / "formats" / file
    for corpus in ("rttm", "elan", "textgrid", "table"):
        with pytest.raises(FloorjaxError, match=f"{file}: is .*{name}.*--corpus=table: ") as refused:
            prepare(corpus, tmp_path / "data", source)
    monkeypatch.chdir(tmp_path)
    if command := re.search("awk .*", str(refused.value)):
        subprocess.run(command[0].replace("FILE", str(source)), shell=True, check=True)
    else:
        eval(re.search("pandas.*", str(refused.value))[0], {"pandas": pandas, "FILE": source})
    assert speaker in read_turn_table(tmp_path / "turns.csv").recordings[0].participants


@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        ("a.txt", "call A 0.50 0.20 hello 0.9\n", "NIST CTM"),
        ("a.cha", "@UTF8\n@Begin\n*CHI:\thi .\n", "a CHAT transcript.*chat2elan"),
        ("a.rttm", "call 1 Ana 0.5 1.2 hello\n", "NIST STM"),
        ("a.csv", PLAIN, "a table.*--corpus=table"),
    ],
)
def test_formats_are_known_by_content_or_suffix(tmp_path, file, text, named):
    (tmp_path / file).write_text(text, "utf-16")
    with pytest.raises(FloorjaxError, match=f"{file}: is {named}"):
        prepare("rttm", tmp_path / "data", tmp_path / file if file == "a.txt" else tmp_path)
