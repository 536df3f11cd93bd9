"""Picks the cases of the qualitative figure by subtype and seed. No score decides which case of a subtype is shown."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from floorjax.annotation.scoring.confirmed import Confirmed, Labelled
from floorjax.annotation.store import stable_uniform
from floorjax.annotation.vocabulary import EXCLUDE, vocabulary
from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.settings import Settings
from floorjax.evaluation.event_scores import event_scores
from floorjax.evaluation.operating import HEADLINE, fit_thresholds
from floorjax.evaluation.truth import Truth
from floorjax.protocol.events import FAMILIES, Event
from floorjax.scoring.prediction_sets import PredictionSet
from floorjax.timeline.clock import HORIZONS


class Panels(Settings):
    """The subtype that each panel of the figure shows, and the seed that picks its case."""

    entry: str = "response"
    handover: str = "other_to_other"
    takeover: str = "competitive"
    overlap: str = "failed_takeover"
    failure: str = "speaker_continues"
    seed: int = 0

    @property
    def subtypes(self) -> dict[str, str]:
        """Each panel's subtype, checked to be that of an event or a hard negative."""
        allowed = [name for name, label in vocabulary()["labels"].items() if label["verdict"] != EXCLUDE]
        declared = self.model_dump(exclude={"seed"})
        if unknown := [subtype for subtype in declared.values() if subtype not in allowed]:
            raise FloorjaxError(f"{listed(unknown)} is not a subtype of event or hard negative ({listed(allowed, 20)})")
        return declared


class Case(NamedTuple):
    """A labelled event with each run's scores for it and each run's threshold."""

    labelled: Labelled
    event: Event
    scores: np.ndarray  # (runs, HORIZONS), all from the event's source row
    thresholds: tuple[float, ...]

    @property
    def all_wrong(self) -> bool:
        """Whether every run has a threshold, and its 2 s score is on the wrong side of it."""
        positive = self.event.outcome == self.event.family
        fires = self.scores[:, -1] >= np.array(self.thresholds)
        return bool((fires != positive).all() and not np.isnan(self.thresholds).any())


class Draw(NamedTuple):
    """The case drawn for one panel, if there is any, and how many there were to draw from."""

    subtype: str
    case: Case | None
    pool: int  # how many cases it was drawn from
    of_subtype: int


def draw_cases(
    confirmed: Confirmed, truth: Truth, prediction_sets: Sequence[PredictionSet], panels: Panels
) -> dict[str, Draw]:
    """Draws one case a panel. The shared failure is among those that every run gets wrong, however narrowly."""
    cases = sorted(
        _cases(confirmed, truth, prediction_sets),
        key=lambda case: stable_uniform(panels.seed, "case", case.labelled.item.id),
    )
    draws = {}
    for panel, subtype in panels.subtypes.items():
        own = [case for case in cases if case.labelled.label.subtype == subtype]
        pool = [case for case in own if panel != "failure" or case.all_wrong]
        draws[panel] = Draw(subtype, pool[0] if pool else None, len(pool), len(own))
    return draws


def _cases(confirmed: Confirmed, truth: Truth, prediction_sets: Sequence[PredictionSet]) -> list[Case]:
    """The events with a whole window and a valid forecast from every run."""
    thresholds = {
        family: tuple(_threshold(truth, predictions, family) for predictions in prediction_sets) for family in FAMILIES
    }
    cases = []
    for view in truth.data.views(truth.names):
        forecasts = [predictions.forecasts[view.name] for predictions in prediction_sets]
        for labelled, event in confirmed.labelled_events(view, truth.timing, truth.data.protocol):
            row = event.source_row
            if row is not None and event.window == HORIZONS and all(f.valid[row, 0] for f in forecasts):
                scores = np.concatenate([each.event_scores(event.family, slice(row, row + 1)) for each in forecasts])
                cases.append(Case(labelled, event, scores, thresholds[event.family]))
    return cases


def _threshold(truth: Truth, predictions: PredictionSet, family: str) -> float:
    """The saved threshold for the headline recall or, with none, the matched one."""
    saved = predictions.thresholds and predictions.thresholds[family]
    value = (saved or fit_thresholds(event_scores(truth, predictions.forecasts, family)))[HEADLINE].value
    return np.nan if value is None else value
