import collections
import zipfile

import pytest

from floorjax.base.errors import FloorjaxError
from floorjax.corpora.ami import read_ami
from floorjax.timeline import intervals


@pytest.fixture
def unpacked(shared_data, tmp_path):
    with zipfile.ZipFile(shared_data / "ami_annotations.zip") as archive:
        archive.extractall(
            tmp_path, [name for name in archive.namelist() if "IS1008a" in name or "meetings.xml" in name]
        )
    return tmp_path


def test_speech_equals_the_published_rttm(ami_dev, shared_data):
    turns = collections.defaultdict(list)
    for fields in map(str.split, (shared_data / "ami_rttm" / "dev.rttm").read_text().splitlines()):
        start, length = float(fields[3]), float(fields[4])
        turns[fields[1], fields[7]].append((round(start * 1000), round((start + length) * 1000)))
    ours = {
        (name, each.identities[who]): x.tolist() for name, each in ami_dev.items() for who, x in each.speech.items()
    }
    assert ours == {key: intervals.union(pairs).tolist() for key, pairs in turns.items()}


def test_a_folder_reads_like_the_zip_and_absent_meetings_are_reported(unpacked, ami_dev):
    corpus = read_ami(unpacked)
    (meeting,) = corpus.recordings
    assert (meeting.utterances, meeting.gaze) == (ami_dev["IS1008a"].utterances, ami_dev["IS1008a"].gaze)
    assert meeting.gaze and "have no words here" in corpus.notes[0]


def test_a_missing_or_cut_speaker_is_not_read_as_silent(unpacked):
    (words,) = unpacked.rglob("IS1008a.B.words.xml")
    words.write_bytes(words.read_bytes()[:5000])
    with pytest.raises(FloorjaxError, match=words.name):
        read_ami(unpacked)
    words.unlink()
    with pytest.raises(FloorjaxError, match="is missing"):
        read_ami(unpacked)
