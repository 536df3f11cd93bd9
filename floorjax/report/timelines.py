"""A sheet of events, each drawn over the speech around it, for a person to check against the protocol."""

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes

from floorjax.base.tables import Table
from floorjax.protocol.events import Event, pre_boundary_cutoff
from floorjax.report.document import Figure, Part
from floorjax.report.style import COLOURS, GREY, literal, new_figure
from floorjax.timeline import intervals
from floorjax.timeline.clock import ROW_MS
from floorjax.timeline.recording import View

_BEFORE_MS, _AFTER_MS = 2400, 2400
_PER_COLUMN, _COLUMNS = 10, 2
_LANES_HEIGHT = 0.62  # of the one unit that an event has
_KEY = (
    "Speech as annotated, in seconds from the pre-boundary cutoff (dashed): the wearer in orange, others in blue. "
    "The solid line is the anchor, the green band the outcome's bin, and hatching is outside the event's valid span."
)


def timeline_sheet(events: Sequence[tuple[View, Event]]) -> list[Part]:
    """Draws each event over the speech around it, and lists them. `events` are pre-boundary and not excluded."""
    parts: list[Part] = []
    for first in range(0, len(events), _PER_COLUMN * _COLUMNS):
        page = events[first : first + _PER_COLUMN * _COLUMNS]
        figure, panels = new_figure(1, _COLUMNS, (10, 10))
        for panel in panels:
            panel.set(xlim=(-_BEFORE_MS / 1000 - 0.5, _AFTER_MS / 1000), ylim=(_PER_COLUMN, 0), yticks=[])
            panel.spines["left"].set_visible(False)
        for index, (view, event) in enumerate(page):
            _draw(panels[index // _PER_COLUMN], index % _PER_COLUMN, first + index + 1, view, event)
        parts.append(Figure(f"events_{first + 1}", f"Events {first + 1} to {first + len(page)}", figure, _KEY))
    fields = ("recording", "wearer", "family", "anchor_ms", "source_row", "outcome", "bin", "addressee")
    rows = [
        [number, *(getattr(event, field) for field in fields), _words(view, event)]
        for number, (view, event) in enumerate(events, start=1)
    ]
    return [*parts, Table("events", "The events drawn above", ["#", *fields, "words at the anchor"], rows)]


def _draw(panel: Axes, place: int, number: int, view: View, event: Event) -> None:
    cutoff = pre_boundary_cutoff(event.anchor_ms)
    shown = cutoff - _BEFORE_MS, cutoff + _AFTER_MS
    top = place + 0.26

    def bars(pairs: intervals.Intervals, low: float, height: float, **style: object) -> None:
        spans = [((start - cutoff) / 1000, (end - start) / 1000) for start, end in pairs.tolist()]
        panel.broken_barh(spans, (low, height), **style)  # type: ignore[arg-type]

    def label(x: float, y: float, text: str, size: float) -> None:
        panel.text(x, y, literal(text), fontsize=size, va="center", clip_on=True, in_layout=False)

    bin_end = cutoff + (event.bin or 0) * ROW_MS
    bars(intervals.as_intervals([bin_end - ROW_MS, bin_end]), top, _LANES_HEIGHT, color=COLOURS[2], alpha=0.3, lw=0)
    speech = {person: intervals.clip(view.recording.speech[person], *shown) for person in (view.wearer, *view.others)}
    lanes = [person for person, own in speech.items() if len(own) or person == view.wearer]
    height = _LANES_HEIGHT / max(len(lanes), 3)
    left = -_BEFORE_MS / 1000 - 0.5
    for lane, person in enumerate(lanes):
        bars(speech[person], top + lane * height, 0.8 * height, color=COLOURS[person == view.wearer], lw=0)
        label(left, top + (lane + 0.4) * height, person[:8], 6)
    span = intervals.as_intervals([each for each in view.recording.spans if each[0] <= event.anchor_ms < each[1]])
    bars(intervals.complement(span, *shown), top, _LANES_HEIGHT, facecolor="none", edgecolor=GREY, hatch="///", lw=0)
    panel.vlines(0, top, top + _LANES_HEIGHT, colors=GREY, linestyles="dashed", lw=0.8)
    panel.vlines((event.anchor_ms - cutoff) / 1000, top, top + _LANES_HEIGHT, colors="black", lw=0.8)
    to = f", addressee {event.addressee}" if event.addressee else ""
    where = f"{view.name[:20]} at {event.anchor_ms / 1000:.2f} s"
    label(left, place + 0.13, f"{number}. {where}, {event.family}: {event.outcome} in bin {event.bin}{to}", 7)


def _words(view: View, event: Event) -> str:
    """What those whose run ends or starts at the anchor say on that side of it."""
    start = event.anchor_ms - (_BEFORE_MS if event.family == "response" else 0)
    near = (each for each in view.recording.utterances if each.start < start + _BEFORE_MS and each.end > start)
    return textwrap.shorten(" ".join(each.text for each in near if each.speaker in event.speakers), 160)
