"""Each event's scores, read from its source row alone, and their average precision."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from floorjax.evaluation.clusters import Draws
from floorjax.evaluation.truth import Truth
from floorjax.stats.ranking import Sample, average_precision
from floorjax.stats.ratios import ratio
from floorjax.store.predictions import Forecast
from floorjax.timeline.clock import HORIZONS, ROW_MS


@dataclasses.dataclass(frozen=True, eq=False)
class EventScores:
    """One family's events and their scores, less those whose source row has no valid forecast."""

    family: str
    events: np.ndarray  # EVENT records
    scores: np.ndarray  # (events, HORIZONS)
    later: np.ndarray  # (events, HORIZONS): the 2 s score from the source row to the wearer's change, else -inf
    dropped: int
    has_addressees: bool

    def where(self, chosen: np.ndarray | slice) -> "EventScores":
        """The subset of the events that a mask, indices or a slice selects."""
        indices = np.arange(len(self.events))[chosen]  # `take` copies records several times faster than a mask does
        parts = {name: getattr(self, name).take(indices, axis=0) for name in ("events", "scores", "later")}
        return dataclasses.replace(self, **parts)

    def observed(self, horizon: int = HORIZONS) -> "EventScores":
        """The events whose window reaches the horizon. The others are left out whatever their outcome."""
        return self.where(self.events["window"] >= horizon)

    def positive(self, horizon: int = HORIZONS) -> np.ndarray:
        """(events,): whether the outcome is the wearer's change, by bin `horizon`."""
        return self.events["changed"] & (self.events["bin"] <= horizon)

    def sample(self, draws: Draws | None = None) -> Sample:
        """The 2 s scores as a Sample over these bootstrap draws or, with none, as the plain sample."""
        if draws is None:
            return Sample(self.scores[:, -1], np.zeros(len(self.events), int), np.ones((1, 1), int))
        return draws.sample(self.scores[:, -1], self.events["block"])


def event_scores(truth: Truth, forecasts: Mapping[str, Forecast], family: str) -> EventScores:
    """Reads the score of each of a family's events from its source row, and drops those with no valid forecast."""
    events = truth.events[family]
    scores, later = np.zeros((2, len(events), HORIZONS))
    kept = np.zeros(len(events), bool)
    edges = np.searchsorted(events["view"], np.arange(len(truth.views) + 1))
    for view, first, stop in zip(truth.views, edges, edges[1:], strict=False):
        forecast, own = forecasts[view.name], events[first:stop]
        rows = own["source_row"][:, None] + np.arange(HORIZONS)
        before_change = (rows + 1) * ROW_MS <= own["change_ms"][:, None]
        rows = np.minimum(rows, len(view.valid) - 1)
        valid = view.valid[rows, 0] & forecast.valid[rows, 0]
        onwards = forecast.event_scores(family, rows)
        kept[first:stop], scores[first:stop] = valid[:, 0], onwards[:, 0]
        later[first:stop] = np.where(valid & before_change, onwards[..., -1], -np.inf)
    scored = EventScores(
        family=family,
        events=events,
        scores=scores,
        later=later,
        dropped=int((~kept).sum()),
        has_addressees=truth.has_addressees,
    )
    return scored.where(kept)


def ranking_metrics(scored: EventScores) -> dict[str, Any]:
    """Event AP, prevalence and counts at each horizon, with the mean AP and the 2 s AP."""
    precision, counts, positives = [], [], []
    for horizon in range(1, HORIZONS + 1):
        observed = scored.observed(horizon)
        precision.append(average_precision(observed.scores[:, horizon - 1], observed.positive(horizon)))
        counts.append(len(observed.events))
        positives.append(int(observed.positive(horizon).sum()))
    return {
        "mean_ap": float(np.mean(precision)),
        "ap_2s": precision[-1],
        "ap_by_horizon": precision,
        "prevalence_by_horizon": ratio(positives, counts).tolist(),
        "events": len(scored.events),
        "dropped": scored.dropped,
        "censored": int((scored.events["outcome"] == "censored").sum()),
        "events_by_horizon": counts,
        "positives_by_horizon": positives,
    }


def resampled_ap(scored: EventScores, draws: Draws | None = None) -> np.ndarray:
    """(draws,): the 2 s AP in each bootstrap draw."""
    observed = scored.observed()
    return observed.sample(draws).average_precision(observed.positive())
