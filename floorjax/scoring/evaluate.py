"""Scores one set of predictions and writes its report, through the gate to the test split."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from floorjax.base.locks import lock_output_dir
from floorjax.evaluation.caveats import Caveats
from floorjax.evaluation.truth import EventSource, Truth
from floorjax.protocol.events import find_events
from floorjax.protocol.settings import Timing
from floorjax.report.document import Part
from floorjax.report.evaluation import Scores, score_and_report
from floorjax.scoring.prediction_sets import PredictionSet
from floorjax.store.ledger import record_test_access
from floorjax.store.predictions import write_forecasts
from floorjax.store.prepared import PreparedDataset

Extras = Callable[[Truth], tuple[Mapping[str, Any], Sequence[Part]]]  # more for the summary, and for the report


def caveats_of(prediction_sets: Sequence[PredictionSet], truth: Truth, remarks: Sequence[str] = ()) -> Caveats:
    """What qualifies the scores of these predictions together."""
    calibrated = all(predictions.thresholds for predictions in prediction_sets)
    return Caveats(truth, [predictions.origin for predictions in prediction_sets], calibrated, remarks)


def evaluate(
    predictions: PredictionSet,
    data: PreparedDataset,
    names: Sequence[str],
    timing: Timing,
    out: Path | None,
    exploratory: bool = False,
    events_of: EventSource = find_events,
    job: Mapping[str, Any] | None = None,
    remarks: Sequence[str] = (),
    extras: Extras = lambda truth: ({}, ()),
) -> Scores:
    """Scores these recordings, and reports into any `out`. `job` identifies any other events than the protocol's."""
    scope = {
        "kind": "an evaluation",
        "of": predictions.identity,
        "data": data.fingerprint,
        "on": names,
        "timing": timing,
    }
    with lock_output_dir(out, {**scope, **(job or {})}) if out else contextlib.nullcontext():
        access = record_test_access(data, names, predictions.source or predictions.name, predictions.lock, exploratory)
        if out and predictions.lock and access:
            write_forecasts(out / "predictions", predictions.forecasts.items())
        caveats = caveats_of([predictions], Truth(data, names, timing, access, events_of), remarks)
        scored = predictions.forecasts, predictions.thresholds
        return score_and_report(out, predictions.name, predictions.seed, caveats, *scored, *extras(caveats.truth))
