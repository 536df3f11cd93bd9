"""Several models on the same events, with paired intervals. A model has one set of forecasts for each seed."""

import collections
import functools
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.settings import differences
from floorjax.evaluation import operating
from floorjax.evaluation.dense import has_dense, resampled_mean_map
from floorjax.evaluation.event_scores import EventScores, event_scores, resampled_ap
from floorjax.evaluation.metrics import Metrics, all_metrics
from floorjax.evaluation.operating import HEADLINE, RECALLS, THIRD_PARTY, Thresholds
from floorjax.evaluation.truth import Truth
from floorjax.protocol.events import FAMILIES
from floorjax.stats.bootstrap import Bootstrap, Estimate, estimate
from floorjax.store.predictions import Forecast

# Metrics are named by their path in a summary.
FALSE_ENTRIES = f"response.matched.{HEADLINE}.{THIRD_PARTY}"
LATENCY = f"response.matched.{HEADLINE}.mean_latency_ms"
RESPONSE_AP = "response.ap_2s"
MEAN_MAP = "dense.mean_map"


class Scored:
    """One seed's metrics and event scores, kept in place of its forecasts, which can be far larger."""

    def __init__(
        self, truth: Truth, forecasts: Mapping[str, Forecast], frozen: Thresholds | None, draws: np.ndarray
    ) -> None:
        self.metrics = all_metrics(truth, forecasts, frozen, by_recording=True)
        self.families = {family: event_scores(truth, forecasts, family) for family in FAMILIES}
        valid = b"".join(np.packbits(view.valid & forecasts[view.name].valid).tobytes() for view in truth.views)
        self.rows_digest = hashlib.sha256(valid).hexdigest()
        self.mean_map_by_draw = np.r_[self.metrics["dense"]["mean_map"], np.full(len(draws) - 1, np.nan)]
        self._protocol, self._draws = truth.data.protocol, draws
        self._ap, self._point = functools.cache(self._resample_ap), functools.cache(self._resample_point)

    def by_draw(self, metric: str) -> np.ndarray:
        """(draws,): FALSE_ENTRIES, LATENCY, RESPONSE_AP or a like metric in each bootstrap draw."""
        family, name, *point = metric.split(".")
        if metric == MEAN_MAP:
            return self.mean_map_by_draw
        if name == "matched":
            return self._point(family, point[0])[point[1]]
        assert name == "ap_2s"
        return self._ap(family)

    def _resample_ap(self, family: str) -> np.ndarray:
        return resampled_ap(self.families[family], self._draws)

    def _resample_point(self, family: str, recall: str) -> dict[str, np.ndarray]:
        thresholds = operating.matched_thresholds(self.families[family], RECALLS[recall], self._draws)
        return operating.operating_point(self.families[family], thresholds, self._protocol, self._draws)


class Comparison:
    """Scores several models on the same rows and bootstrap draws, so that their differences are paired.

    All models share one Truth, so scores under two timings can never be ranked against each other.
    """

    def __init__(self, truth: Truth, bootstrap: Bootstrap, dense_intervals: bool = False) -> None:
        self.truth, self.bootstrap, self.dense_intervals = truth, bootstrap, dense_intervals
        self.draws = bootstrap.cluster_draws(truth.cluster_count)
        self.models: dict[str, list[Scored]] = collections.defaultdict(list)
        self.oracles: set[str] = set()
        self._common: dict[str, np.ndarray] = {}

    def use_common_rows(self, everyones: Iterable[Mapping[str, Forecast]]) -> None:
        """Restricts later scoring to the (row, horizon) pairs that are valid in all of these sets of forecasts."""
        for forecasts in everyones:
            self._common = {view: own.valid & self._common.get(view, True) for view, own in forecasts.items()}

    def restricted(self, forecasts: Mapping[str, Forecast]) -> dict[str, Forecast]:
        """The forecasts, marked invalid outside the common rows. They are unchanged if none were set."""
        return {view: own._replace(valid=own.valid & self._common.get(view, True)) for view, own in forecasts.items()}

    def add(self, name: str, forecasts: Mapping[str, Forecast], frozen: Thresholds | None, oracle: bool) -> Scored:
        """Scores the next seed of a model and adds it. It must be valid on the same rows as the first model."""
        forecasts = self.restricted(forecasts)
        scored = Scored(self.truth, forecasts, frozen, self.draws)
        first, (reference, *_) = next(iter(self.models.items()), (name, [scored]))
        if scored.rows_digest != reference.rows_digest:
            changes = differences(_denominators(reference.metrics), _denominators(scored.metrics))
            raise FloorjaxError(
                f"{first} and {name} are not valid on the same rows ({listed(changes, 4) if changes else 'rows differ'}"
                "); pass --common_rows to compare them on the rows that are valid in all"
            )
        if self.dense_intervals and has_dense(self.truth.views, forecasts):
            scored.mean_map_by_draw[1:] = resampled_mean_map(self.truth.views, forecasts, self.draws[1:])
        self.models[name].append(scored)
        if oracle:
            self.oracles.add(name)
        return scored

    def shown(self, name: str) -> str:
        """A model's name as tables display it, marked if the model is an oracle."""
        return shown_name(name, name in self.oracles)

    def metrics(self, names: Iterable[str]) -> dict[str, list[Metrics]]:
        """Each named model's metrics, one set a seed, keyed by its display name."""
        return {self.shown(name): [scored.metrics for scored in self.models[name]] for name in names}

    def events(self, name: str, family: str = "response") -> list[EventScores]:
        """A model's event scores for one family, one entry a seed."""
        return [scored.families[family] for scored in self.models[name]]

    def difference(self, name: str, reference: str, metric: str) -> Estimate:
        """Model `name` minus model `reference` in one metric, with its paired bootstrap interval."""
        return self.paired(*([scored.by_draw(metric) for scored in self.models[model]] for model in (name, reference)))

    def paired(self, these: Sequence[np.ndarray], those: Sequence[np.ndarray]) -> Estimate:
        """`these` minus `those`, with its interval. Each has a (draws,) array a seed; seeds are averaged per draw."""
        return estimate(np.mean(these, axis=0) - np.mean(those, axis=0), self.truth.cluster_count)

    @property
    def method(self) -> str:
        """A sentence for captions that says how the intervals were computed."""
        return (
            f"Brackets are 95% intervals from a paired bootstrap of {self.truth.cluster_count} clusters "
            f"({self.bootstrap.draws} draws, seed {self.bootstrap.seed}), conditional on the trained checkpoints."
        )


def shown_name(name: str, oracle: bool) -> str:
    """The display name of a model: its name, followed by "(oracle)" if it reads annotations."""
    return f"{name} (oracle)" if oracle else name


def _denominators(metrics: Metrics) -> dict[str, Any]:
    counts = {family: {key: metrics[family][key] for key in ("events", "censored", "dropped")} for family in FAMILIES}
    return {**counts, "dense pairs": sum(metrics["dense"]["pairs_by_horizon"])}
