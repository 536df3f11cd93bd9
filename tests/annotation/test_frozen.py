import json
import shutil
from importlib import resources

import pytest

from tests.annotation.service import usual
from tests.annotation.support import annotate, decide, dinner, exported, mined, open_session, prepared, screen_of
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


def suggested(store):
    return {row["recording"] for row in exported(store).values() if row["suggestion"]}


@pytest.mark.parametrize("served", [("served-0917", "fp_2"), ("served-1017", "fp_1")])
def test_a_frozen_protocol_notices_another_served_model(tmp_path, service, capsys, served):
    def report():
        capsys.readouterr()
        annotate("report", store, out=tmp_path / "report")
        return capsys.readouterr().out

    store = mined(tmp_path, *TALKS, split=SPLIT)
    annotate("prelabel", store, url=service.url, split="train")
    annotate("freeze", store)
    service.play = lambda call: usual(call, served=served)
    for calls in (21, 22):
        message = refusal("annotate", "prelabel", store=store, url=service.url, concurrency=1)
        assert "changed to {} ({})".format(*served) in message and "served-0917 (fp_1)" in message
        assert len(service.calls) == calls and suggested(store) == {"dinner"}
    assert "changed after the freeze" not in report()
    annotate("prelabel", store, url=service.url, accept_changed_model=True)
    assert len(service.calls) == 22 + 19 and suggested(store) == {"dinner", "held"}
    assert "changed after the freeze: some pre-labels are from {} ({})".format(*served) in report()


def test_pre_labelling_stops_before_it_rules_out_the_freeze(tmp_path, service):
    store, theirs = mined(tmp_path, *TALKS, split=SPLIT), tmp_path / "theirs.jsonl"
    row = {"kind": "wearer_entry", "time_ms": 3500, "subtype": "response"}
    theirs.write_text("\n".join(json.dumps({"recording": name, **row}) for name in SPLIT))
    ways = [("prelabel", {"rules": True}), ("prelabel", {"url": service.url}), ("import", {"file": theirs})]
    for action, flags in ways:
        assert "never be frozen once held-out recordings (held)" in refusal("annotate", action, store=store, **flags)
    annotate("prelabel", store, url=service.url, dry_run=True)
    assert not service.calls and not suggested(store)
    for action, flags in ways:
        annotate(action, store, split="train", **flags)
    annotate("freeze", store)
    for action, flags in ways:
        annotate(action, store, **flags)
    assert suggested(store) == set(SPLIT)


def test_a_store_that_cannot_be_frozen_anyway_needs_no_flag(tmp_path):
    given_up = mined(tmp_path / "a", *TALKS, split=SPLIT)
    annotate("prelabel", given_up, rules=True, never_freeze=True, sample=10)
    for store in (given_up, mined(tmp_path / "b", *TALKS, split={"dinner": "dev", "held": "test"})):
        annotate("prelabel", store, rules=True)
        assert suggested(store) == set(SPLIT)


def test_a_reviewer_is_warned_before_a_decision_can_rule_out_the_freeze(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("floorjax.annotation.review.server.serve", lambda *_: None)
    store = mined(tmp_path, *TALKS, split=SPLIT)
    for split, warned in (("train", False), ("all", True)):
        annotate("review", store, reviewer="ann", split=split)
        assert ("rules out `freeze`" in capsys.readouterr().err) == warned
    with open_session(store) as session:
        remarks = [screen_of(session, f"{name}/W/wearer_entry/3500")["remarks"] for name in SPLIT]
    assert not remarks[0] and "cannot be frozen" in remarks[1][0]


def test_a_protocol_that_has_met_held_out_recordings_cannot_be_frozen(tmp_path):
    reviewed, prelabelled = (mined(tmp_path / name, *TALKS, split=SPLIT) for name in "ab")
    decide(reviewed, {"held/W/wearer_entry/3500": "response"})
    annotate("prelabel", prelabelled, rules=True, never_freeze=True)
    for store in (reviewed, prelabelled):
        assert "held have labels" in refusal("annotate", "freeze", store=store)
    frozen = mined(tmp_path / "c", *TALKS, split=SPLIT)
    annotate("freeze", frozen)
    assert "outside the frozen protocol" in refusal("annotate", "merge", store=frozen, others=reviewed)
