import json
from unittest import mock

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from floorjax.annotation.scoring.cases import Panels, draw_cases
from floorjax.annotation.scoring.confirmed import Confirmed
from floorjax.evaluation.truth import Truth
from floorjax.protocol.events import find_events
from floorjax.scoring.prediction_sets import saved_predictions
from floorjax.store.ledger import read_ledger
from floorjax.store.predictions import Forecast, write_forecasts
from floorjax.store.prepared import PreparedDataset
from floorjax.timeline.recording import Utterance
from tests.annotation import support
from tests.annotation.support import ANSWER, CUT_OFF, NOD, OPENING, annotate, decide, dinner, exported, mined
from tests.helpers import floorjax, refusal

LABELS = {
    ANSWER: ("response", "B@3050"),
    support.MURMUR: "listener_backchannel",
    support.OBJECTION: "failed_takeover",
    CUT_OFF: ("competitive", "B@5600"),
    NOD: "wearer_backchannel",
    support.PAUSE: "speaker_continues",
    support.HANDOVER: "other_to_other",
    OPENING: "self_selection",
}


def export(store):
    exported(store)
    return store.with_suffix(".jsonl")


def events_of(store, labels, timing="pre"):
    decide(store, labels)
    data = PreparedDataset(store.parent / "data")
    (view,) = data.views(["dinner"])
    pairs = Confirmed(export(store), data, ["dinner"]).labelled_events(view, timing, data.protocol)
    return {item.id: event.excluded or (event.source_row, event.outcome, event.bin) for (item, *_), event in pairs}


def predictions(folder, data, seed=0, wearer=None):
    """Random forecasts, or with P(wearer) zero but in the given rows."""
    rng, forecasts = np.random.default_rng(seed), {}
    for entry in data.entries.values():
        for view in entry.views:
            dense = rng.random((entry.rows, 10, 3)) * (wearer is None)
            for row, value in (wearer or {}).items():
                dense[row, :, 1] = value
            forecasts[view] = Forecast(dense, np.ones((entry.rows, 10), bool), {})
    write_forecasts(folder, forecasts.items())
    return folder


def test_anchors_rows_and_bins_are_the_protocol_s(store):
    assert events_of(store, LABELS) == {
        ANSWER: (14, "response", 3),  # the protocol's own first example
        support.MURMUR: (19, "hold", 2),
        support.OBJECTION: (21, "hold", 7),
        CUT_OFF: (27, "yield", 3),
        NOD: "no_release",
        support.PAUSE: (39, "resume", 4),
        support.HANDOVER: (49, "handover", 3),
        OPENING: "no_release",
    }
    after = events_of(store, {}, "post")
    assert after[ANSWER] == (15, "response", 2)


@pytest.mark.parametrize(
    ("speech", "item", "label", "fate"),
    [
        ([("B", 1000, 3050), ("C", 2700, 5000)], "false_entry_handover/3050/B", "other_to_other", "zero_window"),
        ([("B", 1000, 3050), ("C", 3020, 5000)], "false_entry_handover/3050/B", "other_to_other", (14, "handover", 1)),
        ([("B", 3010, 3150), ("C", 3500, 5000)], "false_entry_handover/3150/B", "other_to_other", "not_observed"),
        ([("B", 1000, 3050), ("W", 5500, 6000)], "wearer_entry/5500", ("response", "B@3050"), "change_after_2s"),
        (
            [("B", 1000, 3050), ("W", 3500, 3700)],
            "wearer_entry/3500",
            ("wearer_backchannel", "B@3050"),
            (14, "no_entry", 3),
        ),
        (
            [("W", 1000, 5000), ("B", 1500, 3020), ("C", 3100, 3400)],
            "false_yield_backchannel/3100/C",
            "listener_backchannel",
            "other_active",
        ),
    ],
)
def test_the_protocol_s_exclusions_apply(tmp_path, speech, item, label, fate):
    store = mined(tmp_path, dinner(scene=[Utterance(*each) for each in speech]))
    assert list(events_of(store, {f"dinner/W/{item}": label}).values()) == [fate]


def test_what_is_counted_and_not_scored(store, tmp_path):
    labels = {
        CUT_OFF: "competitive",
        NOD: ("response", "C@5700"),
        support.OPENING_END: "cooperative",
        ANSWER: "non_event",
    }
    reasons = {CUT_OFF: "competitor_not_chosen", NOD: "speech_intervenes", support.OPENING_END: "no_competitor"}
    assert events_of(store, labels) == reasons
    sole = mined(tmp_path / "sole", dinner(scene=[each for each in support.SCENE if each.speaker != "C"]))
    assert events_of(sole, {CUT_OFF: "competitive"}) == {CUT_OFF: (27, "yield", 3)}


