"""Evaluation against human-confirmed events: the usual report, on opportunities, and the onset task."""

import collections
import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from floorjax.annotation import items
from floorjax.annotation.scoring.confirmed import NO_RELEASE, Confirmed
from floorjax.annotation.scoring.onsets import Onset, onsets_of
from floorjax.annotation.vocabulary import EVENT
from floorjax.base.tables import Cell, Number, Table
from floorjax.evaluation.event_scores import event_scores
from floorjax.evaluation.operating import HEADLINE, RECALLS, Threshold, Thresholds, fit_thresholds
from floorjax.evaluation.truth import Truth
from floorjax.protocol.settings import Timing
from floorjax.report.evaluation import Extra, Scores
from floorjax.scoring.evaluate import evaluate
from floorjax.scoring.prediction_sets import PredictionSet
from floorjax.stats.ranking import average_precision
from floorjax.stats.ratios import ratio
from floorjax.store.prepared import PreparedDataset
from floorjax.timeline.clock import HORIZONS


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
        f"Confirmed events: event metrics are over human-confirmed events (labels {confirmed.digest}; annotation "
        f"protocol {protocols}). They do not compare with those over boundary events, on which frozen thresholds were "
        "fitted. Dense metrics are unchanged."
    )
    extra = functools.partial(_extra, confirmed, predictions)
    job = {"confirmed_events": confirmed.digest}
    return evaluate(predictions, data, names, timing, out, exploratory, confirmed.events_of, job, [remark], extra)


def _extra(confirmed: Confirmed, predictions: PredictionSet, truth: Truth) -> Extra:
    fates: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    as_opportunities, without_release = 0, set()
    for view, known in zip(truth.data.views(truth.names), truth.views, strict=True):
        valid = known.valid[:, 0] & predictions.forecasts[view.name].valid[:, 0]
        for labelled, event in confirmed.labelled_events(view, truth.timing, truth.data.protocol):
            fate = event.excluded or ("scored" if valid[event.source_row] else "no_forecast")
            fates[labelled.label.subtype][fate] += 1
            if labelled.item.kind == items.ENTRY and labelled.label.verdict == EVENT:
                as_opportunities += fate == "scored" and event.window == HORIZONS
                without_release |= {labelled.item.id} if fate == NO_RELEASE else set()
    onsets = onsets_of(confirmed, truth, predictions.forecasts)
    thresholds = {
        "matched": fit_thresholds(event_scores(truth, predictions.forecasts, "response")),
        "frozen": predictions.thresholds["response"] if predictions.thresholds else {},
    }
    task, onset_table = _onset_task(onsets, thresholds["frozen"].get(HEADLINE))
    apart, apart_table = _without_release([x for x in onsets if x.labelled.item.id in without_release], thresholds)
    entries = {
        "confirmed": sum(x.positive for x in onsets),
        "opportunities": as_opportunities,
        "onsets": task["entries"],
    }
    summary = {
        "digest": confirmed.digest,
        "not_scored": dict(confirmed.passed_over),
        "by_subtype": dict(sorted(fates.items())),
        "entries": entries,
        "onsets": task,
        "entries_without_release": apart,
    }
    lines = [
        f"Of {entries['confirmed']} confirmed entries, {as_opportunities} are scored as opportunities (the table "
        f"above), and {task['entries']} at their onsets.",
        f"Onset AP against {task['backchannels']} wearer backchannels: {Number(task['ap'])}, where a constant score "
        f"gets {Number(task['prevalence'])}.",
    ]
    counts: list[list[Cell]] = [
        [subtype, *fate] for subtype, own in sorted(fates.items()) for fate in sorted(own.items())
    ]
    counts += [[why, "never scored", count] for why, count in sorted(confirmed.passed_over.items())]
    fate_table = Table("confirmed_items", "The labelled items as opportunities", ["label", "fate", "items"], counts)
    return Extra({"confirmed": summary}, lines, [onset_table, fate_table, apart_table])


def _onset_task(onsets: Sequence[Onset], frozen: Threshold | None) -> tuple[dict[str, Any], Table]:
    scored = [onset for onset in onsets if not math.isnan(onset.score)]
    scores, positive = np.array([x.score for x in scored]), np.array([x.positive for x in scored], bool)
    subtypes = np.array([onset.labelled.label.subtype for onset in scored], str)
    by_subtype = {
        str(subtype): {
            "onsets": int((subtypes == subtype).sum()),
            "fires": _firing(scores[subtypes == subtype], frozen),
        }
        for subtype in np.unique(subtypes)
    }
    task = {
        "entries": int(positive.sum()),
        "backchannels": int((~positive).sum()),
        "dropped": len(onsets) - len(scored),
        "ap": math.nan if positive.all() else average_precision(scores, positive),
        "prevalence": ratio(positive.sum(), len(positive)),
        "by_subtype": by_subtype,
    }
    rows: list[list[Cell]] = [[subtype, int(x["onsets"]), Number(x["fires"])] for subtype, x in by_subtype.items()]
    caption = "The share whose 2 s score, at the last cutoff before the onset, reaches the frozen threshold for 0.8."
    return task, Table("onsets", "Onsets", ["label", "onsets", "fires %"], rows, caption)


def _without_release(entries: Sequence[Onset], thresholds: Thresholds) -> tuple[dict[str, Any], Table]:
    scores = np.array([entry.score for entry in entries if not math.isnan(entry.score)])
    recalls = {kind: {key: _firing(scores, each) for key, each in own.items()} for kind, own in thresholds.items()}
    rows: list[list[Cell]] = [
        [kind, f"{float(RECALLS[key]):.1f}", len(scores), Number(recall)]
        for kind, own in recalls.items()
        for key, recall in own.items()
    ]
    columns, caption = ["threshold", "for recall", "entries", "recall %"], "These are scored only at their onsets."
    summary = {"events": len(scores), "dropped": len(entries) - len(scores), **recalls}
    return summary, Table("no_release", "Entries with no release", columns, rows, caption)


def _firing(scores: np.ndarray, threshold: Threshold | None) -> float:
    if threshold is None or threshold.value is None:
        return math.nan
    return ratio(int((scores >= threshold.value).sum()), len(scores))
