"""The qualitative figure: two runs' forecasts from the same source row, under what was said."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from floorjax.annotation.scoring.cases import Case, Draw, Panels, draw_cases
from floorjax.annotation.scoring.confirmed import Confirmed
from floorjax.annotation.transcript import Line, Transcript
from floorjax.base.errors import listed
from floorjax.base.locks import lock_output_dir
from floorjax.base.tables import Cell, Number, Table
from floorjax.evaluation.comparison import shown_name
from floorjax.evaluation.truth import Truth
from floorjax.protocol.events import cutoff_of
from floorjax.protocol.settings import Timing
from floorjax.report.document import Figure, Part, write_report
from floorjax.report.paper.cases import case_of, strip_of
from floorjax.report.paper.folder import write_paper
from floorjax.report.paper.source import Case as StripCase
from floorjax.report.paper.source import Source
from floorjax.report.paper.style import Style as PaperStyle
from floorjax.report.style import COLOURS, GREY, literal
from floorjax.scoring.evaluate import caveats_of, look_at
from floorjax.scoring.prediction_sets import PredictionSet
from floorjax.store.prepared import PreparedDataset
from floorjax.timeline.clock import HORIZONS, ROW_MS
from floorjax.timeline.intervals import union
from floorjax.timeline.recording import View

Style = dict[str, Any]

_TITLES = {
    "entry": "(a) Wearer entry",
    "handover": "(b) Other-to-other hard negative",
    "takeover": "(c) Yield",
    "overlap": "(d) Non-takeover overlap",
    "failure": "(e) Shared failure",
}
_STRIP_ORDER = ("entry", "handover", "failure", "takeover", "overlap")
_SHOWN_MS = (-2600, 2400)  # from the cutoff
_TRANSCRIPT_LINES, _LINE_CHARACTERS = 4, 56
_RUNS: tuple[Style, ...] = (
    {"color": "#007a59", "linewidth": 1.1, "marker": "o", "markersize": 4.2, "markerfacecolor": "white"},
    {"color": "#b0458b", "linewidth": 1.1, "marker": "s", "markersize": 2},
)
_CUTOFF: Style = {"color": GREY, "linestyle": "dashed", "linewidth": 0.8}
_ANCHOR: Style = {"color": "black", "linewidth": 0.9}
_CENSOR: Style = {"facecolor": "#eceef1", "edgecolor": "none", "zorder": 0}


def write_figure(
    confirmed: Confirmed,
    prediction_sets: Sequence[PredictionSet],
    data: PreparedDataset,
    names: Sequence[str],
    timing: Timing,
    panels: Panels,
    out: Path,
    exploratory: bool = False,
) -> tuple[Table, list[str]]:
    """Draws two runs' forecasts on one case a panel, and writes the report. Returns the table of cases and caveats."""
    job = {"kind": "a figure", "of": [each.identity for each in prediction_sets], "data": data.fingerprint, "on": names}
    with lock_output_dir(
        out, {**job, "timing": timing, "labels": confirmed.digest, **panels.subtypes, "seed": panels.seed}
    ):
        truth = Truth(data, names, timing, look_at(prediction_sets, data, names, exploratory), confirmed.events_of)
        draws = draw_cases(confirmed, truth, prediction_sets, panels)
        models = [predictions.name for predictions in prediction_sets]
        models = models if len(set(models)) > 1 else [f"{x} [{number}]" for number, x in enumerate(models, start=1)]
        oracles = [x for x, predictions in zip(models, prediction_sets, strict=True) if predictions.privileged]
        runs = [shown_name(PaperStyle().name(model), model in oracles) for model in models]
        unconfirmed = f"Labels are unconfirmed suggestions ({listed(sorted(confirmed.sources))})."
        origin = unconfirmed if confirmed.sources else "Labels are human-confirmed."
        caveats = caveats_of(prediction_sets, truth, [origin])
        kind = "saved" if caveats.calibrated else "saved or, lacking one, matched"
        remarks = [
            origin,
            f"Cases are drawn by subtype with seed {panels.seed}; (e) among those that both runs get wrong at their "
            f"{kind} thresholds for recall 0.8.",
        ]
        drawing = _draw(data, draws, runs, timing, " ".join(remarks))
        table = _cases_table(draws, runs)
        parts: list[Part] = [Figure("cases", "Forecasts from the same source time", drawing), table]
        title, sentences = f"Cases from {caveats.scope}", caveats.sentences()
        write_report(out, title, sentences, parts)
        strip = strip_of(_strip_cases(data, draws, models), models)
        write_paper(out, Source(title=title, caveats=sentences, models=models, oracles=oracles, strip=strip))
    return table, sentences


