"""Paired differences in event metrics, with intervals. A model has one set of event scores for each seed."""

import collections
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from floorjax.evaluation import operating
from floorjax.evaluation.clusters import Clusters, Draws
from floorjax.evaluation.event_scores import EventScores, resampled_ap
from floorjax.evaluation.operating import HEADLINE, MEAN_LATENCY, RECALLS, THIRD_PARTY
from floorjax.stats.bootstrap import Estimate, paired_estimate

# Metrics are named by their path in a summary.
FALSE_ENTRIES = f"response.matched.{HEADLINE}.{THIRD_PARTY}"
LATENCY = f"response.matched.{HEADLINE}.{MEAN_LATENCY}"
FALSE_STOPS = f"yield.matched.{HEADLINE}.false_stop"
RESPONSE_AP, YIELD_AP = "response.ap_2s", "yield.ap_2s"


class Differences:
    """Models that were scored on the same events. They share their bootstrap draws, so differences are paired."""

    def __init__(self, clusters: Clusters) -> None:
        self.clusters = clusters
        self._families: dict[str, list[Mapping[str, EventScores]]] = collections.defaultdict(list)
        self._by_draw, self._draws = functools.cache(self.resample), functools.cache(self.draws_among)

    def add_events(self, name: str, families: Mapping[str, EventScores]) -> None:
        """Adds the next seed of a model."""
        self._families[name].append(families)

    def events(self, name: str, family: str = "response") -> list[EventScores]:
        """A model's event scores for one family, one entry a seed."""
        return [families[family] for families in self._families[name]]

    def draws(self, metric: str) -> Draws:
        """The draws of the clusters that hold the metric's events."""
        return self._draws(self.events(next(iter(self._families)), metric.partition(".")[0])[0], metric)

    def draws_among(self, scored: EventScores, metric: str) -> Draws:
        """The same for some of the events."""
        name, held = metric.rpartition(".")[2], [operating.recall_population(scored)[1]]
        if name == "ap_2s":
            held = [scored.observed()]
        elif name != MEAN_LATENCY:
            held.append(operating.error_populations(scored)[name])
        return self.clusters.draws(np.concatenate([each.events["block"] for each in held]))

    def by_draw(self, name: str, metric: str, draws: Draws | None = None) -> list[np.ndarray]:
        """For each seed, (draws,): FALSE_ENTRIES, LATENCY, RESPONSE_AP or a like metric. By default in its draws."""
        draws = draws or self.draws(metric)
        return [self._by_draw(scored, metric, draws) for scored in self.events(name, metric.partition(".")[0])]

    def difference(self, name: str, reference: str, metric: str) -> Estimate:
        """Model `name` minus model `reference` in one metric, with its interval."""
        return paired(self.by_draw(name, metric), self.by_draw(reference, metric), self.draws(metric))

    def resample(self, scored: EventScores, metric: str, draws: Draws) -> np.ndarray:
        """(draws,): the metric of these events, with any threshold matched anew in each draw."""
        _, kind, *point = metric.split(".")
        if kind == "ap_2s":
            return resampled_ap(scored, draws)
        recall, name = point
        thresholds = operating.matched_thresholds(scored, RECALLS[recall], draws)
        if name == MEAN_LATENCY:
            return operating.latency_point(scored, thresholds, self.clusters.protocol, draws)[name]
        return operating.error_populations(scored)[name].sample(draws).share_firing(thresholds)


def paired(these: Sequence[np.ndarray], those: Sequence[np.ndarray], draws: Draws) -> Estimate:
    """`these` minus `those`, which each have one array a seed over these draws."""
    return paired_estimate(these, those, draws.clusters)
