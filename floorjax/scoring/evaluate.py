"""Scores one subject and writes its report, through the gate to the test split."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from floorjax.base.locks import lock_output_dir
from floorjax.base.tables import Table
from floorjax.evaluation.caveats import Caveats
from floorjax.evaluation.truth import EventSource, Truth
from floorjax.protocol.events import find_events
from floorjax.protocol.settings import Timing
from floorjax.report.document import Part
from floorjax.report.evaluation import write_evaluation
from floorjax.scoring.prediction_sets import PredictionSet
from floorjax.store.ledger import record_test_access
from floorjax.store.predictions import write_forecasts
from floorjax.store.prepared import PreparedDataset

Extras = Callable[[Truth], tuple[Mapping[str, Any], Sequence[Part]]]  # more for the summary, and for the report


def caveats_of(prediction_sets: Sequence[PredictionSet], truth: Truth, remarks: Sequence[str] = ()) -> Caveats:
    calibrated = all(predictions.thresholds for predictions in prediction_sets)
    return Caveats(truth, [predictions.origin for predictions in prediction_sets], calibrated, remarks)


def evaluate(
    predictions: PredictionSet,
    data: PreparedDataset,
    names: Sequence[str],
    timing: Timing,
    out: Path,
    exploratory: bool = False,
    events_of: EventSource = find_events,
    job: Mapping[str, Any] | None = None,
    remarks: Sequence[str] = (),
    extras: Extras = lambda truth: ({}, ()),
) -> tuple[Table, list[str]]:
    """Returns the headline table and the labels that qualify it. `job` identifies any other events than ours."""
    scope = {
        "kind": "an evaluation",
        "of": predictions.identity,
        "data": data.fingerprint,
        "on": names,
        "timing": timing,
    }
    with lock_output_dir(out, {**scope, **(job or {})}):
        access = record_test_access(data, names, predictions.source, predictions.lock, exploratory)
        if predictions.ours and access:
            write_forecasts(out / "predictions", predictions.forecasts.items())
        caveats = caveats_of([predictions], Truth(data, names, timing, access, events_of), remarks)
        more = extras(caveats.truth)
        headline = write_evaluation(
            out, predictions.name, caveats, predictions.forecasts, predictions.thresholds, *more
        )
    return headline, caveats.sentences()