def test_a_source_row_counts_once(tmp_path):
    speech = [("W", 1000, 4000), ("B", 2000, 2300), ("C", 2050, 2400), ("B", 3000, 3300), ("C", 3100, 6000)]
    store = mined(tmp_path, dinner(scene=[Utterance(*each) for each in speech]))
    labels = {
        f"dinner/W/false_yield_backchannel/{each}": "listener_backchannel" for each in ("2000/B", "2050/C", "3000/B")
    }
    events = events_of(store, {**labels, "dinner/W/int_yield/4000": ("competitive", "C@3100")})
    assert list(events.values()) == [(9, "hold", 2), "row_already_used", "labels_conflict", "labels_conflict"]


def test_evaluate_scores_confirmed_events_and_sets_apart_entries_with_no_release(store, tmp_path, capsys):
    decide(store, LABELS)
    # Response: the positive (row 14) is behind the handover alone. Yield: the positive (row 27) is first.
    wearer = {14: 0.6, 49: 0.7, 39: 0.2, 34: 0.1, 79: 0.65, 19: 0.9, 21: 0.8, 27: 0.3}
    folder = predictions(tmp_path / "model", PreparedDataset(tmp_path / "data"), wearer=wearer)
    flags = {"data": tmp_path / "data", "split": "train", "predictions": folder, "out": tmp_path / "out"}
    floorjax("evaluate", events=export(store), **flags)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    response, apart = summary["response"], summary["confirmed"]["entries_without_release"]
    assert (response["events"], response["ap_2s"], summary["yield"]["events"], summary["yield"]["ap_2s"]) == (
        3,
        0.5,
        3,
        1,
    )
    point = response["matched"]["recall_80"]
    assert (point["third_party_false_entry"], point["short_resume_trigger"]) == (1, 0)
    assert (apart["events"], apart["matched"]["recall_80"]) == (1, 1)
    assert summary["confirmed"]["entries"] == {"confirmed": 2, "opportunities": 1, "onsets": 2}
    onsets = summary["confirmed"]["onsets"]  # the answer's row scores 0, the nod's 0.1 and the opening's 0.65
    assert (onsets["backchannels"], onsets["ap"]) == (
        1,
        pytest.approx(average_precision_score([1, 0, 1], [0, 0.1, 0.65])),
    )
    assert "Of 2 confirmed entries, 1 are scored as opportunities" in capsys.readouterr().out
    assert summary["confirmed"]["not_scored"] == {"excluded": 1, "unreviewed": 1}
    assert "human-confirmed" in (tmp_path / "out/report.html").read_text()
    assert "other work" in refusal("evaluate", **flags)


def test_no_confirmed_event_means_no_score_and_test_is_behind_the_gate(tmp_path):
    store = mined(tmp_path, split={"dinner": "test"})
    annotate("prelabel", store, rules=True)
    data = PreparedDataset(tmp_path / "data")
    one, two = (predictions(tmp_path / str(seed), data, seed) for seed in (1, 2))
    flags = {"data": data.folder, "split": "test", "events": export(store), "out": tmp_path / "out"}
    message = refusal("evaluate", predictions=one, exploratory=True, **flags)
    assert "no human-confirmed event" in message and "no score" in message and not flags["out"].exists()
    decide(store, LABELS)
    export(store)
    figure = {**flags, "predictions": f"{one},{two}", "out": tmp_path / "figure"}
    assert "test split" in refusal("evaluate", predictions=one, **flags)
    assert "test split" in refusal("annotate", "figure", **figure) and not read_ledger(data.folder)
    with mock.patch("floorjax.annotation.scoring.figure.write_report"):
        floorjax("annotate", "figure", exploratory=True, **figure)
    assert len(read_ledger(data.folder)) == 2


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text + text, "is there twice"),
        (lambda text: text.replace('"recording": "dinner"', '"recording": "Dinner"', 1), "not that of its ID"),
        (lambda text: text[:-20], "line 10"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "has format 2"),
        (lambda text: text.replace('"choice": "B@3050"', '"choice": "B@3000"'), "not among"),
        (lambda text: text.replace('"transcript_digest": "', '"transcript_digest": "0'), "other speech"),
        (lambda text: text.replace('"span_ms"', '"span"'), "line 1"),
    ],
)
def test_a_damaged_export_is_refused(store, tmp_path, damage, cause):
    decide(store, LABELS)
    path = export(store)
    path.write_text(damage(path.read_text()))
    message = refusal(
        "evaluate", data=tmp_path / "data", split="train", predictions=tmp_path, events=path, out=tmp_path / "o"
    )
    assert cause in message and path.name in message


