import asyncio
import collections
import contextlib
import json
import random
import re
import signal
import sqlite3
import subprocess
import sys
import threading
import time

import pytest

from floorjax.annotation.prelabel.chat import Endpoint
from floorjax.annotation.prelabel.two_pass import MAX_FAILURES_IN_A_ROW
from floorjax.annotation.store import DATABASE, open_store
from floorjax.base.errors import FloorjaxError
from tests.annotation import support
from tests.annotation.service import answer, completion, error, usual
from tests.annotation.support import ANSWER, NOD, NOD_END, PAUSE, annotate, dinner, exported, mined
from tests.helpers import KILLS, refusal

ONE = {"kinds": "false_entry_pause"}  # the dinner has one such item


def prelabel(store, service, **flags):
    annotate("prelabel", store, url=service.url, backoff_s=0, **flags)


def failure(store, service, **flags):
    return refusal("annotate", "prelabel", store=store, url=service.url, backoff_s=0, **flags)


def test_two_independent_passes_at_temperature_0_are_paid_for_once(store, service):
    prelabel(store, service)
    assert service.counts == {(item, sceptical): 1 for item in support.IN_ORDER for sceptical in (False, True)}
    for call in service.calls:
        settings = {key: call.body[key] for key in ("model", "temperature", "thinking", "response_format")}
        off, form = {"type": "disabled"}, {"type": "json_object"}
        assert settings == {"model": "deepseek-flash", "temperature": 0, "thinking": off, "response_format": form}
        assert "scripted" not in json.dumps(call.body) and call.payload["transcript"]
        for rule in ("json", "Timing alone never settles", "prosody, gaze or intent", "[L] shows laughter"):
            assert rule in call.body["messages"][0]["content"]
    before = exported(store)
    annotate("mine", store, data=store.parent / "data")
    annotate("prelabel", store, rules=True)
    prelabel(store, service, max_tokens=99)
    assert len(service.calls) == 20 and exported(store) == before
    assert before[PAUSE]["suggestion"]["passes_agree"] and before[PAUSE]["status"] == "unreviewed"
    assert support.report_rows(store, "calls")[0].startswith("served-0917,fp_1,label,20,18000,1000,")


def test_calls_are_concurrent(store, service):
    everyone = threading.Barrier(5, timeout=30)
    service.play = lambda call: (everyone.wait(), usual(call))[1]
    prelabel(store, service, concurrency=5, attempts=1)
    assert not everyone.broken and len(service.calls) == 20


@pytest.mark.parametrize("sceptical", ["self_selection", "wearer_backchannel", "ambiguous"])
def test_passes_that_differ_suggest_exclude(store, service, sceptical):
    service.play = lambda call: completion(answer(sceptical if call.sceptical else "response"))
    prelabel(store, service, kinds="wearer_entry")
    suggestion = exported(store)[ANSWER]["suggestion"]
    label = suggestion["verdict"], suggestion["type"], suggestion["subtype"]
    assert label == ("exclude", "insufficient_evidence", "passes_disagree")
    assert [each["subtype"] for each in suggestion["passes"]] == ["response", sceptical]
    assert support.report_rows(store, "passes")[-1].endswith("all,0,3,0,0.0")


def test_a_backchannel_s_offset_is_excluded_until_a_person_says_otherwise(store, service):
    service.play = lambda call: completion(answer("wearer_backchannel")) if call.item == NOD else usual(call)
    prelabel(store, service)
    assert exported(store)[NOD_END]["suggestion"]["subtype"] == "backchannel_offset"
    support.decide(store, {NOD: "interruption"})
    assert exported(store)[NOD_END]["suggestion"]["subtype"] == "turn_completed"


def hangs_up(handler):
    handler.close_connection = True


def keeps_alive(handler):
    handler.send_response(200)
    handler.end_headers()
    while True:  # until the client gives up
        handler.wfile.write(b"\n")
        time.sleep(0.02)


