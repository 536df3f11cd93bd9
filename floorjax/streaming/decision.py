"""What is said at each cutoff."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from floorjax.extraction.extractor import Person
from floorjax.protocol.events import FAMILIES

_DECIMALS = 7


class Decision(NamedTuple):
    """The streaming output at one cutoff: the forecast, whether it fires, and the cues that were sensed."""

    time_ms: int  # the cutoff
    valid: bool  # false if an input is missing; there is then no forecast
    dense: np.ndarray | None  # (horizons, 3): background, wearer, others; None without a dense head
    scores: Mapping[str, np.ndarray]  # by family, (horizons,): that the wearer responds, or yields, by each
    fires: Mapping[str, bool | None]  # by family: the 2 s score reaches the frozen threshold; None if there is none
    speech: np.ndarray | None = None  # with speech cues, (2,): the wearer's and the others' share of the row
    people: Mapping[str, Person] | None = None  # with face cues: those in view, by track ID

    def line(self, labels: Sequence[str] = ()) -> str:
        """The decision as one line of JSON. All lines of a stream have the same keys."""
        scores = {family: _rounded(self.scores.get(family)) for family in FAMILIES}
        document = {
            "time_ms": self.time_ms,
            "valid": self.valid,
            **{family: own and own[-1] for family, own in scores.items()},
            **{f"{family}_fires": self.fires[family] for family in FAMILIES},
            **{f"{family}_by_horizon": own for family, own in scores.items()},
            "dense": _rounded(self.dense),
            "speech": _rounded(self.speech),
            "labels": list(labels),
        }
        if self.people is not None:
            document["people"] = {
                who: {name: _rounded(np.array(value)) for name, value in person._asdict().items()}
                for who, person in self.people.items()
            }
        return json.dumps(document, separators=(",", ":"), allow_nan=False)


def _rounded(values: np.ndarray | None) -> Any:
    return None if values is None else values.astype(np.float64).round(_DECIMALS).tolist()
