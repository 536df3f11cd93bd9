import json

import pytest

from tests.annotation.support import ANSWER, CUT_OFF, PAUSE, annotate, dinner, exported, mined
from tests.helpers import refusal

MAP = {
    "recording": "session",
    "kind": "candidate.family",
    "time": "candidate.seconds",
    "time_unit": "s",
    "label": ["first.verdict", "first.subtype"],
    "sceptical_label": "second",
    "choice_time": "anchor",
    "values": {
        "recording": {"7": "dinner"},
        "kind": {"entry": "wearer_entry", "INT": "int_yield"},
        "label": {"keep/answer": "response", "keep/cut": "competitive"},
    },
}


def theirs(family, seconds, first, second, anchor=None, session=7):
    verdict, subtype = first.split("/")
    candidate = {"family": family, "seconds": seconds}
    row = {"session": session, "candidate": candidate, "first": {"verdict": verdict, "subtype": subtype}}
    return json.dumps({**row, "second": second, "anchor": anchor, "evidence": "café\u2028"}, ensure_ascii=False)


def imported(store, lines, encoding="utf-8", end="\n", field_map=MAP):
    source, map_file = store.parent / "theirs.jsonl", store.parent / "map.json"
    source.write_bytes(end.join(lines).encode(encoding))
    map_file.write_text(json.dumps(field_map))
    annotate("import", store, file=source, map=map_file)
    return {item: row["suggestion"] for item, row in exported(store).items() if row["suggestion"]}


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n\r\n")])
def test_rows_are_matched_through_the_map(store, encoding, end):
    lines = [
        theirs("Entry", 3.55, "keep/answer", "response", "3.0"),
        theirs("INT", "5.95", "Keep /cut", "no_takeover", session=7.0),
    ]
    got = imported(store, lines, encoding, end)
    assert {item: (each["subtype"], each["choice"]) for item, each in got.items()} == {
        ANSWER: ("response", "B@3050"),
        CUT_OFF: ("passes_disagree", None),
    }
    assert got[ANSWER]["source"].startswith("imported from theirs.jsonl")
    assert got[ANSWER]["passes"][0]["evidence"] == "café\u2028"
    assert {row["status"] for row in exported(store).values()} == {"unreviewed"}


def test_every_unmatched_row_is_listed_with_its_cause(store):
    causes = {
        theirs("entry", 3.65, "keep/answer", "response"): "the nearest is 150 ms away",
        theirs("entry", 3.5, "keep/answer", "response", session=8): "'8' is not a mined recording",
        theirs("exit", 3.5, "keep/answer", "response"): "'exit' is not a kind",
        theirs("entry", 3.5, "keep/other", "response"): "'keep/other' is not a label",
        theirs("entry", 3.5, "keep/answer", "response", 2.0): "no listed release",
        theirs("entry", "3,5", "keep/answer", "response"): "not a number",
        theirs("entry", 7.0, "keep/answer", "response"): "different labels",
        theirs("entry", 7.01, "keep/answer", "resumption"): "different labels",
        '{"session": 7, "candi': "not a JSON object",
        theirs("INT", 6.01, "keep/cut", "competitive"): "repeats line 1",
    }
    assert list(imported(store, [theirs("INT", 6, "keep/cut", "competitive"), *causes])) == [CUT_OFF]
    listing = (store / "unmatched/theirs.jsonl.csv").read_text().split("\n")[1:-1]
    for number, (cause, row) in enumerate(zip(causes.values(), listing, strict=True), start=2):
        assert row.startswith(f"{number},") and cause in row


def test_the_wearer_and_the_unit_of_time_are_never_guessed(tmp_path):
    store = mined(tmp_path, dinner(wearers=("W", "B")))
    row = {"recording": "dinner", "kind": "false_entry_pause", "time_ms": 8000, "subtype": "not_a_turn"}
    assert list(imported(store, [json.dumps({**row, "wearer": "W"})], field_map={})) == [PAUSE]
    (tmp_path / "vague.jsonl").write_text(json.dumps(row))
    message = refusal("annotate", "import", store=store, file=tmp_path / "vague.jsonl")
    assert "vague.jsonl: no row matches" in message and "has no wearer" in message
    with pytest.raises(SystemExit, match="time_unit"):
        imported(store, [json.dumps(row)], field_map={"time": "time_ms"})