GOOD = answer("speaker_continues")
BUSY = {
    "429": (429, "too many requests"),
    "500": (500, "server fault"),
    "503": (503, "overloaded"),
    "blank": (200, "\n\n\n"),
    "cut short": (200, '{"choices": [', {"Content-Length": 999}),
    "not a completion": (200, "<html>"),
    "hang-up": hangs_up,
    "a rate limit": error(429, code="rate_limit_exceeded", type="requests"),
    "503 in a 200": error(200, code=503),
    "any error in a 200": (200, '{"error": "try later"}'),
    "no resource": completion(GOOD, "insufficient_system_resource"),
    "aborted": completion(GOOD, "aborted"),
}
INVALID = {
    "empty": completion(""),
    "null": completion(None),
    "length": completion(GOOD, "length"),
    "filtered": completion(GOOD, "content_filter"),
    "tool call": completion(GOOD, "tool_calls"),
    "prose": completion("It is a pause."),
    "a list": completion("[]"),
    "unknown subtype": completion(GOOD.replace("speaker_continues", "dramatic_pause")),
    "another kind's label": completion(answer("response")),
    "mixed label": completion(answer("speaker_continues", verdict="event")),
    "invented choice": completion(answer("speaker_continues", "B@123")),
}


@pytest.mark.parametrize("fault", [*BUSY, *INVALID])
def test_a_passing_fault_is_retried_and_a_lasting_one_is_no_label(store, service, fault):
    reply = (BUSY | INVALID)[fault]
    service.play = lambda call: reply
    assert "1 items got no label" in failure(store, service, attempts=4, **ONE)
    assert len(service.calls) == (4 if fault in BUSY else 3) and exported(store)[PAUSE]["suggestion"] is None
    if fault in INVALID:
        assert "--retry_failed" in failure(store, service, **ONE) and len(service.calls) == 3
    service.first(reply, reply)
    prelabel(store, service, retry_failed=fault in INVALID, **ONE)
    assert exported(store)[PAUSE]["suggestion"]["subtype"] == "speaker_continues"


def test_endless_blank_lines_meet_the_deadline(store, service):
    service.play = lambda call: keeps_alive
    assert "no reply within 0.3 s" in failure(store, service, deadline_s=0.3, attempts=1, **ONE)


def test_waits_double_and_follow_retry_after(store, service, monkeypatch):
    waits = []

    async def no_wait(awaitable, timeout):
        awaitable.close()
        waits.append(timeout)

    monkeypatch.setattr(asyncio, "wait_for", no_wait)
    service.first(BUSY["500"], BUSY["503"], (429, "", {"Retry-After": 30}))
    annotate("prelabel", store, url=service.url, **ONE)
    assert 1 <= waits[0] <= 1.5 and 2 <= waits[1] <= 3 and waits[2:] == [30]


@pytest.mark.parametrize(
    "reply", [(400, "bad"), (422, "bad"), error(200, code="400"), error(200, type="invalid_request_error")]
)
def test_a_refused_request_is_not_retried_and_the_rest_go_on(store, service, reply):
    service.play = lambda call: reply if call.item == PAUSE else usual(call)
    assert "HTTP {}: {}".format(*reply) in failure(store, service)
    assert service.counts[PAUSE, False] == 1
    assert [item for item, row in exported(store).items() if not row["suggestion"]] == [PAUSE]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, "wrong key sk-test"), "HTTP 401: wrong key [key]"),
        ((402, "no balance"), "HTTP 402"),
        (completion(GOOD, reasoning_content="Let me think."), "thinking"),
        (completion(GOOD, reasoning="Let me think."), "thinking"),
        (error(429, type="insufficient_quota"), "insufficient_quota"),
        (error(200, code="insufficient_quota"), "insufficient_quota"),
        (error(200, code="invalid_api_key", message="wrong key sk-test"), "wrong key [key]"),
        (error(200, code=402), "scripted trouble"),
    ],
)
def test_a_fault_of_every_call_stops_the_run_at_once(store, service, monkeypatch, reply, cause):
    monkeypatch.setenv("FLOORJAX_API_KEY", "sk-test")
    service.play = lambda call: reply
    assert cause in failure(store, service, concurrency=1)
    assert [call.headers["Authorization"] for call in service.calls] == ["Bearer sk-test"]
    assert b"sk-test" not in (store / DATABASE).read_bytes()


