"""Decisions as CSV rows."""

from collections.abc import Iterator

from floorjax.protocol.events import FAMILIES
from floorjax.protocol.targets import CLASSES
from floorjax.streaming.decision import Decision
from floorjax.timeline.clock import HORIZONS, ROW_MS

FORECAST_COLUMNS = (
    *("time_ms", "valid", *FAMILIES, *(f"{family}_fires" for family in FAMILIES), "wearer_speech", "others_speech"),
    *(f"{name}_{horizon * ROW_MS}ms" for name in CLASSES for horizon in range(1, HORIZONS + 1)),
    "wearer_source",
    "labels",
)
PEOPLE_COLUMNS = ("time_ms", "track", "x1", "y1", "x2", "y2", "speaking", "facing", "yaw", "pitch")
_DECIMALS = 6


def forecast_row(decision: Decision, wearer_source: str, labels: str) -> list[object]:
    """The cells of FORECAST_COLUMNS. What is unknown is None."""
    scores = [decision.scores[family][-1] if decision.valid else None for family in FAMILIES]
    speech = [None] * 2 if decision.speech is None else decision.speech.tolist()
    dense = [None] * HORIZONS * len(CLASSES) if decision.dense is None else decision.dense.T.ravel().tolist()
    fires = [decision.fires[family] for family in FAMILIES]
    return [
        decision.time_ms,
        decision.valid,
        *map(_rounded, scores),
        *fires,
        *map(_rounded, speech + dense),
        wearer_source,
        labels,
    ]


def people_rows(decision: Decision) -> Iterator[list[object]]:
    """The cells of PEOPLE_COLUMNS, for each person in view."""
    for track, (box, *cues) in (decision.people or {}).items():
        yield [decision.time_ms, track, *(round(corner, 1) for corner in box), *map(_rounded, cues)]


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), _DECIMALS)
