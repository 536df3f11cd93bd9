"""Scores one set of predictions and writes its report, through the gate to the test split."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from floorjax.base.locks import lock_output_dir
from floorjax.evaluation.caveats import Caveats
from floorjax.evaluation.comparison import Comparison
from floorjax.evaluation.operating import is_calibrated
from floorjax.evaluation.truth import EventSource, Truth
from floorjax.protocol.events import find_events
from floorjax.protocol.settings import Timing
from floorjax.report.evaluation import Extra, Scores, score_and_report
from floorjax.report.paper.collect import usual_source
from floorjax.report.paper.folder import write_paper
from floorjax.scoring.prediction_sets import PredictionSet
from floorjax.stats.bootstrap import Bootstrap
from floorjax.store.ledger import Look, TestAccess, record_test_access
from floorjax.store.predictions import write_forecasts
from floorjax.store.prepared import PreparedDataset


def look_at(
    prediction_sets: Sequence[PredictionSet], data: PreparedDataset, names: Sequence[str], exploratory: bool
) -> TestAccess | None:
    """Passes the gate to the test split. All the predictions of one study are one look."""
    looks = dict.fromkeys(Look(each.source or each.name, each.lock) for each in prediction_sets)
    return record_test_access(data, names, list(looks), exploratory)


def caveats_of(prediction_sets: Sequence[PredictionSet], truth: Truth, remarks: Sequence[str] = ()) -> Caveats:
    """What qualifies the scores of these predictions together."""
    calibrated = all(is_calibrated(predictions.thresholds) for predictions in prediction_sets)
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
    extra: Callable[[Truth], Extra] = lambda truth: Extra(),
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
        access = look_at([predictions], data, names, exploratory)
        if out and predictions.lock and access:
            write_forecasts(out / "predictions", predictions.forecasts.items())
        caveats = caveats_of([predictions], Truth(data, names, timing, access, events_of), remarks)
        scored = predictions.forecasts, predictions.thresholds
        scores = score_and_report(out, predictions.name, predictions.seed, caveats, *scored, extra(caveats.truth))
        if out and access:
            _write_paper(out, predictions, caveats, scores.caveats)
        return scores


def _write_paper(out: Path, predictions: PredictionSet, caveats: Caveats, sentences: Sequence[str]) -> None:
    name, rows = predictions.name, {view: own.valid for view, own in predictions.forecasts.items()}
    alone = Comparison(caveats.truth, Bootstrap(draws=0), rows)
    alone.add(name, predictions.forecasts, predictions.thresholds, bool(predictions.privileged))
    write_paper(out, usual_source(alone, f"{name} on {caveats.scope}", sentences, [name], [], name))
