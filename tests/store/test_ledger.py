import dataclasses
import json
import shutil

import pytest

from floorjax.base.errors import FloorjaxError
from floorjax.corpora.corpus import Corpus
from floorjax.ingest.prepare import prepare
from floorjax.protocol.settings import Protocol
from floorjax.store import ledger
from floorjax.store.ledger import Look, count_looks, declare, looks_at, record_test_access
from floorjax.store.prepared import PreparedDataset
from tests.helpers import meeting

TALK = meeting("talk", 30)


def prepared(folder, recording=TALK, corpus="rttm", **options):
    return prepare(Corpus(corpus, [recording]), folder, {recording.name: "test"}, **options)


def look(data, *looks):
    return record_test_access(data, data.names("test"), looks or [Look("mine", "digest")])


def test_looks_follow_the_recordings_into_any_folder_settings_or_name(tmp_path):
    look(prepared(tmp_path / "first"))
    shutil.rmtree(tmp_path / "first")
    other = dataclasses.replace(TALK, name="renamed", wearers=("B",))
    assert look(prepared(tmp_path / "second", other, protocol=Protocol(bridge_below_ms=300))).earlier_looks == 1
    assert look(prepared(tmp_path / "namesake", meeting("talk", 30, seed=1))).earlier_looks == 0


def test_a_published_recording_is_known_by_name_even_if_its_times_are_read_otherwise(tmp_path):
    look(prepared(tmp_path / "first", corpus="easycom"))
    later = tuple(spoken._replace(start=spoken.start + 50) for spoken in TALK.utterances)
    assert (
        look(prepared(tmp_path / "second", dataclasses.replace(TALK, utterances=later), "easycom")).earlier_looks == 1
    )


def test_colleagues_who_share_a_dataset_share_its_count_and_a_read_only_one_still_counts(tmp_path, monkeypatch):
    look(data := prepared(tmp_path / "data"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "colleague"))
    monkeypatch.setattr(ledger.os, "access", lambda path, mode: False)
    assert [look(data).earlier_looks for _ in range(2)] == [1, 2] and len(ledger.read_ledger(data.folder)) == 1


def test_a_released_ledger_counts_once_however_it_is_copied(tmp_path):
    entry = {"time": "2026-01-01T00:00:00+00:00", "looks": 9, "kind": "declared", "subject": "old", "lock": None}
    data = prepared(tmp_path / "data")
    (data.folder / "ledger.json").write_text(json.dumps({"format": 1, "entries": [entry | {"recordings": []}] * 2}))
    copy = PreparedDataset(shutil.copytree(data.folder, tmp_path / "copy"))
    assert [look(each).earlier_looks for each in (data, copy, prepared(tmp_path / "anew"))] == [18, 19, 20]


def test_a_refusal_records_nothing_and_looks_elsewhere_are_undeclared_until_declared(tmp_path):
    data = prepared(tmp_path / "data")
    with pytest.raises(FloorjaxError, match="--exploratory"):
        look(data, Look("mine", "digest"), Look("theirs"))
    assert not looks_at(data) and not look(data).declared
    declare(data, 0, "none")
    assert look(data).declared and count_looks(looks_at(data)) == 2
