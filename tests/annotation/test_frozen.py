import shutil
from importlib import resources

from tests.annotation.support import annotate, decide, dinner, exported, mined, prepared
from tests.helpers import refusal

TALKS, SPLIT = (dinner(), dinner("held")), {"dinner": "train", "held": "test"}


def test_a_frozen_protocol_fixes_settings_prompts_and_models(tmp_path, service):
    store = mined(tmp_path, *TALKS, split=SPLIT, look_back_ms=2500)
    annotate("prelabel", store, url=service.url, split="train")
    annotate("freeze", store)
    written = (store / "protocol.json").read_text()
    assert all(part in written for part in ("served-0917", "deepseek-flash", "Be sceptical", "2500"))

    edited = shutil.copytree(resources.files("floorjax.data") / "prompts/v1", tmp_path / "prompts")
    (edited / "primary.txt").write_text("Say yes.")
    asked = {"store": store, "url": service.url}
    assert "frozen (look_back_ms was 2500" in refusal(
        "annotate", "mine", store=store, data=tmp_path / "data", look_back_ms=1
    )
    assert "frozen (models.primary" in refusal("annotate", "prelabel", model="other", **asked)
    assert "frozen (prompts.digest" in refusal("annotate", "prelabel", prompts=edited, **asked)
    assert "has no rules" in refusal("annotate", "prelabel", store=store, rules=True)
    annotate("prelabel", **asked)
    annotate("freeze", store)
    (digest,) = {row["protocol"] for row in exported(store).values()}
    assert digest in written and (store / "protocol.json").read_text() == written and len(service.calls) == 40

    other = prepared(tmp_path / "other", dinner("lunch")).folder
    annotate("mine", tmp_path / "second", data=other, protocol=store / "protocol.json")
    row = exported(tmp_path / "second")["lunch/W/wearer_entry/7000"]
    assert row["protocol"] == digest and [release["id"] for release in row["facts"]["releases"]] == ["C@5700"]

    (store / "protocol.json").write_text(written.replace("deepseek-flash", "other"))
    assert "is not a protocol" in refusal("annotate", "prelabel", model="other", **asked)


def test_a_reviewer_is_warned_before_a_decision_can_rule_out_the_freeze(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("floorjax.annotation.review.server.serve", lambda *_: None)
    store = mined(tmp_path, *TALKS, split=SPLIT)
    for split, warned in (("train", False), ("all", True)):
        annotate("review", store, reviewer="ann", split=split)
        assert ("cannot be frozen" in capsys.readouterr().err) == warned


def test_a_protocol_that_has_met_held_out_recordings_cannot_be_frozen(tmp_path):
    reviewed, prelabelled = (mined(tmp_path / name, *TALKS, split=SPLIT) for name in "ab")
    decide(reviewed, {"held/W/wearer_entry/3500": "response"})
    annotate("prelabel", prelabelled, rules=True)
    for store in (reviewed, prelabelled):
        assert "held have labels" in refusal("annotate", "freeze", store=store)
    frozen = mined(tmp_path / "c", *TALKS, split=SPLIT)
    annotate("freeze", frozen)
    assert "outside the frozen protocol" in refusal("annotate", "merge", store=frozen, others=reviewed)
