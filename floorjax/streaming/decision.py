"""What is said at each cutoff."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from floorjax.protocol.events import FAMILIES

_DECIMALS = 7


class Decision(NamedTuple):
    time_ms: int  # the cutoff
    valid: bool  # false if an input is missing; there is then no forecast
    dense: np.ndarray | None  # (horizons, 3): background, wearer, others; None without a dense head
    scores: Mapping[str, np.ndarray]  # by family, (horizons,): that the wearer responds, or yields, by each
    fires: Mapping[str, bool | None]  # by family: the 2 s score reaches the frozen threshold; None if there is none

    def line(self, labels: Sequence[str] = ()) -> str:
        """One line of JSON, always with the same keys."""
        scores = {family: _rounded(self.scores.get(family)) for family in FAMILIES}
        document = {
            "time_ms": self.time_ms,
            "valid": self.valid,
            **{family: own and own[-1] for family, own in scores.items()},
            **{f"{family}_fires": self.fires[family] for family in FAMILIES},
            **{f"{family}_by_horizon": own for family, own in scores.items()},
            "dense": _rounded(self.dense),
            "labels": list(labels),
        }
        return json.dumps(document, separators=(",", ":"), allow_nan=False)


def _rounded(values: np.ndarray | None) -> Any:
    return None if values is None else values.astype(np.float64).round(_DECIMALS).tolist()
