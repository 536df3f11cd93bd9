"""Where a model's errors fall."""

from collections.abc import Callable

import numpy as np

from floorjax.evaluation import operating
from floorjax.evaluation.event_scores import EventScores
from floorjax.evaluation.operating import HEADLINE, RECALLS, THIRD_PARTY

Subset = Callable[[np.ndarray], np.ndarray]  # from EVENT records to a mask

VISIBILITY: dict[str, Subset] = {
    "anyone in view": lambda events: events["people_in_view"] > 0,
    "speaker in view": lambda events: events["speaker_in_view"],
    "speaker offscreen": lambda events: ~events["speaker_in_view"],
}
STRATA: dict[str, Subset] = {
    "nobody in view": lambda events: events["people_in_view"] == 0,
    "1 in view": lambda events: events["people_in_view"] == 1,
    "2 in view": lambda events: events["people_in_view"] == 2,
    "3 or more in view": lambda events: events["people_in_view"] >= 3,
    "speaker in view": VISIBILITY["speaker in view"],
    "speaker offscreen": VISIBILITY["speaker offscreen"],
    "addressee in view": lambda events: events["addressee_in_view"],
    "addressee not in view": lambda events: ~events["addressee_in_view"],
    "overlap": lambda events: events["overlap"],
    "no overlap": lambda events: ~events["overlap"],
    "backchannel proxy": lambda events: events["brief"],
    "interruption proxy": lambda events: events["interrupting"] & ~events["brief"],
    "neither proxy": lambda events: ~events["interrupting"] & ~events["brief"],
}


def errors_in(scored: EventScores, subset: Subset) -> dict[str, tuple[int, float]]:
    """The count and error rate of each kind of event in the subset, at the threshold matched on all events."""
    threshold = operating.matched_thresholds(scored, RECALLS[HEADLINE])
    inside = scored.where(subset(scored.events))
    negatives, positives = operating.error_populations(inside)[THIRD_PARTY], operating.recall_population(inside)[1]
    return {
        "false_entries": (len(negatives.events), negatives.sample().share_firing(threshold)[0]),
        "misses": (len(positives.events), 1 - positives.sample().share_firing(threshold)[0]),
    }
