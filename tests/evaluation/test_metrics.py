"""Every metric against a plain reading of the protocol, on coarse random forecasts that are full of ties."""

import itertools
import math

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from floorjax.base.errors import FloorjaxError
from floorjax.evaluation.comparison import MEAN_MAP, Comparison
from floorjax.evaluation.differences import FALSE_ENTRIES, LATENCY
from floorjax.evaluation.metrics import all_metrics, calibrate
from floorjax.evaluation.operating import yield_recall_at_rate_of
from floorjax.evaluation.rows import shared_rows
from floorjax.evaluation.truth import Truth
from floorjax.protocol.events import find_events
from floorjax.report.scores import pick
from floorjax.stats.bootstrap import Bootstrap
from floorjax.store.predictions import Forecast


@pytest.fixture(scope="module")
def truth(simulated):
    return Truth(simulated, simulated.names("train", "dev"))


def forecasts_for(truth, seed=0, missing=0.05):
    rng = np.random.default_rng(seed)
    return {
        view.name: Forecast(
            (rng.integers(40, size=(len(view.valid), 10, 3)) * rng.integers(1, 4, (len(view.valid), 1, 1)) / 128),
            np.repeat(rng.random((len(view.valid), 1)) >= missing, 10, axis=1),
            {},
        )
        for view in truth.views
    }


def plain_events(truth, forecasts, family, horizon=10):
    """(event, score, positive, forecast)."""
    found = []
    for view in truth.data.views(truth.names):
        own = forecasts[view.name]
        for event in find_events(view, "pre", truth.data.protocol):
            if (
                event.family == family
                and not event.excluded
                and event.window >= horizon
                and own.valid[event.source_row, 0]
            ):
                wearer = own.dense[event.source_row, :horizon, 1]
                score = max(wearer if family == "response" else 1 - wearer)
                found.append((event, score, event.outcome == family and event.bin <= horizon, own))
    return found


def comparison_on(truth, bootstrap, *models, **options):
    rows = shared_rows(truth.data, truth.names, "pre", zip("ab", models, strict=False), common_rows=True)
    return Comparison(truth, bootstrap, rows, **options)


def test_dense_ap_matches_scikit_learn(truth):
    forecasts = forecasts_for(truth)
    found = all_metrics(truth, forecasts)["dense"]
    expected = np.zeros((10, 3))
    for k, column in itertools.product(range(1, 11), range(3)):
        labels, scores = [], []
        for view in truth.data.views(truth.names):
            span, own = view.recording.span_start, forecasts[view.name]
            rows = np.flatnonzero((span[:-k] >= 0) & (span[:-k] == span[k:]) & own.valid[:-k, k - 1])
            labels += truth.data.targets(view)[rows + k, column].tolist()
            scores += own.dense[rows, k - 1, column].tolist()
        expected[k - 1, column] = average_precision_score(labels, scores)
    np.testing.assert_allclose(found["ap_by_horizon"]["wearer"], expected[:, 1], atol=1e-9, rtol=0)
    assert found["mean_map"] == pytest.approx(expected.mean(), abs=1e-9)


@pytest.mark.parametrize("family", ["response", "yield"])
def test_event_ap_matches_scikit_learn(truth, family):
    forecasts = forecasts_for(truth)
    found = all_metrics(truth, forecasts)[family]
    assert found["dropped"] > 0
    for horizon in (3, 10):
        _, scores, labels, _ = zip(*plain_events(truth, forecasts, family, horizon), strict=True)
        assert found["ap_by_horizon"][horizon - 1] == pytest.approx(average_precision_score(labels, scores), abs=1e-9)


