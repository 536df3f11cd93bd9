"""Results as long tables, for pandas: results.csv has a row for each figure, and events.csv for each scored event."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from floorjax.base.writing import csv_file
from floorjax.evaluation.comparison import Comparison
from floorjax.evaluation.event_scores import EventScores
from floorjax.evaluation.metrics import Metrics
from floorjax.evaluation.truth import Truth
from floorjax.report.summary import jsonable, leaves
from floorjax.timeline.clock import HORIZONS, ROW_MS

POOLED = "all"
Columns = dict[str, list[Any]]
_RESULT_COLUMNS = ("model", "seed", "recording", "metric", "value", "status")
_EVENT_FIELDS = ("anchor_ms", "source_row", "outcome", "bin", "window", "addressee", "short_resume", "people_in_view")


class LongTables(NamedTuple):
    """The rows of one seed of one model, as columns by name."""

    results: Columns
    events: Columns


def long_tables(
    truth: Truth, model: str, seed: int | None, metrics: Metrics, families: Mapping[str, EventScores], status: str
) -> LongTables:
    """Metrics are named by their path in summary.json. The recording `all` is the pool of them all."""
    figures = {POOLED: {key: value for key, value in metrics.items() if key != "by_recording"}}
    for recording, own in metrics["by_recording"].items():
        figures[recording] = {"dense.mean_map" if x == "mean_map" else x.replace("_", ".", 1): own[x] for x in own}
    rows = [
        (model, seed, recording, metric, value, status)
        for recording, own in figures.items()
        for metric, value in leaves(jsonable(own))
        if not isinstance(value, str)
    ]
    results = dict(zip(_RESULT_COLUMNS, map(list, zip(*rows, strict=True)), strict=True))
    by_family = [_event_columns(truth, scored) for scored in families.values()]
    events = {name: [cell for own in by_family for cell in own[name]] for name in by_family[0]}
    count = len(events["family"])
    return LongTables(results, {"model": [model] * count, "seed": [seed] * count, **events, "status": [status] * count})


def long_tables_of(
    comparison: Comparison, seeds: Mapping[str, Sequence[int | None]], status: str
) -> Iterator[LongTables]:
    """Those of each of these models' seeds."""
    for model, own in seeds.items():
        for seed, scored in zip(own, comparison.models[model], strict=True):
            yield long_tables(comparison.truth, model, seed, scored.metrics, scored.families, status)


def write_long_tables(folder: Path, parts: Iterable[LongTables]) -> None:
    """Writes results.csv and events.csv, one part after the other."""
    parts = iter(parts)
    first = next(parts)
    with (
        csv_file(folder / "results.csv", list(first.results)) as results,
        csv_file(folder / "events.csv", list(first.events)) as events,
    ):
        for part in itertools.chain([first], parts):
            results(zip(*part.results.values(), strict=True))
            events(zip(*part.events.values(), strict=True))


def _event_columns(truth: Truth, scored: EventScores) -> Columns:
    """`positive` is the 2 s label: 1, 0, or None for an event whose window is shorter, which that metric leaves out."""
    events, views = scored.events, [truth.views[index] for index in scored.events["view"]]
    positive = np.where(events["window"] == HORIZONS, scored.positive().astype(int), None)  # type: ignore[call-overload]
    by_horizon = {f"score_{ROW_MS * (index + 1)}ms": own.tolist() for index, own in enumerate(scored.scores.T)}
    return {
        "recording": [view.recording for view in views],
        "view": [view.name for view in views],
        "family": [scored.family] * len(events),
        **{name: events[name].tolist() for name in _EVENT_FIELDS},
        "positive": positive.tolist(),
        "score": scored.scores[:, -1].tolist(),
        **by_horizon,
    }
