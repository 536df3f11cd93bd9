import collections
import csv
import json
import shutil
import wave

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floorjax.base.errors import FloorjaxError
from floorjax.corpora.easycom import EasyCom, read_easycom
from floorjax.protocol.events import find_events
from floorjax.protocol.settings import Protocol
from floorjax.protocol.targets import WEARER, dense_targets
from floorjax.timeline.recording import GROUP, Recording, Utterance
from tests.corpora.strategies import mutated
from tests.layouts import save_json, write_easycom

FIRST, SECOND, AFTER_GAP = "00-00-000", "01-00-288", "05-00-310"


def said(first, last, who=4, target=(2,), text="soup"):
    frames = {"Start_Frame": first, "End_Frame": last}
    return {**frames, "Participant_ID": who, "Transcription": text, "Target_of_Speech": target}


def box(who=4, x=903):
    return {"Participant_ID": who, "x1": x, "y1": 400, "x2": x + 100, "y2": 560}


def file_of(root, kind, name):
    return root / "Main" / kind / "Session_1" / name


def minute(root, stem, *speech, frames=200, boxes=None):
    """`boxes` maps a 1-based frame to its participants."""
    for kind, first in (("Face", 1), ("Head", 0)):
        numbers = sorted({*(boxes or ()), frames} - {0})
        listing = [{"Frame_Number": n - 1 + first, "Participants": (boxes or {}).get(n, [])} for n in numbers]
        save_json(file_of(root, f"{kind}_Bounding_Boxes", f"{stem}.json"), listing)
    return save_json(file_of(root, "Speech_Transcriptions", f"{stem}.json"), speech)


def read(root, **options):
    return read_easycom(root, EasyCom(**options)).recordings[0]


def write_video(path, width, height, frames):
    path.parent.mkdir(parents=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=20, width=width, height=height)
        for _ in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((height, width, 3), np.uint8))))
        container.mux(stream.encode())


