"""Operating points: thresholds on the 2 s score, and what fires at them. Each figure comes once a bootstrap draw."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np

from floorjax.base.settings import Settings
from floorjax.evaluation.clusters import Draws
from floorjax.evaluation.event_scores import EventScores
from floorjax.evaluation.truth import Truth
from floorjax.protocol.settings import Protocol
from floorjax.stats.ratios import ratio
from floorjax.store.predictions import Forecast
from floorjax.timeline.clock import ROW_MS
from floorjax.timeline.intervals import runs_of

RECALLS = {"recall_70": Fraction(7, 10), "recall_80": Fraction(4, 5), "recall_90": Fraction(9, 10)}
HEADLINE = "recall_80"
THIRD_PARTY = "third_party_false_entry"
MEAN_LATENCY = "mean_latency_ms"


class Threshold(Settings):
    """A threshold on the 2 s score, with the name and size of the population that it was fitted on."""

    value: float | None  # None where the population is empty
    population: str
    count: int


Thresholds = dict[str, dict[str, Threshold]]  # by family, then by key of RECALLS


def is_calibrated(thresholds: Thresholds | None) -> bool:
    """Whether any threshold was fitted. Calibration recordings with no response or yield give none."""
    return any(each.value is not None for family in (thresholds or {}).values() for each in family.values())


def recall_population(scored: EventScores) -> tuple[str, EventScores]:
    """The name of the positives over which recall is taken, and those positives."""
    observed = scored.observed()
    if scored.family == "response" and scored.has_addressees:
        return "addressed responses", observed.where(observed.positive() & (observed.events["addressee"] == "wearer"))
    return f"all {scored.family}s", observed.where(observed.positive())


def error_populations(scored: EventScores) -> dict[str, EventScores]:
    """The negatives among which each error rate is the share that fires."""
    observed = scored.observed()
    negatives = observed.where(~observed.positive())
    if scored.family == "yield":
        return {"false_stop": negatives}
    return {
        THIRD_PARTY: negatives.where(negatives.events["addressee"] == "third_party"),
        "false_entry": negatives,
        "short_resume_trigger": negatives.where(negatives.events["short_resume"]),
    }


def matched_thresholds(scored: EventScores, recall: Fraction, draws: Draws | None = None) -> np.ndarray:
    """(draws,): the highest threshold at which `recall` of the positives fire, or NaN if there are none."""
    return recall_population(scored)[1].sample(draws).threshold_for(recall)


def fit_thresholds(scored: EventScores) -> dict[str, Threshold]:
    """The matched threshold for each recall in RECALLS, fitted on these events."""
    name, positives = recall_population(scored)
    values = {key: float(matched_thresholds(scored, recall)[0]) for key, recall in RECALLS.items()}
    return {
        key: Threshold(value=None if np.isnan(value) else value, population=name, count=len(positives.events))
        for key, value in values.items()
    }


def operating_point(scored: EventScores, threshold: np.ndarray, protocol: Protocol) -> dict[str, np.ndarray]:
    """Recall and error rates at a (1,) threshold. Responses add misses and mean latency in ms."""
    populations = {"recall": recall_population(scored)[1], **error_populations(scored)}
    point = {name: members.sample().share_firing(threshold) for name, members in populations.items()}
    return point | (latency_point(scored, threshold, protocol) if scored.family == "response" else {})


def latency_point(
    scored: EventScores, thresholds: np.ndarray, protocol: Protocol, draws: Draws | None = None
) -> dict[str, np.ndarray]:
    """The share of responses that are missed, and the mean latency in ms, at each draw's threshold."""
    positives = recall_population(scored)[1]
    distinct, which = np.unique(thresholds, return_inverse=True)
    latencies, sample = response_latencies(positives, distinct), positives.sample(draws)
    missed, size = np.isnan(latencies), np.where(np.isnan(thresholds), 0, sample.size)
    counted = np.where(missed, protocol.missed_latency_ms, latencies)
    return {"missed": ratio(sample.total(missed, which), size), MEAN_LATENCY: ratio(sample.total(counted, which), size)}


def response_latencies(responses: EventScores, thresholds: np.ndarray) -> np.ndarray:
    """(thresholds, responses): ms from the anchor to the first cutoff that fires, or NaN for a miss."""
    fires = responses.later >= thresholds[:, None, None]
    cutoffs = (responses.events["source_row"] + 1 + fires.argmax(axis=-1)) * ROW_MS
    return np.where(fires.any(axis=-1), cutoffs - responses.events["anchor_ms"], np.nan)


def yield_recall_at_rate_of(scored: EventScores, reference: EventScores, draws: Draws | None = None) -> np.ndarray:
    """The best yield recall with no more false stops than `reference` has at the headline recall."""
    thresholds = matched_thresholds(reference, RECALLS[HEADLINE], draws)
    allowed = error_populations(reference)["false_stop"].sample(draws).firing(thresholds)
    negatives = error_populations(scored)["false_stop"].sample(draws)
    one_too_many = negatives.kth_highest(np.where(negatives.size > 0, np.nan_to_num(allowed + 1), 0))
    return recall_population(scored)[1].sample(draws).share_firing(np.nextafter(one_too_many, np.inf))


def triggers_per_minute(truth: Truth, forecasts: Mapping[str, Forecast], threshold: float) -> float:
    """Runs of firing rows per minute of the time in which the others talk to each other."""
    runs = rows = 0
    for view in truth.views:
        forecast = forecasts[view.name]
        counted = np.flatnonzero(view.third_party_talk & view.valid[:, 0] & forecast.valid[:, 0])
        firing = np.zeros(len(view.valid), bool)
        firing[counted] = forecast.event_scores("response", counted)[:, -1] >= threshold
        runs, rows = runs + len(runs_of(firing)), rows + len(counted)
    return np.nan if np.isnan(threshold) else ratio(runs, rows * ROW_MS / 60_000)


def error_curve(scored: EventScores, rate: str, recalls: Sequence[Fraction]) -> np.ndarray:
    """(recalls,): the error rate named `rate` at the threshold matched to each recall."""
    positives, negatives = recall_population(scored)[1].sample(), error_populations(scored)[rate].sample()
    return np.concatenate([negatives.share_firing(positives.threshold_for(recall)) for recall in recalls])
