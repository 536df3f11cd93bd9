"""A model's figures over seeds and conditions, in every bootstrap draw."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from floorjax.sentiment.clips import Clips
from floorjax.sentiment.conditions import CLEAN, MISSING_TYPES, missing_name
from floorjax.sentiment.config import StudyConfig
from floorjax.sentiment.metrics import clip_metrics
from floorjax.stats.bootstrap import Estimate, estimate
from floorjax.stats.ratios import seed_summary

CRITERION = "corrupted_macro_f1"
WORST = "worst_macro_f1"


class Scores:
    """One model's metrics by condition, each (seeds, 1 + draws): the sample itself, then the bootstrap draws.

    Scores of the same clips share their draws of source videos, so their differences are paired.
    """

    def __init__(
        self, by_seed: Sequence[np.ndarray], conditions: Sequence[str], clips: Clips, config: StudyConfig
    ) -> None:
        """`by_seed` holds (conditions, clips, OUTPUTS) arrays."""
        videos, clusters = np.unique(clips.videos, return_inverse=True)
        self.videos, draws = len(videos), config.bootstrap.cluster_draws(len(videos)).astype(float)
        # Each figure is (seeds, 1 + draws).
        self.by_condition: dict[str, dict[str, np.ndarray]] = {}
        for index, condition in enumerate(conditions):
            found = [clip_metrics(outputs[index], clips.labels, draws, clusters) for outputs in by_seed]
            self.by_condition[condition] = {metric: np.stack([one[metric] for one in found]) for metric in found[0]}

        percents, clean = config.stress.percents, self.by_condition[CLEAN]
        corrupted = [missing_name(kind, percent) for kind in MISSING_TYPES for percent in percents]
        stacked = {metric: np.stack([self.by_condition[name][metric] for name in corrupted]) for metric in clean}
        worst = stacked["macro_f1"].mean(axis=1).argmin(axis=0)  # found again in each draw
        self.worst_condition = corrupted[worst[0]]
        self.figures = {
            **{f"clean_{metric}": values for metric, values in clean.items()},
            **{f"corrupted_{metric}": values.mean(axis=0) for metric, values in stacked.items()},
            WORST: np.take_along_axis(stacked["macro_f1"], worst[None, None], axis=0)[0],
        }

    def macro_f1(self, condition: str) -> np.ndarray:
        """Macro F1 under one condition, (seeds, 1 + draws)."""
        return self.by_condition[condition]["macro_f1"]

    def interval(self, figure: np.ndarray) -> Estimate:
        """The value and 95% interval of a figure or a difference of two, over other videos and other seeds."""
        return estimate(figure.mean(axis=0), self.videos, [figure[:, 0]])

    def against(self, reference: "Scores") -> dict[str, Estimate]:
        """Each figure minus the reference model's, with its paired interval."""
        return {name: self.interval(figure - reference.figures[name]) for name, figure in self.figures.items()}

    def change_under(self, condition: str) -> Estimate:
        """Macro F1 under a condition minus that on clean input, with its paired interval."""
        return self.interval(self.macro_f1(condition) - self.macro_f1(CLEAN))

    def summary(self) -> dict[str, Any]:
        """The model's entry in summary.json: means, seed deviations and intervals, overall and by condition."""
        conditions = {
            name: _over_seeds(metrics) | {"macro_f1_change": self.change_under(name)._asdict()}
            for name, metrics in self.by_condition.items()
        }
        return _over_seeds(self.figures) | {
            "worst_condition": self.worst_condition,
            "by_seed": {name: figure[:, 0] for name, figure in self.figures.items()},
            "intervals": {name: self.interval(figure)._asdict() for name, figure in self.figures.items()},
            "conditions": conditions,
        }


def _over_seeds(figures: Mapping[str, np.ndarray]) -> dict[str, Any]:
    summaries = {name: seed_summary(figure[:, 0]) for name, figure in figures.items()}
    means = {name: mean for name, (mean, _) in summaries.items()}
    return means | {"seed_sd": {name: deviation for name, (_, deviation) in summaries.items()}}
