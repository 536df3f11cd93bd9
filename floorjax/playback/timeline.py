"""A whole file's decisions, kept as small as the page and the video need them."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from floorjax.extraction.extractor import Person
from floorjax.protocol.events import FAMILIES
from floorjax.streaming.decision import Decision

WEARER_COLOUR, OTHERS_COLOUR = "#e69f00", "#56b4e9"
FORECAST_COLOURS = {"response": "#009e73", "yield": "#cc79a7"}
FORECAST_TITLES = {"response": "takes the floor", "yield": "gives up the floor"}


class Moment(NamedTuple):
    """One row's speech activity, 2 s scores and people in view. What is unknown is None."""

    wearer: float | None  # speech activity
    others: float | None
    scores: tuple[float, ...] | None  # by family, within 2 s
    people: Mapping[str, Person]


@dataclasses.dataclass
class Timeline:
    """The decisions so far, one Moment a row, with the title, notes and thresholds to show beside them."""

    title: str
    notes: list[str]
    thresholds: Mapping[str, float | None]  # by family
    moments: list[Moment] = dataclasses.field(default_factory=list)

    def add(self, decision: Decision) -> None:
        """Appends the next row."""
        wearer, others = (None, None) if decision.speech is None else np.round(decision.speech.tolist(), 2).tolist()
        scores = tuple(round(float(decision.scores[family][-1]), 3) for family in FAMILIES) if decision.valid else None
        self.moments.append(Moment(wearer, others, scores, decision.people or {}))