def test_a_model_that_refuses_max_tokens_is_sent_the_newer_name(store, service):
    refused = error(400, message="'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
    service.play = lambda call: refused if "max_tokens" in call.body else usual(call)
    prelabel(store, service, concurrency=1, max_tokens=99)
    assert [call.body.get("max_completion_tokens") for call in service.calls] == [None, *[99] * 20]
    service.play = lambda call: refused
    assert "no label" in failure(store, service, model="other", **ONE) and len(service.calls) == 23


def test_a_run_of_failures_stops_the_spending(tmp_path, service):
    service.play = lambda call: (400, "unknown field")
    assert "in a row" in failure(mined(tmp_path, dinner(scenes=5)), service, concurrency=1)
    assert len(service.calls) == MAX_FAILURES_IN_A_ROW


def test_a_key_goes_only_where_it_belongs(store, service, monkeypatch):
    with pytest.raises(FloorjaxError, match="set DEEPSEEK_API_KEY"):
        Endpoint().key()
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-test")
    assert Endpoint().key() == "sk-test"
    with pytest.raises(FloorjaxError, match="unencrypted"):
        Endpoint(url="http://models.invalid", key_variable="DEEPSEEK_API_KEY").key()
    prelabel(store, service, **ONE)
    assert "Authorization" not in service.calls[0].headers


def test_a_dry_run_sends_nothing_and_counts_what_is_missing(store, service, capsys):
    def estimate():
        capsys.readouterr()
        prelabel(store, service, dry_run=True)
        return [
            int(n.replace(",", "")) for n in re.search(r"(\d+) calls, (\S+) prompt", capsys.readouterr().out).groups()
        ]

    calls, tokens = estimate()
    assert calls == 20 and not service.calls
    prelabel(store, service, **ONE)
    assert estimate()[0] == 18
    prelabel(store, service)
    sent = sum(len(message["content"]) for call in service.calls for message in call.body["messages"])
    assert estimate() == [0, 0] and tokens == pytest.approx(0.3 * sent, abs=10)


def test_one_store_has_one_pre_labeller_at_a_time(store, service):
    with open_store(store, exclusive=True):
        assert "another floorjax process" in failure(store, service)


def test_a_strict_schema_offers_only_the_item_s_labels_and_options(store, service):
    service.play = lambda call: completion(f'{{"answer": {answer("non_event")}}}')
    prelabel(store, service, json_schema=True, thinking_off="none", kinds="wearer_entry")
    assert exported(store)[ANSWER]["suggestion"]["subtype"] == "non_event"
    body = next(call.body for call in service.calls if call.item == ANSWER)
    held = body["response_format"]["json_schema"]
    root, forms = held["schema"], held["schema"]["properties"]["answer"]["anyOf"]
    assert held["strict"] and "anyOf" not in root and "thinking" not in body
    for form in (root, *forms):
        assert form["required"] == list(form["properties"]) and form["additionalProperties"] is False
    choices = {form["properties"]["subtype"]["enum"][0]: form["properties"]["choice"] for form in forms}
    assert choices["response"] == {"anyOf": [{"type": "null"}, {"type": "string", "enum": ["B@3050"]}]}
    assert choices["resumption"] == {"type": "null"} and "competitive" not in choices


def stored_replies(store):
    with contextlib.closing(sqlite3.connect(store / DATABASE)) as database:
        return collections.Counter(item for (item,) in database.execute("SELECT item FROM calls"))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_killed_at_random_moments_it_loses_nothing_and_repeats_no_reply(tmp_path, service, number):
    """Only SIGKILL can cost anything: the calls in flight, whose replies no client can keep."""
    rng, workers, kills = random.Random(number), 3, max(KILLS, 5) if number == signal.SIGKILL else 1
    store, whole = (mined(tmp_path / name, dinner(scenes=8)) for name in ("killed", "whole"))
    prelabel(whole, service)
    service.calls.clear()
    service.play = lambda call: (time.sleep(rng.uniform(0, 0.02)), usual(call))[1]
    command = [sys.executable, "-m", "floorjax.launch.annotate", "prelabel", f"--store={store}", f"--url={service.url}"]
    for _ in range(kills):
        stored, begun = stored_replies(store), len(service.calls)
        goal = begun + rng.randint(1, 100 // max(kills, 5))
        with subprocess.Popen([*command, f"--concurrency={workers}"], stdout=subprocess.DEVNULL) as process:
            while len(service.calls) < goal and process.poll() is None:
                time.sleep(0.001)
            time.sleep(rng.uniform(0, 0.02))
            process.send_signal(number)
        assert process.returncode == (-number if number == signal.SIGKILL else 1)
        assert stored_replies(store) >= stored
        assert not any(stored[call.item] > call.sceptical for call in service.calls[begun:])
    prelabel(store, service)
    assert exported(store) == exported(whole) and set(stored_replies(store).values()) == {2}
    assert 0 <= len(service.calls) - 160 <= (workers * kills if number == signal.SIGKILL else 0)
