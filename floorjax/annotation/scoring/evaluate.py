"""Evaluation against human-confirmed events: the usual report, with the entries that have no release set apart."""

import collections
import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from floorjax.annotation.scoring.confirmed import NO_RELEASE, Confirmed
from floorjax.base.tables import Cell, Number, Table
from floorjax.evaluation.event_scores import event_scores
from floorjax.evaluation.operating import RECALLS, Threshold, fit_thresholds
from floorjax.evaluation.truth import Truth
from floorjax.protocol.events import pre_boundary_cutoff
from floorjax.protocol.settings import Timing
from floorjax.report.document import Part
from floorjax.report.evaluation import Scores
from floorjax.scoring.evaluate import evaluate
from floorjax.scoring.prediction_sets import PredictionSet
from floorjax.stats.ratios import ratio
from floorjax.store.prepared import PreparedDataset
from floorjax.timeline.clock import ROW_MS

LATE = "change_after_2s"


def evaluate_confirmed(
    confirmed: Confirmed,
    predictions: PredictionSet,
    data: PreparedDataset,
    names: Sequence[str],
    timing: Timing,
    out: Path | None,
    exploratory: bool,
) -> Scores:
    """Scores predictions on the confirmed events and writes the report. Returns its headline table and caveats."""
    protocols = ", ".join(sorted(digest or "not frozen" for digest in confirmed.protocols))
    remark = (
        f"Event metrics are over human-confirmed events (labels {confirmed.digest}; annotation protocol {protocols}). "
        "They do not compare with those over boundary events, on which frozen thresholds were fitted. "
        "Dense metrics are unchanged."
    )
    extras = functools.partial(_extras, confirmed, predictions)
    job = {"confirmed_events": confirmed.digest}
    return evaluate(predictions, data, names, timing, out, exploratory, confirmed.events_of, job, [remark], extras)


def _extras(confirmed: Confirmed, predictions: PredictionSet, truth: Truth) -> tuple[dict[str, Any], list[Part]]:
    outcomes: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    scores = []
    for view, known in zip(truth.data.views(truth.names), truth.views, strict=True):
        forecast = predictions.forecasts[view.name]
        for labelled, event in confirmed.labelled_events(view, truth.timing):
            late = event.change_ms and event.outcome == "timeout"
            outcomes[labelled.label.subtype][event.excluded or (LATE if late else "scored")] += 1
            if event.excluded == NO_RELEASE:
                row = pre_boundary_cutoff(event.anchor_ms) // ROW_MS - 1
                inside = labelled.span[0] <= row * ROW_MS and known.valid[row, 0] and forecast.valid[row, 0]
                scores.append(forecast.event_scores("response", np.array([row]))[0, -1] if inside else math.nan)
    usable = np.array([score for score in scores if not math.isnan(score)])
    thresholds = {
        "matched": fit_thresholds(event_scores(truth, predictions.forecasts, "response")),
        "frozen": predictions.thresholds["response"] if predictions.thresholds else {},
    }
    recalls = {kind: {key: _recall(usable, each) for key, each in own.items()} for kind, own in thresholds.items()}
    summary = {
        "digest": confirmed.digest,
        "not_scored": dict(confirmed.passed_over),
        "by_subtype": dict(sorted(outcomes.items())),
        "entries_without_release": {"events": len(usable), "dropped": len(scores) - len(usable), **recalls},
    }
    counts: list[list[Cell]] = [
        [subtype, *outcome] for subtype, own in sorted(outcomes.items()) for outcome in sorted(own.items())
    ]
    counts += [[why, "never scored", count] for why, count in sorted(confirmed.passed_over.items())]
    rows: list[list[Cell]] = [
        [kind, f"{float(RECALLS[key]):.1f}", len(usable), Number(recall)]
        for kind, own in recalls.items()
        for key, recall in own.items()
    ]
    late_note = f"As in the protocol, an event marked {LATE} is scored, and is a negative at every horizon."
    apart_note = "The share whose 2 s score fires at the last cutoff before the onset. They are in no other figure."
    return {"confirmed": summary}, [
        Table("confirmed_items", "What became of the labelled items", ["label", "fate", "items"], counts, late_note),
        Table(
            "no_release",
            "Entries with no release",
            ["threshold", "for recall", "entries", "recall %"],
            rows,
            apart_note,
        ),
    ]


def _recall(scores: np.ndarray, threshold: Threshold) -> float:
    return math.nan if threshold.value is None else ratio(int((scores >= threshold.value).sum()), len(scores))
