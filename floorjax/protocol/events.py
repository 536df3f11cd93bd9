"""Response and yield events: every anchor, with its outcome or the reason that it is excluded."""

import bisect
import collections
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from floorjax.protocol.addressees import common_addressee
from floorjax.protocol.settings import Protocol, Timing
from floorjax.timeline import intervals
from floorjax.timeline.clock import HORIZONS, ROW_MS
from floorjax.timeline.recording import Utterance, View

FAMILIES = ("response", "yield")  # each is also the name of the outcome in which the wearer's change comes first
RIVAL_OUTCOMES = ("resume", "handover", "hold")
BLOCKED = {"response": "wearer_active", "yield": "other_active"}  # reasons for exclusion
CSV_COLUMNS = ("recording", "wearer", "family", "anchor_ms", "source_row", "outcome", "bin", "addressee", "excluded")


class Event(NamedTuple):
    """One response or yield anchor. If it is `excluded`, it has no source row, outcome, bin or window."""

    recording: str
    wearer: str
    family: str
    anchor_ms: int
    source_row: int | None
    outcome: str | None
    bin: int | None
    addressee: str | None
    excluded: str | None
    window: int | None  # observed bins after the cutoff, at most HORIZONS
    change_ms: int | None
    rival_ms: int | None
    speakers: tuple[str, ...]  # whose run ends (response) or starts (yield) at the anchor
    run_ms: int  # the length of the others' run that ends or starts at the anchor
    targets: tuple[str, ...]  # everyone whom the utterances that end at a response anchor name


class Runs(NamedTuple):
    """A view's runs inside one span, as [start, end] pairs."""

    wearer: list[list[int]]
    others: Mapping[str, intervals.Intervals]
    joint: list[list[int]]  # of all the others


class Boundary(NamedTuple):
    """An anchor, before any timing is applied to it."""

    family: str
    time: int
    run_began: int  # of the run in question
    blocked: str | None  # "wearer_active" or "other_active", if that excludes it
    change: int | None
    rival: int | None
    rival_outcome: str
    speakers: tuple[str, ...]
    run_ms: int


def pre_boundary_cutoff(anchor_ms: int) -> int:
    """The last cutoff, in ms, that is not after the anchor."""
    return anchor_ms // ROW_MS * ROW_MS


def cutoff_of(anchor_ms: int, timing: Timing) -> int:
    """The cutoff in ms of an anchor's source row: the pre-boundary one, or the next under post-boundary timing."""
    return pre_boundary_cutoff(anchor_ms) + (ROW_MS if timing == "post" else 0)


