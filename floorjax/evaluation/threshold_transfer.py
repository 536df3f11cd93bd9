"""Carries thresholds from cross-fitting's folds to the refitted model, whose scores are on a scale of their own.

A score is expressed as its rank among those that the same model gives the positives that it was trained on. Out-of-fold
scores set the threshold as such a rank, which allows for what a model gains on its training data. The refitted model's
threshold is then its own score at that rank, so it holds even if that model has learnt more than the folds did.
"""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from floorjax.evaluation.event_scores import EventScores, event_scores
from floorjax.evaluation.operating import Thresholds, fit_thresholds, recall_population
from floorjax.evaluation.truth import Truth
from floorjax.protocol.events import FAMILIES
from floorjax.store.predictions import Forecast

# A model that overfits gives new positives lower scores than any that it was trained on. To rank those too, all events
# count together for this share of the positives.
_ALL_EVENTS = 0.05


class FoldScores(NamedTuple):
    """One fold's model's event scores, by family."""

    trained_on: Mapping[str, EventScores]
    left_out: Mapping[str, EventScores]


def fold_scores(
    truth: Truth, forecasts: Mapping[str, Forecast], trained_on: Sequence[str], left_out: Sequence[str]
) -> FoldScores:
    """Splits the scores of a fold's forecasts, which cover all of `truth`, by the fold's recordings."""
    families = {family: event_scores(truth, forecasts, family) for family in FAMILIES}

    def inside(names: Sequence[str]) -> dict[str, EventScores]:
        chosen = np.array([view.recording in names for view in truth.views])
        return {family: scored.where(chosen[scored.events["view"]]) for family, scored in families.items()}

    return FoldScores(inside(trained_on), inside(left_out))


def threshold_ranks(folds: Sequence[FoldScores]) -> Thresholds:
    """Thresholds whose values are ranks from 0 to 1, fitted on the pooled out-of-fold events."""
    return {
        family: fit_thresholds(_pooled(_as_ranks(fold.left_out[family], fold.trained_on[family]) for fold in folds))
        for family in FAMILIES
    }


def thresholds_at(ranks: Thresholds, truth: Truth, forecasts: Mapping[str, Forecast]) -> Thresholds:
    """A model's own scores at those ranks, from its forecasts of the recordings that it was trained on."""
    thresholds: Thresholds = {}
    for family, by_recall in ranks.items():
        scores, positions = _rank_curve(event_scores(truth, forecasts, family))
        thresholds[family] = {
            key: rank if rank.value is None else rank.changed({"value": np.interp(rank.value, positions, scores)})
            for key, rank in by_recall.items()
        }
    return thresholds


def _rank_curve(scored: EventScores) -> tuple[np.ndarray, np.ndarray]:
    """Increasing 2 s scores from 0 to 1, and their ranks. Ties share their middle rank."""
    positives, every = recall_population(scored)[1].scores[:, -1], np.r_[0, scored.scores[:, -1], 1]
    shares = np.r_[np.full(len(positives), 1 / max(len(positives), 1)), np.full(len(every), _ALL_EVENTS / len(every))]
    scores, which = np.unique(np.r_[positives, every], return_inverse=True)
    weights = np.bincount(which, shares)
    return scores, (np.cumsum(weights) - weights / 2) / weights.sum()


def _as_ranks(scored: EventScores, reference: EventScores) -> EventScores:
    return dataclasses.replace(scored, scores=np.interp(scored.scores, *_rank_curve(reference)))


def _pooled(parts: Iterable[EventScores]) -> EventScores:
    first, *_ = each = list(parts)
    events, scores, later = (np.concatenate([getattr(x, name) for x in each]) for name in ("events", "scores", "later"))
    return dataclasses.replace(first, events=events, scores=scores, later=later)
