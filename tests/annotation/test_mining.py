import contextlib
import json
import sqlite3
from unittest import mock

import pytest

from floorjax.annotation.store import DATABASE, open_store
from floorjax.base.hashing import hash_folder
from tests.annotation import support
from tests.annotation.support import ANSWER, HANDOVER, PAUSE, annotate, decide, dinner, exported, mined, prepared
from tests.helpers import refusal


def test_mining_leaves_the_data_alone_and_exports_transcripts_with_targets(tmp_path):
    before = hash_folder(prepared(tmp_path / "data", dinner()).folder)
    rows = exported(mined(tmp_path))
    assert hash_folder(tmp_path / "data") == before
    assert list(rows) == support.IN_ORDER
    assert (rows[ANSWER]["kind"], rows[ANSWER]["time_ms"], rows[ANSWER]["status"]) == (
        "wearer_entry",
        3500,
        "unreviewed",
    )
    first = {"speaker": "B", "start": 1000, "end": 3050, "text": "What would you like to eat?", "target": ["W"]}
    assert rows[ANSWER]["transcript"][0] == first and all(row["transcript"] for row in rows.values())


def test_decisions_survive_mining_again_with_settings_that_would_drop_them(store, capsys):
    decide(store, {ANSWER: ("response", "B@3050"), PAUSE: "speaker_continues"})
    before = exported(store)
    annotate("mine", store, data=store.parent / "data")
    assert exported(store) == before
    annotate("mine", store, data=store.parent / "data", look_back_ms=100, look_ahead_ms=100)
    after = exported(store)
    assert (after[ANSWER], after[PAUSE]) == (before[ANSWER], before[PAUSE]) and HANDOVER not in after
    assert "2 items" in capsys.readouterr().err


def test_interrupted_mining_is_not_taken_for_finished_and_resumes(tmp_path):
    talks = dinner("one"), dinner("two")
    data = prepared(tmp_path / "data", *talks).folder
    with mock.patch("floorjax.annotation.mining.mine._mine_recording", side_effect=[0, KeyboardInterrupt]):
        assert "interrupted" in refusal("annotate", "mine", data=data, store=tmp_path / "store")
    assert "has not finished" in refusal("annotate", "export", store=tmp_path / "store", out=tmp_path / "x")
    assert exported(mined(tmp_path, *talks)) == exported(mined(tmp_path / "whole", *talks))


def test_changed_speech_is_refused_and_nothing_is_lost(store):
    before = exported(store)
    other = prepared(store.parent / "other", dinner(scene=support.SCENE[1:])).folder
    assert "other speech" in refusal("annotate", "mine", data=other, store=store)
    assert exported(store) == before


def test_the_corpus_s_own_acts_reach_no_item_and_no_rule(tmp_path):
    marked = dinner(scene=[spoken._replace(act="backchannel") for spoken in support.SCENE])
    stores = mined(tmp_path / "plain"), mined(tmp_path / "marked", marked)
    for store in stores:
        annotate("prelabel", store, rules=True)
    assert exported(stores[0]) == exported(stores[1])


def test_an_export_never_replaces_other_content(store):
    out = store.parent / "events.jsonl"
    out.write_text("mine")
    assert "--overwrite" in refusal("annotate", "export", store=store, out=out) and out.read_text() == "mine"
    assert list(exported(store, kinds="false_entry_pause")) == [PAUSE]


def test_mistakes_name_their_cause(store, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    assert "not an annotation store" in refusal("annotate", "export", store=data, out=out)
    assert "other work" in refusal("annotate", "mine", data=data, store=data)
    assert "look_back_ms" in refusal("annotate", "mine", data=data, store=out, lookback_ms=1) and not out.exists()
    assert "no dev recordings" in refusal("annotate", "export", store=store, out=out, split="dev")
    assert "not a kind" in refusal("annotate", "export", store=store, out=out, kinds="entry")
    assert "unknown annotate action" in refusal("annotate", "mien")
    with contextlib.closing(sqlite3.connect(store / DATABASE)) as database:
        database.execute("PRAGMA user_version = 7")
    assert "has format 7" in refusal("annotate", "export", store=store, out=out)
    (store / DATABASE).write_text(json.dumps(["not a database"] * 100))
    assert DATABASE in refusal("annotate", "export", store=store, out=out)


@pytest.mark.parametrize("statement", ["DELETE FROM decisions", "UPDATE decisions SET reviewer = 'bob'"])
def test_the_log_is_append_only(store, statement):
    decide(store, {PAUSE: "speaker_continues"})
    with open_store(store) as opened, pytest.raises(sqlite3.IntegrityError, match="append-only"):
        opened.query(statement)


def test_an_export_is_tiers_by_its_flag_or_its_suffix(store, tmp_path):
    annotate("export", store, format="elan", out=tmp_path / "tiers")
    annotate("export", store, out=tmp_path / "one.TextGrid")
    assert all("wearer_entry@W" in (tmp_path / name).read_text() for name in ("tiers/dinner.eaf", "one.TextGrid"))


def test_a_recording_named_like_a_split_stays_in_its_own(tmp_path):
    folder = mined(tmp_path, dinner("x"), dinner("train", scenes=2), split={"x": "train", "train": "dev"})
    with open_store(folder) as store:
        assert store.recordings(["train"]) == ["x"]