def test_operating_points_and_latency(truth):
    forecasts = forecasts_for(truth)
    events = plain_events(truth, forecasts, "response")
    addressed = [(e, score, own) for e, score, positive, own in events if positive and e.addressee == "wearer"]
    threshold = sorted((score for _, score, _ in addressed), reverse=True)[math.ceil(7 * len(addressed) / 10) - 1]
    fires = [(e, score >= threshold) for e, score, positive, _ in events if not positive]
    latencies = []
    for event, _, own in addressed:
        rows = range(event.source_row, event.change_ms // 200)
        cutoffs = [200 * (row + 1) for row in rows if own.valid[row, 0] and own.dense[row, :, 1].max() >= threshold]
        latencies.append(cutoffs[0] - event.anchor_ms if cutoffs else 2000)
    expected = {
        "threshold": threshold,
        "false_entry": np.mean([fired for _, fired in fires]),
        "third_party_false_entry": np.mean([fired for e, fired in fires if e.addressee == "third_party"]),
        "short_resume_trigger": np.mean(
            [x for e, x in fires if e.outcome == "resume" and e.rival_ms - e.anchor_ms <= 1000]
        ),
        "mean_latency_ms": np.mean(latencies),
        "missed": latencies.count(2000) / len(latencies),
    }
    found = all_metrics(truth, forecasts)["response"]["matched"]["recall_70"]
    assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_frozen_thresholds_keep_their_origin_and_count_triggers(truth):
    forecasts, dev = forecasts_for(truth, missing=0), Truth(truth.data, truth.data.names("dev"))
    saved = calibrate(dev, forecasts)
    point = all_metrics(truth, forecasts, saved)["response"]["frozen"]["recall_80"]
    fitted = saved["response"]["recall_80"]
    assert (point["threshold"], point["fitted_count"], point["fitted_on"]) == (
        fitted.value,
        fitted.count,
        "addressed responses",
    )
    runs = rows = 0
    for view in truth.views:
        counted = view.third_party_talk & view.valid[:, 0]
        firing = counted & (forecasts[view.name].dense[:, :, 1].max(axis=1) >= fitted.value)
        runs, rows = runs + sum(fired for fired, _ in itertools.groupby(firing)), rows + counted.sum()
    assert point["triggers_per_minute"] == pytest.approx(runs / (rows / 300))
    assert all_metrics(truth, forecasts)["response"]["frozen"] is None


def test_a_paired_difference_is_that_of_the_seed_means_and_zero_against_itself(truth):
    comparison = comparison_on(truth, Bootstrap(draws=50), dense_intervals=True)
    for name, seed in (("a", 0), ("a", 1), ("b", 2), ("b", 3), ("a again", 0), ("a again", 1)):
        comparison.add(name, forecasts_for(truth, seed, missing=0), None, oracle=False)
    for metric in (FALSE_ENTRIES, LATENCY, MEAN_MAP, "response.ap_2s"):
        a, b = (np.mean([pick(scored.metrics, metric) for scored in comparison.models[name]]) for name in "ab")
        gap = comparison.difference("a", "b", metric)
        assert gap.value == pytest.approx(a - b, abs=1e-6) and gap.low < gap.high
        assert comparison.difference("a", "a again", metric)[:4] == (0, 0, 0, 0)
        own = comparison.by_recording("a", "b", metric)
        alone = Truth(truth.data, truth.names[1:2])
        figures = [pick(all_metrics(alone, forecasts_for(truth, seed, missing=0)), metric) for seed in range(4)]
        assert own[truth.names[1]] == pytest.approx(np.mean(figures[:2]) - np.mean(figures[2:]), abs=1e-6)


def test_yield_recall_is_taken_at_the_references_false_stop_rate(truth):
    comparison, scores = comparison_on(truth, Bootstrap(draws=0)), {}
    for seed, name in enumerate(("ours", "theirs")):
        comparison.add(name, forecasts := forecasts_for(truth, seed, missing=0), None, oracle=False)
        events = plain_events(truth, forecasts, "yield")
        scores[name] = [
            np.array([score for _, score, label, _ in events if label == wanted]) for wanted in (False, True)
        ]
    negatives, positives = scores["theirs"]
    allowed = (negatives >= np.sort(positives)[::-1][-(-4 * len(positives) // 5) - 1]).sum()
    negatives, positives = scores["ours"]
    expected = max((positives >= x).mean() for x in [*positives, 2] if (negatives >= x).sum() <= allowed)
    found = yield_recall_at_rate_of(*(comparison.events(name, "yield")[0] for name in scores))
    assert found == pytest.approx([expected])


def test_models_on_other_rows_are_compared_only_on_request(truth):
    both = [forecasts_for(truth, seed) for seed in range(2)]
    with pytest.raises(FloorjaxError, match=r"a and b are not valid on the same rows \(.* was \d+, now \d+"):
        shared_rows(truth.data, truth.names, "pre", zip("ab", both, strict=True))
    lenient = comparison_on(truth, Bootstrap(), *both)
    a, b = (
        lenient.add(name, own, None, oracle=False).metrics["response"] for name, own in zip("ab", both, strict=True)
    )
    assert a["events"] == b["events"] < all_metrics(truth, both[0])["response"]["events"]