def _strip_cases(data: PreparedDataset, draws: Mapping[str, Draw], models: Sequence[str]) -> dict[str, StripCase]:
    cases = {}
    for panel in _STRIP_ORDER:
        if (case := draws[panel].case) and case.event.source_row is not None:
            view = View(data.recording(case.event.recording), case.event.wearer)
            scores, thresholds = (
                dict(zip(models, case.scores, strict=True)),
                dict(zip(models, case.thresholds, strict=True)),
            )
            title = _TITLES[panel].partition(" ")[2]
            cases[panel] = case_of(view, title, case.event.family, case.event.source_row, scores, thresholds)
    return cases


def _cases_table(draws: Mapping[str, Draw], runs: Sequence[str]) -> Table:
    rows: list[list[Cell]] = []
    for panel, (subtype, case, pool, of_subtype) in draws.items():
        scores = [Number(case.scores[run, -1] if case else None, scale=1, digits=2) for run in range(len(runs))]
        rows.append([_TITLES[panel], subtype, of_subtype, pool, case.labelled.item.id if case else "no case", *scores])
    columns = ["panel", "subtype", "cases", "drawn from", "item", *(f"2 s score, {run}" for run in runs)]
    return Table("cases", "The cases", columns, rows)


def _draw(
    data: PreparedDataset, draws: Mapping[str, Draw], runs: Sequence[str], timing: Timing, remark: str
) -> matplotlib.figure.Figure:
    figure = matplotlib.figure.Figure(figsize=(7.2, 8.15))
    grid = figure.add_gridspec(3, 2, left=0.075, right=0.985, top=0.915, bottom=0.005, hspace=0.23, wspace=0.2)
    for cell, (panel, draw) in zip(grid, draws.items(), strict=False):  # type: ignore[call-overload]
        rows = cell.subgridspec(4, 1, height_ratios=(0.85, 1.1, 0.42, 0.85), hspace=0.08)
        activity, forecasts, words = (figure.add_subplot(rows[index]) for index in (0, 1, 3))
        activity.set_title(_TITLES[panel], loc="left", fontsize=8.5, fontweight="bold", pad=13)
        words.set_axis_off()
        where = "no such case"
        if case := draw.case:
            event = case.event
            where = f"{event.recording:.20} at {event.anchor_ms / 1000:.1f} s, one of {draw.pool:,}"
            transcript, cutoff = Transcript.of(data.recording(event.recording)), cutoff_of(event.anchor_ms, timing)
            _activity(activity, transcript, case, cutoff)
            _forecasts(forecasts, case)
            _words(words, transcript, case, cutoff)
            for axes in (activity, forecasts):
                _guides(axes, case, cutoff)
        else:
            activity.set_axis_off()
            forecasts.set_axis_off()
        activity.text(
            0, 1.1, literal(f"{draw.subtype.replace('_', ' ')}: {where}"), fontsize=7, transform=activity.transAxes
        )
    _legend(figure.add_subplot(grid[2, 1]), runs, remark)
    return figure


def _guides(axes: Axes, case: Case, cutoff: int) -> None:
    """Draws the cutoff, the anchor and the censor: where the other outcome comes first, or else at 2 s."""
    censor = min(HORIZONS * ROW_MS, (case.event.rival_ms or np.inf) - cutoff)
    axes.axvspan(censor / 1000, _SHOWN_MS[1] / 1000, **_CENSOR)
    axes.axvline(0, **_CUTOFF)
    axes.axvline((case.event.anchor_ms - cutoff) / 1000, **_ANCHOR)
    axes.set_xlim(_SHOWN_MS[0] / 1000, _SHOWN_MS[1] / 1000)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=7, length=2, pad=2)


def _window(case: Case, cutoff: int) -> tuple[int, int]:
    start, end = case.labelled.span
    return max(start, cutoff + _SHOWN_MS[0]), min(end, cutoff + _SHOWN_MS[1])


