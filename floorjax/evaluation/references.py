"""Forecasts that need no training, to stand beside a model's."""

from collections.abc import Mapping

import numpy as np

from floorjax.evaluation.truth import Truth, ViewTruth
from floorjax.protocol.targets import BACKGROUND, CLASSES, WEARER
from floorjax.store.predictions import Forecast
from floorjax.timeline.clock import HORIZONS, ROW_MS

SILENCE_MS = 600
PREVALENCE, SILENCE_RULE = "prevalence", "silence rule (oracle)"


def reference_forecasts(truth: Truth, like: Mapping[str, Forecast]) -> dict[str, dict[str, Forecast]]:
    """The prevalence and silence-rule baselines, by name and then by view.

    They are valid in the same rows as `like`. The first is a constant score, whose AP is the prevalence.
    """
    makers = {PREVALENCE: lambda view: np.full(view.targets.shape, 0.5, np.float32), SILENCE_RULE: _silence_rule}
    return {
        name: {
            view.name: Forecast(_repeat_over_horizons(make(view)), like[view.name].valid, {}) for view in truth.views
        }
        for name, make in makers.items()
    }


def random_forecasts(like: Mapping[str, Forecast], seed: int) -> dict[str, Forecast]:
    """Uniformly random dense scores for each view, valid in the same rows as `like`."""
    rng = np.random.default_rng(seed)
    return {
        view: Forecast(rng.random((*own.valid.shape, len(CLASSES)), np.float32), own.valid, {})
        for view, own in like.items()
    }


def _repeat_over_horizons(now: np.ndarray) -> np.ndarray:
    return np.broadcast_to(now[:, None], (len(now), HORIZONS, len(CLASSES)))


def _silence_rule(view: ViewTruth) -> np.ndarray:
    """Whoever speaks goes on, and the longer a silence has lasted, up to 600 ms, the likelier the wearer enters."""
    rows, silent = np.arange(len(view.targets)), view.targets[:, BACKGROUND]
    span_starts = np.r_[True, ~view.valid[:-1, 0]][: len(rows)]
    silent_rows = rows - np.maximum.accumulate(np.where(~silent, rows, np.where(span_starts, rows - 1, -1)))
    scores = view.targets.astype(np.float32)
    scores[:, WEARER] += 0.5 * np.minimum(silent_rows * ROW_MS / SILENCE_MS, 1)
    return scores
