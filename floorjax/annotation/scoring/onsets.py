"""The onset task: just before the wearer speaks, is it an entry or only a backchannel? It needs no release."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from floorjax.annotation import items
from floorjax.annotation.scoring.confirmed import Confirmed, Labelled
from floorjax.annotation.vocabulary import EVENT
from floorjax.evaluation.truth import Truth
from floorjax.protocol.events import pre_boundary_cutoff
from floorjax.store.predictions import Forecast
from floorjax.timeline.clock import ROW_MS


class Onset(NamedTuple):
    """A confirmed entry or wearer backchannel, with the 2 s response score at the last cutoff before it."""

    labelled: Labelled
    score: float  # NaN where it is not scored

    @property
    def positive(self) -> bool:
        """Whether it is an entry."""
        return self.labelled.label.verdict == EVENT


def onsets_of(confirmed: Confirmed, truth: Truth, forecasts: Mapping[str, Forecast]) -> list[Onset]:
    """Every confirmed onset. One is not scored if its row has no forecast, or is that of an onset before it too."""
    onsets = []
    for view, known in zip(truth.data.views(truth.names), truth.views, strict=True):
        forecast, own = forecasts[view.name], confirmed.by_view.get((view.recording.name, view.wearer), [])
        used = set()
        for labelled in sorted((x for x in own if x.item.kind == items.ENTRY), key=lambda x: x.item.time_ms):
            row = pre_boundary_cutoff(labelled.item.time_ms) // ROW_MS - 1
            usable = (
                labelled.span[0] <= row * ROW_MS and known.valid[row, 0] and forecast.valid[row, 0] and row not in used
            )
            score = forecast.event_scores("response", np.array([row]))[0, -1] if usable else np.nan
            onsets.append(Onset(labelled, float(score)))
            used.add(row)
    return onsets