def _activity(axes: Axes, transcript: Transcript, case: Case, cutoff: int) -> None:
    wearer, lines = case.event.wearer, transcript.between(*_window(case, cutoff))
    lanes = [
        wearer,
        *(each for each in transcript.participants if each != wearer and each in {x.speaker for x in lines}),
    ]
    for lane, person in enumerate(lanes):
        own = union([(line.start, line.end) for line in lines if line.speaker == person])
        bars = [((start - cutoff) / 1000, (end - start) / 1000) for start, end in own.tolist()]
        axes.broken_barh(bars, (lane - 0.32, 0.64), color=COLOURS[person == wearer], linewidth=0)
    axes.set_yticks(range(len(lanes)), ["wearer", *(literal(person[:7]) for person in lanes[1:])])
    axes.set(ylim=(max(len(lanes), 3) - 0.4, -0.6), xticks=[])
    axes.spines["bottom"].set_visible(False)


def _forecasts(axes: Axes, case: Case) -> None:
    horizons = np.arange(1, HORIZONS + 1) * ROW_MS / 1000
    for run, (scores, threshold, style) in enumerate(zip(case.scores, case.thresholds, _RUNS, strict=True)):
        axes.plot(horizons, scores, **style)
        axes.plot(2.14 + 0.13 * run, threshold, marker="<", markersize=4, color=style["color"])
        decision = "" if np.isnan(threshold) else ": fires" if scores[-1] >= threshold else ": does not fire"
        place = 0.03, 0.82 - 0.2 * run
        axes.text(
            *place, f"{scores[-1]:.2f} at 2 s{decision}", color=style["color"], fontsize=7, transform=axes.transAxes
        )
    axes.set(ylim=(-0.04, 1.04), yticks=(0, 0.5, 1))
    axes.set_ylabel(f"{case.event.family} score", fontsize=7, labelpad=2)
    axes.set_xlabel("seconds from the source time", fontsize=7, labelpad=1)


def _words(axes: Axes, transcript: Transcript, case: Case, cutoff: int) -> None:
    anchor, lines = case.event.anchor_ms, list[Line]()
    for line in transcript.between(*_window(case, cutoff)):
        if lines and (lines[-1].speaker, lines[-1].end) == (line.speaker, line.start):
            lines[-1] = lines[-1]._replace(end=line.end, text=f"{lines[-1].text} {line.text}")
        else:
            lines.append(line)
    nearest = sorted(lines, key=lambda line: max(line.start - anchor, anchor - line.end, 0))[:_TRANSCRIPT_LINES]
    for row, line in enumerate(sorted(nearest, key=lambda line: line.start)):
        is_wearer = line.speaker == case.event.wearer
        place: Style = {"y": 1 - row / _TRANSCRIPT_LINES, "va": "top", "fontsize": 6.3, "transform": axes.transAxes}
        who, when = "wearer" if is_wearer else line.speaker[:7], f"{(line.start - cutoff) / 1000:+.1f}"
        axes.text(-0.02, s=literal(who), ha="right", color=COLOURS[is_wearer], fontweight="bold", **place)
        axes.text(0.085, s=when.replace("-", "\N{MINUS SIGN}"), ha="right", color="#566070", **place)
        axes.text(0.105, s=literal(_excerpt(line, anchor)), **place)


def _excerpt(line: Line, anchor: int) -> str:
    """As much of a line's text as fits, from the end that is nearer the anchor."""
    text = " ".join(line.text.split()) or "(no words)"
    if len(text) <= _LINE_CHARACTERS:
        return text
    if abs(line.end - anchor) < abs(line.start - anchor):
        return "…" + text[-_LINE_CHARACTERS:].split(" ", 1)[-1]
    return text[:_LINE_CHARACTERS].rsplit(" ", 1)[0] + "…"


def _legend(axes: Axes, runs: Sequence[str], remark: str) -> None:
    entries = {
        **{literal(run[:40]): Line2D([], [], **style) for run, style in zip(runs, _RUNS, strict=True)},
        "threshold on the 2 s score": Line2D([], [], marker="<", linewidth=0, color=GREY, markersize=4),
        "source time: no input is later": Line2D([], [], **_CUTOFF),
        "anchor": Line2D([], [], **_ANCHOR),
        "censored by the rival outcome, or at 2 s": Patch(**_CENSOR),
    }
    axes.set_axis_off()
    axes.legend(entries.values(), entries, loc="upper left", frameon=False, fontsize=7.5, borderaxespad=0, borderpad=0)
    axes.text(
        0, 0.42, literal(textwrap.fill(remark, 58)), fontsize=7, va="top", transform=axes.transAxes, color="#39424f"
    )
