"""Several models' forecasts of the same recordings: their metrics, and their paired differences."""

import collections
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from floorjax.base.errors import listed
from floorjax.evaluation.clusters import Clusters, Draws
from floorjax.evaluation.dense import has_dense, resampled_mean_map
from floorjax.evaluation.differences import FALSE_ENTRIES, RESPONSE_AP, Differences
from floorjax.evaluation.event_scores import EventScores, event_scores
from floorjax.evaluation.metrics import Metrics, all_metrics
from floorjax.evaluation.operating import Thresholds
from floorjax.evaluation.rows import Masks, restricted
from floorjax.evaluation.truth import Truth
from floorjax.protocol.events import FAMILIES
from floorjax.protocol.settings import LEAST_BLOCKS
from floorjax.stats.bootstrap import Bootstrap
from floorjax.store.predictions import Forecast

MEAN_MAP = "dense.mean_map"


class Scored(NamedTuple):
    """One seed's metrics and event scores, kept in place of its forecasts, which can be far larger."""

    metrics: Metrics
    families: dict[str, EventScores]
    mean_map_by_draw: np.ndarray


class Comparison(Differences):
    """Scores models on the same rows. They share one Truth, so two timings can never be ranked against each other.

    `rows` are those that `evaluation.rows.shared_rows` found, which also checks that the models agree on them.
    """

    def __init__(self, truth: Truth, bootstrap: Bootstrap, rows: Masks, dense_intervals: bool = False) -> None:
        super().__init__(Clusters(truth.blocks, truth.data.protocol, bootstrap))
        self.truth, self.bootstrap, self.rows, self.dense_intervals = truth, bootstrap, rows, dense_intervals
        self.models: dict[str, list[Scored]] = collections.defaultdict(list)
        self.oracles: set[str] = set()
        held = [view.blocks[view.valid[:, 0] & rows[view.name][:, 0]] for view in truth.views]
        self._dense_draws = self.clusters.draws(np.concatenate(held))
        self._each_recording = self.clusters.each_recording(len(truth.names))

    def add(self, name: str, forecasts: Mapping[str, Forecast], frozen: Thresholds | None, oracle: bool) -> Scored:
        """Scores the next seed of a model and adds it."""
        truth, forecasts = self.truth, restricted(forecasts, self.rows)
        metrics = all_metrics(truth, forecasts, frozen, by_recording=True)
        mean_map = np.full(len(self._dense_draws.counts), np.nan)
        if self.dense_intervals and has_dense(truth.views, forecasts):
            mean_map = resampled_mean_map(truth.views, forecasts, self._dense_draws)
        mean_map[0] = metrics["dense"]["mean_map"]
        scored = Scored(metrics, {family: event_scores(truth, forecasts, family) for family in FAMILIES}, mean_map)
        self.models[name].append(scored)
        self.add_events(name, scored.families)
        if oracle:
            self.oracles.add(name)
        return scored

    def shown(self, name: str) -> str:
        """A model's name as tables display it, marked if the model is an oracle."""
        return shown_name(name, name in self.oracles)

    def metrics(self, names: Iterable[str]) -> dict[str, list[Metrics]]:
        """Each named model's metrics, one set a seed, keyed by its display name."""
        return {self.shown(name): [scored.metrics for scored in self.models[name]] for name in names}

    def draws(self, metric: str) -> Draws:
        """The draws of the clusters that hold the metric's events or rows."""
        return self._dense_draws if metric == MEAN_MAP else super().draws(metric)

    def by_draw(self, name: str, metric: str, draws: Draws | None = None) -> list[np.ndarray]:
        """As for event metrics, but MEAN_MAP has only its own draws."""
        if metric == MEAN_MAP:
            return [scored.mean_map_by_draw for scored in self.models[name]]
        return super().by_draw(name, metric, draws)

    def by_recording(self, name: str, reference: str, metric: str) -> dict[str, float]:
        """Each recording's own difference, averaged over seeds. Thresholds are matched inside the recording."""

        def own(model: str) -> np.ndarray:
            if metric != MEAN_MAP:
                return np.mean(self.by_draw(model, metric, self._each_recording), axis=0)
            by_seed = (scored.metrics["by_recording"].values() for scored in self.models[model])
            return np.mean([[figures["mean_map"] for figures in seed] for seed in by_seed], axis=0)

        return dict(zip(self.truth.names, (own(name) - own(reference)).tolist(), strict=True))

    @property
    def headline_metric(self) -> str:
        """Third-party false entries or, where nobody annotated addressees, response AP."""
        return FALSE_ENTRIES if self.truth.has_addressees else RESPONSE_AP

    @property
    def method(self) -> str:
        """A sentence for captions that says how the intervals were computed."""
        headline, others = (self._describe(self.draws(metric)) for metric in (self.headline_metric, RESPONSE_AP))
        drawn = headline if headline == others else f"{headline} for third-party false entries, and {others} for AP"
        return (
            f"Intervals are 95% t intervals, from the spread of the seeds and a paired bootstrap of {drawn} "
            f"({self.bootstrap.draws} draws, seed {self.bootstrap.seed})."
        )

    def remarks(self, names: Iterable[str]) -> list[str]:
        """The caveats of the intervals between these models."""
        draws, remarks = self.draws(self.headline_metric), []
        if draws.too_few:
            return [f"No intervals: the events lie in {self._describe(draws)}, and {LEAST_BLOCKS} are needed."]
        if draws.of_blocks:
            remarks.append(
                f"About these recordings only: fewer than {self.clusters.protocol.least_recordings} hold the events, "
                f"so the intervals resample {self._describe(draws)} and say nothing of other recordings."
            )
        if single := [name for name in names if len(self.models[name]) == 1]:
            remarks.append(f"One seed: the intervals leave out how {listed(single)} would vary between training runs.")
        return remarks

    def _describe(self, draws: Draws) -> str:
        unit = f"blocks of {self.clusters.protocol.block_ms / 1000:g} s" if draws.of_blocks else "recordings"
        return f"{draws.clusters} {unit}"


def shown_name(name: str, oracle: bool) -> str:
    """The display name of a model: its name, followed by "(oracle)" if it reads annotations."""
    return f"{name} (oracle)" if oracle else name
