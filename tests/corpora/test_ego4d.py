import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floorjax.base.errors import FloorjaxError
from floorjax.corpora.ego4d import read_ego4d
from floorjax.timeline.recording import BOX, Utterance
from tests.corpora.strategies import mutated
from tests.helpers import conversation
from tests.layouts import ego4d_clip, save_json, write_ego4d

TALK = dataclasses.replace(
    conversation(spans=((0, 6000), (7000, 10_000)), faces=np.array([(0, 1000, 1100, (10, 20, 40, 70))], BOX)),
    utterances=(Utterance("B", 1000, 3050, "soup?"), Utterance("W", 3500, 5000, "yes")),
)


def read(folder, *clips):
    return read_ego4d(write_ego4d(folder / "av_train.json", clips))


def person(name, *times):
    segments = [{"start_time": start, "end_time": end} for start, end in times]
    return {"person_id": name, "camera_wearer": False, "voice_segments": segments, "tracking_paths": None}


def test_voice_text_tracks_and_missing_voice(tmp_path):
    corpus = read(tmp_path, TALK)
    (clip,) = corpus.recordings
    assert clip.utterances == TALK.utterances  # the wearer is listed twice, and counted once
    assert (clip.wearers, clip.spans, clip.has_addressees) == (("W",), TALK.spans, False)
    assert clip.faces[["person", "start", "end"]].tolist() == [(0, 1000, 1033), (0, 1033, 1067), (0, 1067, 1100)]
    assert clip.faces["corners"].tolist() == [[10, 20, 40, 70]] * 3
    assert "addressee metrics are refused" in corpus.caveats[0]


def test_invalid_and_wearerless_clips_are_left_out_and_counted(tmp_path):
    invalid = ego4d_clip(TALK) | {"clip_uid": "bad", "valid": False, "persons": "anything"}
    wearerless = ego4d_clip(TALK) | {"clip_uid": "nobody", "camera_wearer": None, "persons": [person("1", (1, 2))]}
    corpus = read(tmp_path, TALK, invalid, wearerless)
    assert [each.name for each in corpus.recordings] == ["talk"]
    assert "clips marked invalid, left out: 1 (bad)" in corpus.notes and "(nobody)" in corpus.notes[-1]


def test_transcripts_with_no_voice_segment_are_counted(tmp_path):
    clip = ego4d_clip(TALK)
    for who, start, end in (("-1", 8, 9), ("-1", 3.6, 5.1), ("B", 5.2, 5.8)):
        clip["transcriptions"] += [
            {"transcription": "eh", "person_id": who, "start_time_sec": start, "end_time_sec": end}
        ]
    corpus = read(tmp_path, clip)
    assert corpus.recordings[0].utterances == (*TALK.utterances, Utterance("-1", 8000, 9000, "eh"))
    assert "transcripts with no voice segment of their speaker, dropped: 2 (talk)" in corpus.notes
    assert "transcripts of speaker -1 where no voice is marked, read as speech: 1 (talk)" in corpus.notes


def test_unknown_voices_count_but_noise_and_empty_segments_do_not(tmp_path):
    clip = ego4d_clip(TALK) | {"transcriptions": None}
    clip["persons"] += [person(-1, (8, 12), (2, 2)), person(":-1", (5, 6))]
    (recording,) = read(tmp_path, clip).recordings
    assert recording.participants == ("-1", "B", "W") and recording.speech["-1"].tolist() == [[8000, 10_000]]


def test_a_transcript_goes_to_the_segment_of_its_speaker_that_it_overlaps_most(tmp_path):
    clip = ego4d_clip(TALK)
    clip["persons"].append(person("D", (0, 2), (2.5, 5)))
    clip["transcriptions"] = [
        {"transcription": text, "person_id": "D", "start_time_sec": start, "end_time_sec": end}
        for text, start, end in [("c", 4, 4.5), ("b", 1.8, 4), ("a", 0, 1), ("lost", 8, 9), ("untimed", None, None)]
    ]
    assert [spoken.text for spoken in read(tmp_path, clip).recordings[0].utterances] == ["a", "", "b c", ""]


def test_the_download_folder_gives_both_files_and_val_is_test(tmp_path):
    write_ego4d(tmp_path / "v2/annotations/av_train.json", [TALK])
    write_ego4d(tmp_path / "v2/annotations/av_val.json", [dataclasses.replace(TALK, name="held", group="other")])
    (tmp_path / "v2/clips").mkdir()
    corpus = read_ego4d(tmp_path)
    assert corpus.own_split == {"talk": "train", "held": "test"} and corpus.media_folder == tmp_path / "v2/clips"
    write_ego4d(tmp_path / "v1/annotations/av_val.json", [TALK])
    with pytest.raises(FloorjaxError, match="pass one of those folders"):
        read_ego4d(tmp_path)


def test_a_reversed_segment_is_refused(tmp_path):
    clip = ego4d_clip(TALK)
    clip["persons"].append(person("D", (3, 2)))
    with pytest.raises(FloorjaxError, match=r"av_train.json: clip talk: a segment ends at 2"):
        read(tmp_path, clip)


@given(st.lists(st.tuples(st.sampled_from("WBC"), st.integers(0, 9000), st.integers(1, 1000)), unique=True))
def test_written_speech_comes_back(tmp_path_factory, turns):
    original = conversation(*((who, start, start + length) for who, start, length in turns))
    assert read(tmp_path_factory.mktemp("ego4d"), original).recordings[0].utterances == original.utterances


@settings(max_examples=200)
@given(mutated({"videos": [{"video_uid": "v", "split": "val", "clips": [ego4d_clip(TALK)]}]}))
def test_any_damage_is_read_or_refused(tmp_path_factory, document):
    try:
        assert len(read_ego4d(save_json(tmp_path_factory.getbasetemp() / "damaged.json", document)).recordings) <= 1
    except FloorjaxError as error:
        assert "damaged.json" in str(error)
