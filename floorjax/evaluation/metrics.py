"""The one evaluator: every metric of one set of forecasts. An undefined figure is NaN here, and null on disk."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from floorjax.evaluation import operating
from floorjax.evaluation.dense import dense_metrics
from floorjax.evaluation.event_scores import EventScores, event_scores, ranking_metrics
from floorjax.evaluation.operating import Threshold, Thresholds
from floorjax.evaluation.truth import Truth
from floorjax.protocol.events import FAMILIES
from floorjax.store.predictions import Forecast, Forecasts
from floorjax.store.prepared import PreparedDataset

Metrics = dict[str, Any]


def load_forecasts(data: PreparedDataset, names: Sequence[str], source: Forecasts) -> dict[str, Forecast]:
    """Reads the forecast of every view of these recordings, keyed by view name."""
    return {view: source(view, data.entries[name].rows) for name in names for view in data.entries[name].views}


def calibrate(truth: Truth, forecasts: Mapping[str, Forecast]) -> Thresholds:
    """Fits each family's thresholds for every recall in RECALLS, to be frozen and applied to other recordings."""
    return {family: operating.fit_thresholds(event_scores(truth, forecasts, family)) for family in FAMILIES}


def all_metrics(
    truth: Truth, forecasts: Mapping[str, Forecast], frozen: Thresholds | None = None, by_recording: bool = False
) -> Metrics:
    """Dense, event and operating-point metrics as a nested dict. Frozen figures are None without `frozen`."""
    metrics: Metrics = {"dense": dense_metrics(truth.views, forecasts)}
    families = {family: event_scores(truth, forecasts, family) for family in FAMILIES}
    for family, scored in families.items():
        population, positives = operating.recall_population(scored)
        errors = operating.error_populations(scored)
        thresholds = {"matched": operating.fit_thresholds(scored), "frozen": frozen[family] if frozen else {}}
        metrics[family] = {
            **ranking_metrics(scored),
            "excluded": {
                reason: count for (its_family, reason), count in sorted(truth.excluded.items()) if its_family == family
            },
            "recall_population": population,
            "denominators": {name: len(each.events) for name, each in {"recall": positives, **errors}.items()},
            **{
                kind: {key: _point_metrics(truth, scored, threshold) for key, threshold in fitted.items()} or None
                for kind, fitted in thresholds.items()
            },
        }
    for point in (metrics["response"]["frozen"] or {}).values():
        point["triggers_per_minute"] = operating.triggers_per_minute(truth, forecasts, point["threshold"])
    if by_recording:
        metrics["by_recording"] = _by_recording(truth, forecasts, families)
    return metrics


def _point_metrics(truth: Truth, scored: EventScores, threshold: Threshold) -> dict[str, Any]:
    value = np.array([np.nan if threshold.value is None else threshold.value])
    point = {name: float(x[0]) for name, x in operating.operating_point(scored, value, truth.data.protocol).items()}
    if scored.family == "response":
        latencies = operating.response_latencies(operating.recall_population(scored)[1], value)
        fired = latencies[~np.isnan(latencies)]
        point |= {f"latency_p{rank}_ms": np.percentile(fired, rank) if len(fired) else np.nan for rank in (50, 95)}
    return {"threshold": float(value[0]), "fitted_on": threshold.population, "fitted_count": threshold.count, **point}


def _by_recording(truth: Truth, forecasts: Mapping[str, Forecast], families: Mapping[str, EventScores]) -> Metrics:
    """Views and events are both in the order of the recordings, so each recording has a slice of them."""
    edges = np.cumsum([0, *(len(truth.data.entries[name].views) for name in truth.names)])
    figures = {
        name: {"mean_map": dense_metrics(truth.views[first:stop], forecasts)["mean_map"] if stop > first else np.nan}
        for name, (first, stop) in zip(truth.names, itertools.pairwise(edges), strict=True)
    }
    for family, scored in families.items():
        bounds = itertools.pairwise(np.searchsorted(scored.events["view"], edges))
        for own, (first, stop) in zip(figures.values(), bounds, strict=True):
            ranked = ranking_metrics(scored.where(slice(first, stop)))
            own |= {f"{family}_ap_2s": ranked["ap_2s"], f"{family}_events": ranked["events"]}
    return figures