def test_the_real_file_names_give_the_real_lengths_and_breaks(shared_data, tmp_path):
    files = collections.defaultdict(dict)
    for row in csv.DictReader((shared_data / "easycom_files.csv").read_text().splitlines()):
        files[row["recording"]][row["stem"]] = int(row["duration_ms"])
    for name, own in files.items():
        for stem, length in own.items():
            save_json(tmp_path / "Speech_Transcriptions" / name / f"{stem}.json", [])
            last_frame = [{"Frame_Number": length // 50, "Participants": []}]
            save_json(tmp_path / "Face_Bounding_Boxes" / name / f"{stem}.json", last_frame)
    recordings = read_easycom(tmp_path).recordings
    assert [each.duration_ms for each in recordings] == [sum(own.values()) for own in files.values()]
    assert sum(len(each.spans) for each in recordings) == 24 and recordings[2].rows == 8400
    assert recordings[0].spans == ((0, 780_000), (780_000, 1_388_400))  # minutes 13 to 18 are redacted


@pytest.mark.parametrize(
    ("options", "times"),
    [({}, (2000, 4000)), ({"inclusive_end": False}, (2000, 3950)), ({"first_frame": 0}, (2050, 4050))],
)
def test_frame_conventions(tmp_path, options, times):
    minute(tmp_path, FIRST, said(41, 80))
    assert read(tmp_path, **options).utterances == (Utterance("4", *times, "soup", ("2",)),)


def test_speech_is_rejoined_across_a_file_edge_but_not_across_a_gap(tmp_path):
    minute(tmp_path, FIRST, said(1161, 1203, text="more"))
    minute(tmp_path, SECOND, said(1, 20), said(1181, 1200))
    minute(tmp_path, AFTER_GAP, said(1, 20))
    recording = read(tmp_path / "Main")
    assert recording.spans == ((0, 120_000), (120_000, 130_000))
    assert [spoken[1:4] for spoken in recording.utterances] == [
        (58_000, 61_000, "more soup"),
        (119_000, 120_000, "soup"),
        (120_000, 121_000, "soup"),
    ]
    assert [event.anchor_ms for event in find_events(recording.views[0], "pre", Protocol())] == [61_000, 121_000]
    assert recording.media[-1] == ("video", f"Video_Compressed/Session_1/{AFTER_GAP}.mp4", 120_000, 130_000)


@pytest.mark.parametrize(
    ("spellings", "target"),
    [
        ([[3], 3, "3", ["3"], ["None", 3]], ("3",)),
        ([[3, 2], ["2", 3], "2, 3"], ("2", "3")),
        ([["Group"], "Group", ["group "]], (GROUP,)),
        ([["Group", 3]], ("3", GROUP)),
        ([["None"], "None"], ()),
        ([[], None, [None], "", ["Waiter"], [-1]], None),
    ],
)
def test_scalar_and_mixed_targets(tmp_path, spellings, target):
    minute(tmp_path, FIRST, *(said(1, 9, target=spelling) for spelling in spellings))
    assert [spoken.target for spoken in read(tmp_path).utterances] == [target] * len(spellings)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_line_ends_and_order(tmp_path, encoding):
    text = "the café\u2019s soup"
    speech = [said(90, 120, who=1, text=text), said(1, 100)]
    path = minute(tmp_path, FIRST)
    path.write_bytes(json.dumps(speech, ensure_ascii=False, indent="\t").replace("\n", "\r\n").encode(encoding))
    path.with_name(f"._{path.name}").write_bytes(b"\0\5")
    assert [(spoken.speaker, spoken.text) for spoken in read(tmp_path).utterances] == [("4", "soup"), ("1", text)]


def test_boxes_lose_the_strip_and_heads_count_from_zero(tmp_path):
    minute(tmp_path, FIRST, boxes={1: box(10), 9: [box(3, x=103), box(-1)], 10: None, 11: {}})
    corpus = read_easycom(tmp_path)
    recording = corpus.recordings[0]
    assert recording.participants == ("2", "3", "10") and recording.image_size == (1920, 1080)
    assert recording.faces["corners"][:, 0].tolist() == [700, -100]
    assert recording.faces[["person", "start", "end"]].tolist() == [(2, 0, 50), (1, 400, 450)]
    np.testing.assert_array_equal(recording.heads, recording.faces)
    assert any("negative ID, dropped: 2" in line for line in corpus.notes)


def test_media_gives_the_strip_and_the_last_length(tmp_path):
    minute(tmp_path, FIRST, boxes={1: [box()]})
    write_video(file_of(tmp_path, "Video_Compressed", f"{FIRST}.mp4"), 220, 108, frames=30)
    assert read(tmp_path).faces["corners"][0, 0] == 903 - 280 and read(tmp_path).duration_ms == 1500
    sound = file_of(tmp_path, "Glasses_Microphone_Array_Audio", f"{FIRST}.wav")
    sound.parent.mkdir(parents=True)
    with wave.open(str(sound), "wb") as file:
        file.setparams((6, 4, 48_000, 0, "NONE", ""))
        file.writeframes(bytes(6 * 4 * 48 * 1450))
    assert read(tmp_path).duration_ms == 1450
    sound.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert read(tmp_path).duration_ms == 1500
    sound.write_bytes(b"")
    with pytest.raises(FloorjaxError, match=r"000\.wav: not a whole audio"):
        read(tmp_path)


def test_a_silent_wearer_and_no_visible_face(tmp_path):
    minute(tmp_path, FIRST, said(21, 60))
    view = read(tmp_path).views[0]
    assert not dense_targets(view, Protocol())[:, WEARER].any() and not view.recording.in_view["4"].any()
    assert [event.outcome for event in find_events(view, "pre", Protocol())] == ["timeout"]


def test_with_no_boxes_the_length_comes_from_speech(tmp_path):
    minute(tmp_path, FIRST, said(21, 60))
    for kind in ("Face", "Head"):
        shutil.rmtree(tmp_path / "Main" / f"{kind}_Bounding_Boxes")
    corpus = read_easycom(tmp_path)
    assert corpus.recordings[0].duration_ms == 3000 and "everyone counts as in view" in corpus.caveats[0]


@pytest.mark.parametrize("kind", ["Speech_Transcriptions", "Face_Bounding_Boxes"])
def test_a_lost_file_does_not_pass_for_a_redaction(tmp_path, kind):
    for stem in (FIRST, SECOND, AFTER_GAP):
        minute(tmp_path, stem)
    file_of(tmp_path, kind, f"{SECOND}.json").unlink()
    with pytest.raises(FloorjaxError, match=f"{kind}.*{SECOND}.json: no such file"):
        read(tmp_path)


def test_a_plain_clone_is_told_to_fetch_its_files(tmp_path):
    minute(tmp_path, FIRST).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    with pytest.raises(FloorjaxError, match=r"000\.json: is a Git LFS pointer.*git lfs pull"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("stem", "speech", "message"),
    [
        (FIRST, [said(80, 41)], "item 0 ends at frame 41"),
        (FIRST, [said(1500, 1600)], "this minute lasts 60000 ms"),
        (FIRST, [said("soon", 80)], "0.Start_Frame"),
        (FIRST, [said(1, 80, target=[[2]])], "0.Target_of_Speech"),
        ("01-00-289", [], "same minute"),
        (f"{FIRST} copy", [], "not named mm-ss-SSS"),
    ],
)
def test_refusals(tmp_path, stem, speech, message):
    minute(tmp_path, SECOND)
    minute(tmp_path, stem, *speech)
    with pytest.raises(FloorjaxError, match=f"{stem}.json: .*{message}"):
        read(tmp_path)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from("1247"), st.integers(0, 2499), st.integers(1, 1500)), max_size=8),
    st.sampled_from([[], [60_000], [120_000]]),
)
def test_written_speech_comes_back(tmp_path_factory, turns, breaks):
    utterances = tuple(Utterance(who, 50 * first, 50 * min(first + frames, 2500)) for who, first, frames in turns)
    spans = tuple(zip([0, *breaks], [*breaks, 125_000], strict=True))
    original = Recording("Session_1", 125_000, tuple("1247"), ("2",), utterances, spans)
    recording = read(write_easycom(tmp_path_factory.mktemp("easycom"), original))
    assert recording.spans == spans
    for person, speech in original.speech.items():
        assert recording.speech.get(person, np.zeros(0)).tolist() == speech.tolist()


@given(mutated([said(1, 20), said(30, 90, who=2)]), mutated([{"Frame_Number": 99, "Participants": [box()]}]))
def test_any_damage_is_read_or_refused(tmp_path_factory, speech, faces):
    root = tmp_path_factory.mktemp("easycom")
    for kind, document in (("Speech_Transcriptions", speech), ("Face_Bounding_Boxes", faces)):
        minute(root, FIRST)
        save_json(file_of(root, kind, f"{FIRST}.json"), document)
        try:
            assert read(root).duration_ms <= 60_000
        except FloorjaxError as error:
            assert kind in str(error)
