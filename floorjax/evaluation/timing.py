"""Splits the gap between pre- and post-boundary AP into its causes. The two are different tasks, not rivals."""

import dataclasses

import numpy as np

from floorjax.evaluation.clusters import Draws
from floorjax.evaluation.event_scores import EventScores, resampled_ap

STEPS = ("pre-boundary task", "shared anchors, pre-boundary score", "shared anchors, post-boundary score")


def timing_steps(pre: EventScores, post: EventScores, draws: Draws) -> list[np.ndarray]:
    """The 2 s AP in each draw, for each of STEPS.

    The last two have the same anchors and the same pre-boundary labels, so they differ only in whether the score was
    read before or after the boundary.
    """
    keys = [scored.events["view"].astype(np.int64) << 32 | scored.events["anchor_ms"] for scored in (pre, post)]
    _, in_pre, in_post = np.intersect1d(*keys, return_indices=True)
    shared = pre.where(in_pre)
    return [
        resampled_ap(step, draws) for step in (pre, shared, dataclasses.replace(shared, scores=post.scores[in_post]))
    ]