def observed_bins(cutoff_ms: int, span_end_ms: int) -> int:
    """How many whole bins follow the cutoff inside its span, up to HORIZONS."""
    return min(HORIZONS, (span_end_ms - cutoff_ms) // ROW_MS)


def find_events(view: View, timing: Timing, protocol: Protocol) -> list[Event]:
    """Every anchor of the view: the response family in time order, then the yield family."""
    spans = view.recording.spans
    anchors = [(anchor, span) for span in spans for anchor in _anchors(span_runs(view, span, protocol), span)]
    ending: dict[int, list[Utterance]] = {anchor.time: [] for anchor, _ in anchors}
    for spoken in view.recording.utterances:
        if spoken.end in ending and spoken.speaker != view.wearer:
            ending[spoken.end].append(spoken)
    events = [_make_event(view, anchor, span, timing, ending) for anchor, span in anchors]
    return sorted(events, key=lambda event: (event.family, event.anchor_ms))


def span_runs(view: View, span: tuple[int, int], protocol: Protocol) -> Runs:
    """Each person's speech in the span, with short gaps bridged."""
    runs = {
        person: intervals.union(intervals.clip(speech, *span), bridge_below_ms=protocol.bridge_below_ms)
        for person, speech in view.recording.speech.items()
    }
    wearer = runs.pop(view.wearer).tolist()
    return Runs(wearer, runs, intervals.union(*runs.values()).tolist())


def _anchors(runs: Runs, span: tuple[int, int]) -> Iterator[Boundary]:
    wearer_runs, others, joint = runs
    starters: dict[int, tuple[str, ...]] = collections.defaultdict(tuple)
    enders: dict[int, tuple[str, ...]] = collections.defaultdict(tuple)
    for person, own in others.items():
        for start, end in own.tolist():
            starters[start] += (person,)
            enders[end] += (person,)
    onsets = [start for start, _ in wearer_runs]
    for index, (start, end) in enumerate(joint):
        if end < span[1]:
            cutoff = pre_boundary_cutoff(end)
            begun = bisect.bisect_left(onsets, cutoff)
            blocked = BLOCKED["response"] if begun and wearer_runs[begun - 1][1] >= cutoff else None
            change = onsets[begun] if begun < len(onsets) else None
            rival = joint[index + 1][0] if index + 1 < len(joint) else None
            outcome = "resume" if rival is not None and set(enders[end]) & set(starters[rival]) else "handover"
            yield Boundary(
                family="response",
                time=end,
                run_began=start,
                blocked=blocked,
                change=change,
                rival=rival,
                rival_outcome=outcome,
                speakers=enders[end],
                run_ms=end - start,
            )
        begun = bisect.bisect_left(onsets, start)
        if begun and wearer_runs[begun - 1][1] > start:
            onset, offset = wearer_runs[begun - 1]
            blocked = BLOCKED["yield"] if index and joint[index - 1][1] >= pre_boundary_cutoff(start) else None
            yield Boundary(
                family="yield",
                time=start,
                run_began=onset,
                blocked=blocked,
                change=offset,
                rival=end,
                rival_outcome="hold",
                speakers=starters[start],
                run_ms=end - start,
            )


def exclusion(anchor: Boundary, span: tuple[int, int], cutoff: int, window: int) -> str | None:
    """The first of the protocol's reasons not to score an anchor from this cutoff, if any applies."""
    pre_cutoff = pre_boundary_cutoff(anchor.time)
    if pre_cutoff - ROW_MS < span[0]:
        return "edge"
    if anchor.run_began >= pre_cutoff:
        return "not_observed"
    if anchor.blocked:
        return anchor.blocked
    if window < 1:
        return "edge"
    if anchor.change is not None and anchor.change < cutoff:
        return "wearer_changed"
    if anchor.rival is not None and anchor.rival < cutoff:
        return "zero_window"
    if anchor.change is not None and anchor.change == anchor.rival and anchor.change < cutoff + window * ROW_MS:
        return "simultaneous"
    return None


def _outcome(anchor: Boundary, cutoff: int, window: int) -> tuple[str, int]:
    contenders = ((anchor.change, anchor.family), (anchor.rival, anchor.rival_outcome))
    seen = [(time, name) for time, name in contenders if time is not None and time < cutoff + window * ROW_MS]
    if not seen:
        return "timeout" if window == HORIZONS else "censored", window
    time, name = min(seen)
    return name, (time - cutoff) // ROW_MS + 1


def _make_event(
    view: View, anchor: Boundary, span: tuple[int, int], timing: Timing, ending: Mapping[int, list[Utterance]]
) -> Event:
    cutoff = cutoff_of(anchor.time, timing)
    window = observed_bins(cutoff, span[1])
    excluded = exclusion(anchor, span, cutoff, window)
    outcome, outcome_bin = (None, None) if excluded else _outcome(anchor, cutoff, window)
    ended = ending[anchor.time] if anchor.family == "response" else []
    return Event(
        recording=view.recording.name,
        wearer=view.wearer,
        family=anchor.family,
        anchor_ms=anchor.time,
        source_row=None if excluded else cutoff // ROW_MS - 1,
        outcome=outcome,
        bin=outcome_bin,
        addressee=common_addressee(ended, view.wearer) if ended else None,
        excluded=excluded,
        window=None if excluded else window,
        change_ms=anchor.change,
        rival_ms=anchor.rival,
        speakers=anchor.speakers,
        run_ms=anchor.run_ms,
        targets=tuple(sorted({name for spoken in ended for name in spoken.target or ()})),
    )
