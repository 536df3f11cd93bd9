"""Figures of forecasts and their scores."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from floorjax.evaluation import operating
from floorjax.evaluation.event_scores import EventScores
from floorjax.evaluation.metrics import Metrics
from floorjax.evaluation.references import PREVALENCE, SILENCE_RULE
from floorjax.evaluation.truth import Truth
from floorjax.protocol.events import FAMILIES
from floorjax.protocol.targets import WEARER
from floorjax.report.document import Figure
from floorjax.report.style import COLOURS, GREY, literal, new_figure
from floorjax.store.predictions import Forecast
from floorjax.timeline import intervals
from floorjax.timeline.clock import HORIZONS, ROW_MS, cutoffs

HORIZON_SECONDS = cutoffs(HORIZONS) / 1000
CURVE_RECALLS = [Fraction(step, 40) for step in range(1, 41)]
RATE_NAMES = {
    operating.THIRD_PARTY: "third-party false entries",
    "false_entry": "false entries",
    "short_resume_trigger": "short-resume triggers",
    "false_stop": "false stops",
}
_REFERENCE_STYLES = {PREVALENCE: ":", SILENCE_RULE: "--"}
_TIMELINE_ROWS = 200


def ap_by_horizon(models: Mapping[str, Sequence[Metrics]]) -> Figure:
    """Plots dense mAP and event AP against the horizon, averaged over each model's seeds."""
    figure, axes = new_figure(columns=3, size=(9.5, 3.4))
    panels = [("dense", "map_by_horizon", "Dense mAP"), *((f, "ap_by_horizon", f"{f.title()} AP") for f in FAMILIES)]
    for panel, (part, key, title) in zip(axes, panels, strict=True):
        for name, seeds in models.items():
            style: dict[str, Any] = (
                {"color": GREY, "linestyle": _REFERENCE_STYLES[name]} if name in _REFERENCE_STYLES else {}
            )
            curve = 100 * np.mean([metrics[part][key] for metrics in seeds], axis=0)
            panel.plot(HORIZON_SECONDS, curve, marker="" if style else ".", label=literal(name), **style)
        panel.set(title=f"{title} (%)", xlabel="horizon (s)", xlim=(0, 2.1))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False, fontsize=8)
    return Figure("ap_by_horizon", "AP by horizon", figure, "A curve with no positives, or no dense head, is left out.")


def errors_against_recall(models: Mapping[str, Sequence[Mapping[str, EventScores]]]) -> Figure:
    """Plots false entries and false stops against recall. Each model has both families' scores for each seed."""
    figure, axes = new_figure(columns=3, size=(9.5, 3.4))
    panels = [("response", operating.THIRD_PARTY), ("response", "false_entry"), ("yield", "false_stop")]
    for panel, (family, rate) in zip(axes, panels, strict=True):
        for name, seeds in models.items():
            curve = mean_error_curve([scores[family] for scores in seeds], rate)
            panel.plot(100 * np.array(CURVE_RECALLS, float), 100 * curve, label=literal(name))
        if np.isnan(curve).all():
            panel.text(50, 50, "undefined", ha="center", color=GREY)
        panel.axvline(100 * float(operating.RECALLS[operating.HEADLINE]), color=GREY, linewidth=0.7, linestyle=":")
        population = operating.recall_population(seeds[0][family])[0]
        panel.set(title=f"{RATE_NAMES[rate].capitalize()} (%)", xlabel=f"recall of {population} (%)")
        panel.set(xlim=(0, 100), ylim=(0, 100))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False, fontsize=8)
    return Figure(
        "errors_against_recall", "False entries against recall", figure, "Matched thresholds. Lower is better."
    )


def mean_error_curve(seeds: Sequence[EventScores], rate: str) -> np.ndarray:
    """An error rate at each of CURVE_RECALLS, averaged over seeds."""
    return np.mean([operating.error_curve(scored, rate, CURVE_RECALLS) for scored in seeds], axis=0)


def timeline(truth: Truth, forecasts: Mapping[str, Forecast], metrics: Metrics, model: str) -> Figure:
    """Plots speech and the response score over the 40 s with the most responses, however well they were forecast."""
    threshold = (metrics["response"]["frozen"] or metrics["response"]["matched"])[operating.HEADLINE]["threshold"]
    responses = truth.events["response"][truth.events["response"]["changed"]]
    stretches = np.stack([responses["view"], responses["source_row"] // _TIMELINE_ROWS], axis=1)
    found, counts = np.unique(stretches, axis=0, return_counts=True)
    index, block = found[counts.argmax()] if len(found) else (0, 0)
    shown, view = truth.views[index], truth.view(index)
    rows = slice(block * _TIMELINE_ROWS, min((block + 1) * _TIMELINE_ROWS, len(shown.valid)))
    start, end = rows.start * ROW_MS, max(rows.stop, 1) * ROW_MS

    figure, (speech, scores) = new_figure(rows=2, size=(9.5, 4.0), share_x=True)
    people = [view.wearer, *view.others]
    for lane, person in enumerate(people):
        spoken = intervals.clip(view.recording.speech[person], start, end) / 1000
        speech.broken_barh([(a, b - a) for a, b in spoken], (lane - 0.35, 0.7), color=GREY if lane else COLOURS[0])
    names = [literal(f"{person} (wearer)" if person == view.wearer else person) for person in people]
    speech.set(yticks=range(len(people)), yticklabels=names, ylim=(len(people) - 0.5, -0.5))

    forecast, times = forecasts[shown.name], cutoffs(len(shown.valid))[rows] / 1000
    valid = (shown.valid & forecast.valid)[rows, 0]
    response = np.where(valid, forecast.event_scores("response", rows)[:, -1], np.nan)
    if forecast.dense is not None:
        soon = np.where(valid, forecast.dense[rows, HORIZONS // 2 - 1, WEARER], np.nan)
        scores.plot(times, soon, color=COLOURS[0], linewidth=1, alpha=0.6, label="P(wearer speaks 1 s ahead)")
    scores.plot(
        times, np.where(shown.targets[rows, WEARER], np.nan, response), color=COLOURS[1], label="response score"
    )
    scores.axhline(threshold, color=GREY, linewidth=0.8, linestyle="--", label="threshold at recall 0.8")
    events = truth.events["response"]
    events = events[(events["view"] == index) & (events["source_row"] // _TIMELINE_ROWS == block)]
    for changed, marker, label in ((True, "o", "anchor: response"), (False, "x", "anchor: no response")):
        at = events["source_row"][events["changed"] == changed] - rows.start
        scores.plot(times[at], response[at], marker, color="black", markersize=5, label=label)
    scores.set(xlabel="time (s)", ylabel="probability", xlim=(start / 1000, end / 1000), ylim=(0, 1.02))
    figure.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=8)
    caption = f"{shown.name}: the 40 s with the most responses. The response score is drawn while the wearer is silent."
    return Figure("timeline", f"Speech and forecast: {model}", figure, caption)
