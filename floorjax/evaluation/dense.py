"""Dense metrics: AP for each class and horizon, over the valid pairs of all views pooled."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from floorjax.evaluation.clusters import Draws
from floorjax.evaluation.truth import ViewTruth
from floorjax.protocol.targets import CLASSES, OTHERS, WEARER
from floorjax.stats.ranking import average_precision
from floorjax.stats.ratios import ratio
from floorjax.store.predictions import Forecast
from floorjax.timeline.clock import HORIZONS


@dataclasses.dataclass(frozen=True)
class Pairs:
    """The valid (source row, target row) pairs of one horizon: (3, n) scores and targets, and (n,) blocks of time."""

    scores: np.ndarray
    targets: np.ndarray
    blocks: np.ndarray


def horizon_pairs(views: Sequence[ViewTruth], forecasts: Mapping[str, Forecast], horizon: int) -> Pairs:
    """Pools the valid pairs of all views at one horizon, which counts from 0."""
    scores, targets, blocks = [], [], []
    for view in views:
        forecast = forecasts[view.name]
        assert forecast.dense is not None
        rows = np.flatnonzero(view.valid[:, horizon] & forecast.valid[:, horizon])
        scores.append(np.take(forecast.dense[:, horizon], rows, axis=0).T)
        targets.append(np.take(view.targets, rows + horizon + 1, axis=0).T)
        blocks.append(view.blocks[rows])
    return Pairs(*(np.ascontiguousarray(np.concatenate(parts, axis=-1)) for parts in (scores, targets, blocks)))


def dense_metrics(views: Sequence[ViewTruth], forecasts: Mapping[str, Forecast]) -> dict[str, Any]:
    """AP and prevalence by class and horizon, and their means.

    A mean is undefined (NaN) if any of its parts is, and everything is for a model with no dense head.
    """
    precision, prevalence = np.full((2, HORIZONS, len(CLASSES) + 1), np.nan)
    counts = [0] * HORIZONS
    for horizon in range(HORIZONS if has_dense(views, forecasts) else 0):
        pairs = horizon_pairs(views, forecasts, horizon)
        # Three columns hold no joint probability, so overlap is ranked by the product.
        scores = [*pairs.scores, pairs.scores[WEARER].astype(np.float64) * pairs.scores[OTHERS]]
        targets = [*pairs.targets, pairs.targets[WEARER] & pairs.targets[OTHERS]]
        precision[horizon] = [average_precision(*column) for column in zip(scores, targets, strict=True)]
        counts[horizon] = len(pairs.blocks)
        prevalence[horizon] = [ratio(np.count_nonzero(column), len(column)) for column in targets]
    by_horizon, names = precision[:, : len(CLASSES)].mean(axis=1), (*CLASSES, "overlap")
    return {
        "mean_map": by_horizon.mean(),
        "map_by_horizon": by_horizon.tolist(),
        "mean_ap": dict(zip(names, precision.mean(axis=0), strict=True)),
        "ap_by_horizon": dict(zip(names, precision.T.tolist(), strict=True)),
        "prevalence_by_horizon": dict(zip(names, prevalence.T.tolist(), strict=True)),
        "pairs_by_horizon": counts,
    }


def resampled_mean_map(views: Sequence[ViewTruth], forecasts: Mapping[str, Forecast], draws: Draws) -> np.ndarray:
    """(draws,): the mean mAP in each bootstrap draw."""
    total = np.zeros(len(draws.counts))
    for horizon in range(HORIZONS):
        pairs = horizon_pairs(views, forecasts, horizon)
        for scores, targets in zip(pairs.scores, pairs.targets, strict=True):
            total += draws.sample(scores, pairs.blocks).average_precision(targets)
    return total / (HORIZONS * len(CLASSES))


def has_dense(views: Sequence[ViewTruth], forecasts: Mapping[str, Forecast]) -> bool:
    """Whether every view's forecast has dense predictions."""
    return all(forecasts[view.name].dense is not None for view in views)