def test_cases_follow_the_seed_and_not_the_scores(tmp_path):
    scene = [each._replace(text=rf"$\frac{{$ {each.text}") if each.start == 1000 else each for each in support.SCENE]
    store = mined(tmp_path, dinner(scenes=12, scene=scene))
    annotate("prelabel", store, rules=True)
    data, events = PreparedDataset(tmp_path / "data"), export(store)
    folders = [predictions(tmp_path / f"model{seed}", data, seed) for seed in range(4)]

    confirmed = Confirmed(events, data, ["dinner"], suggested=True)
    truth = Truth(data, ["dinner"], events_of=confirmed.events_of)
    prediction_sets = [saved_predictions(folder, data, ["dinner"], "pre", "floorjax", None) for folder in folders]

    def drawn(runs, seed=0):
        draws = draw_cases(confirmed, truth, runs, Panels(seed=seed))
        return [draw.case.labelled.item.id for panel, draw in draws.items() if panel != "failure"]

    assert drawn(prediction_sets[:2]) == drawn(prediction_sets[2:]) != drawn(prediction_sets[:2], seed=1)
    pair, out = f"{folders[0]},{folders[1]}", tmp_path / "figure"
    floorjax(
        "annotate", "figure", data=data.folder, split="train", events=events, predictions=pair, suggested=True, out=out
    )
    assert (out / "figures/cases.pdf").is_file() and "unconfirmed suggestions" in (out / "report.html").read_text()
    assert "unconfirmed labels" in (out / "paper/cases.tex").read_text().lower()
    rows = [row.split(",") for row in (out / "tables/cases.csv").read_text().splitlines()[1:]]
    assert [row[4] for row in rows[:4]] == drawn(prediction_sets[:2])
    # The shared failure is a pause at which both runs pass their thresholds, the 10th highest of 12 responses.
    scores = [np.load(folder / "pred/dinner.npy")[:, :, 1].max(axis=1) for folder in folders[:2]]
    wrong = np.all([each[39::100] >= np.sort(each[14::100])[2] for each in scores], axis=0)
    _, _, of_subtype, pool, item, *_ = rows[4]
    assert (int(of_subtype), int(pool)) == (12, wrong.sum()) and wrong[int(item.split("/")[3]) // 20_000]


def test_the_chain_on_a_real_meeting(tmp_path, ami_dev):
    meeting = ami_dev["IS1008a"]
    store = mined(tmp_path, meeting, split={meeting.name: "dev"})
    annotate("prelabel", store, rules=True)
    rows = exported(store, sample=400)
    decide(store, {item: (row["suggestion"]["subtype"], row["suggestion"]["choice"]) for item, row in rows.items()})
    data, path = PreparedDataset(tmp_path / "data"), export(store)
    floorjax(
        "evaluate", data=data.folder, predictions=predictions(tmp_path / "model", data), events=path, out=tmp_path / "o"
    )

    confirmed, shared, pairs = Confirmed(path, data, [meeting.name]), 0, []
    for view in meeting.views:
        boundary = {(e.family, e.anchor_ms): e for e in find_events(view, "pre", data.protocol) if not e.excluded}
        scores = np.load(tmp_path / f"model/pred/{view.name}.npy")[:, :, 1].max(axis=1)
        for event in (each for each in confirmed.events_of(view, "pre", data.protocol) if not each.excluded):
            if (twin := boundary.get((event.family, event.anchor_ms))) and twin.outcome == event.outcome == "response":
                shared += 1
                assert event[:8] == twin[:8]
            if event.family == "response" and event.window == 10:
                pairs.append((event.outcome == "response", scores[event.anchor_ms // 200 - 1]))
    summary = json.loads((tmp_path / "o/summary.json").read_text())
    assert shared > 5 and summary["response"]["ap_2s"] == pytest.approx(
        average_precision_score(*zip(*pairs, strict=True))
    )
