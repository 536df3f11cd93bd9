"""Exported labels as protocol events, so that the one evaluator can score them."""

import bisect
import collections
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from floorjax.annotation import items
from floorjax.annotation.items import Item
from floorjax.annotation.mining.mine import check_unchanged
from floorjax.annotation.outcomes import CONFIRMED, EXPORT_FORMAT
from floorjax.annotation.transcript import Span
from floorjax.annotation.vocabulary import EVENT, EXCLUDE, Label, checked_label
from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.hashing import hash_value
from floorjax.base.progress import progress
from floorjax.protocol.addressees import common_addressee
from floorjax.protocol.events import (
    BLOCKED,
    Boundary,
    Event,
    Runs,
    cutoff_of,
    exclusion,
    observed_bins,
    pre_boundary_cutoff,
    span_runs,
)
from floorjax.protocol.settings import Protocol, Timing
from floorjax.store.prepared import PreparedDataset
from floorjax.timeline.clock import HORIZONS, ROW_MS
from floorjax.timeline.recording import Utterance, View

NO_RELEASE, LATE = "no_release", "change_after_2s"
MAX_ROW_CHARACTERS = 1 << 24


class Anchor(NamedTuple):
    """The boundary that an event is forecast from: its time in ms, its run, and any reason not to score it."""

    time: int
    speaker: str
    run_ms: int
    unusable: str | None = None


class Labelled(NamedTuple):
    """An item labelled as an event or hard negative, with its anchor, its outcome and its valid span in ms."""

    item: Item
    label: Label
    anchor: Anchor
    outcome: str  # if it falls inside the observed window
    outcome_ms: int
    span: Span


class Confirmed:
    """The events and hard negatives that people confirmed in some recordings. `suggested` takes pre-labels instead."""

    def __init__(self, path: Path, data: PreparedDataset, names: Sequence[str], suggested: bool = False) -> None:
        self.by_view: dict[tuple[str, str], list[Labelled]] = collections.defaultdict(list)
        self.passed_over: collections.Counter[str] = collections.Counter()
        self.protocols: set[str | None] = set()
        self.sources: set[str] = set()
        wanted, digests, seen = set(names), set(), set()
        for place, row in _rows(path):
            with error_context(
                f"{place} is not a row of an export", LookupError, TypeError, ValueError, AttributeError
            ):
                if row["format"] != EXPORT_FORMAT:
                    raise FloorjaxError(f"has format {row['format']!r}, but this floorjax reads {EXPORT_FORMAT}")
                if not row["id"].startswith(
                    items.item_id(row["recording"], row["wearer"], row["kind"], row["time_ms"])
                ):
                    raise FloorjaxError(f"its recording, wearer, kind or time is not that of its ID, {row['id']}")
                if row["recording"] not in wanted:
                    continue
                if row["id"] in seen:
                    raise FloorjaxError(f"{row['id']} is there twice; merge the stores, then export once")
                seen.add(row["id"])
                digests.add((row["recording"], row["transcript_digest"]))
                self._add(row, suggested)
        for name, digest in sorted(digests):
            check_unchanged(data, name, digest, path)
        if not self.by_view:
            rest = listed(f"{count} {why}" for why, count in sorted(self.passed_over.items()))
            raise FloorjaxError(
                f"{path}: has no {'suggested' if suggested else 'human-confirmed'} event or hard negative in "
                f"{listed(names, 3)}, so there is no score (other items there: {rest})"
            )

    def _add(self, row: dict[str, Any], suggested: bool) -> None:
        given = row["suggestion"] if suggested else row["label"] if row["status"] == CONFIRMED else None
        if not given:
            self.passed_over[row["status"]] += 1
            return
        item = Item._make(row[field] for field in Item._fields)
        label = checked_label(item, given["subtype"], given["choice"], may_disagree=True)
        if label.verdict == EXCLUDE:
            self.passed_over["excluded"] += 1
            return
        self.by_view[item.recording, item.wearer].append(_labelled(item, label))
        self.protocols.add(row["protocol"])
        if suggested:
            self.sources.add(given["source"])

    @property
    def digest(self) -> str:
        """A short hash of the IDs and labels of the events and hard negatives."""
        return hash_value(sorted((x.item.id, *x.label) for own in self.by_view.values() for x in own))[:16]

    def events_of(self, view: View, timing: Timing, protocol: Protocol) -> list[Event]:
        """A view's labelled items as protocol events. It has the signature of `find_events`, which it replaces."""
        return [event for _, event in self.labelled_events(view, timing, protocol)]

    def labelled_events(self, view: View, timing: Timing, protocol: Protocol) -> list[tuple[Labelled, Event]]:
        """A view's labelled items, each with its protocol event, ordered by family and anchor time."""
        ending: dict[tuple[str, int], list[Utterance]] = collections.defaultdict(list)
        for spoken in view.recording.utterances:
            ending[spoken.speaker, spoken.end].append(spoken)
        own = self.by_view.get((view.recording.name, view.wearer), [])
        runs = {span: span_runs(view, span, protocol) for span in {labelled.span for labelled in own}}
        pairs = [(labelled, _event(labelled, timing, ending, runs[labelled.span])) for labelled in own]
        pairs.sort(key=lambda pair: (pair[1].family, pair[1].anchor_ms, pair[0].item.id))
        return list(_deduplicate_rows(pairs))


def _rows(path: Path) -> Iterator[tuple[str, Any]]:
    """Yields (place, row) of an export line by line, since a whole corpus's export can be a gigabyte."""
    if not path.is_file():
        raise FloorjaxError(f"{path}: no such file")
    with error_context(f"{path}: not JSON lines in UTF-8", UnicodeError), path.open(encoding="utf-8-sig") as file:
        lines = progress(iter(lambda: file.readline(MAX_ROW_CHARACTERS), ""), f"reading {path.name}")
        for number, line in enumerate(lines, start=1):
            if line.strip():
                with error_context(f"line {number}", ValueError, RecursionError):
                    row = json.loads(line)
                yield f"{path}, line {number}", row


def _labelled(item: Item, label: Label) -> Labelled:
    facts, anchor = item.facts, _anchor(item, label)
    if item.kind == items.ENTRY:
        outcome, outcome_ms = "response" if label.verdict == EVENT else "no_entry", item.time_ms
    elif item.kind == items.YIELD:
        outcome, outcome_ms = "yield", item.time_ms
    elif label.type == "false_entry":
        outcome, outcome_ms = "resume" if label.subtype == "speaker_continues" else "handover", facts["next_start_ms"]
    else:
        outcome, outcome_ms = "hold", facts["run_end_ms"]
    start, end = facts["span_ms"]
    return Labelled(item=item, label=label, anchor=anchor, outcome=outcome, outcome_ms=outcome_ms, span=(start, end))


def _anchor(item: Item, label: Label) -> Anchor:
    facts, options = item.facts, item.options
    own = Anchor(item.time_ms, facts["speaker"], facts["run_end_ms"] - facts["run_start_ms"])
    if item.kind not in (items.ENTRY, items.YIELD):
        return own
    choice = next(iter(options)) if item.kind == items.YIELD and len(options) == 1 else label.choice
    if choice is None and item.kind == items.YIELD:
        return own._replace(unusable="competitor_not_chosen" if options else "no_competitor")
    if choice is None:
        return own._replace(unusable=NO_RELEASE)
    option = options[choice]
    broken = option.get("onset_intervenes") or option.get("wearer_speech_intervenes")
    return Anchor(option["time_ms"], option["speaker"], option["run_ms"], "speech_intervenes" if broken else None)


def _event(labelled: Labelled, timing: Timing, ending: Mapping[tuple[str, int], list[Utterance]], runs: Runs) -> Event:
    item, label, anchor, outcome, outcome_ms, span = labelled
    family = "yield" if outcome in ("yield", "hold") else "response"
    cutoff = cutoff_of(anchor.time, timing)
    window = observed_bins(cutoff, span[1])
    seen = outcome_ms < cutoff + window * ROW_MS
    ended = ending[anchor.speaker, anchor.time] if family == "response" and anchor.speaker != item.wearer else []
    event = Event(
        recording=item.recording,
        wearer=item.wearer,
        family=family,
        anchor_ms=anchor.time,
        source_row=cutoff // ROW_MS - 1,
        outcome=outcome if seen else "timeout" if window == HORIZONS else "censored",
        bin=(outcome_ms - cutoff) // ROW_MS + 1 if seen else window,
        addressee=common_addressee(ended, item.wearer) if family == "response" else None,
        excluded=None,
        window=window,
        change_ms=outcome_ms if label.verdict == EVENT else None,
        rival_ms=None if label.verdict == EVENT else outcome_ms,
        speakers=(anchor.speaker,),
        run_ms=anchor.run_ms,
        targets=tuple(sorted({name for spoken in ended for name in spoken.target or ()})),
    )
    reason = anchor.unusable or exclusion(_as_boundary(labelled, family, runs), span, cutoff, window)
    if not reason and label.verdict == EVENT and event.outcome == "timeout":
        reason = LATE
    return _excluded(event, reason) if reason else event


def _as_boundary(labelled: Labelled, family: str, runs: Runs) -> Boundary:
    """What the protocol's exclusions ask of an anchor. The confirmed outcome stands for the change or the rival."""
    time, cutoff = labelled.anchor.time, pre_boundary_cutoff(labelled.anchor.time)
    if family == "response":
        began, blocked = _latest_before(runs.joint, time)[0], _latest_before(runs.wearer, cutoff)[1] >= cutoff
    else:
        previous = _latest_before(runs.joint, _latest_before(runs.joint, time + 1)[0])  # to the competitor's joint run
        began, blocked = _latest_before(runs.wearer, time)[0], previous[1] >= cutoff
    by_wearer = labelled.item.kind in (items.ENTRY, items.YIELD)
    return Boundary(
        family=family,
        time=time,
        run_began=began if began >= 0 else time,
        blocked=BLOCKED[family] if blocked else None,
        change=labelled.outcome_ms if by_wearer else None,
        rival=None if by_wearer else labelled.outcome_ms,
        rival_outcome=labelled.outcome,
        speakers=(labelled.anchor.speaker,),
        run_ms=labelled.anchor.run_ms,
    )


def _latest_before(runs: list[list[int]], time: int) -> list[int]:
    """The last run that began before this time, or one that lies before the recording."""
    begun = bisect.bisect_left(runs, [time])
    return runs[begun - 1] if begun else [-1, -1]


def _excluded(event: Event, reason: str) -> Event:
    return event._replace(source_row=None, outcome=None, bin=None, window=None, excluded=reason)


def _deduplicate_rows(pairs: Sequence[tuple[Labelled, Event]]) -> Iterator[tuple[Labelled, Event]]:
    """A source row has one score, so it counts once in a family, and not at all if its labels contradict each other."""
    verdicts = collections.defaultdict(set)
    for labelled, event in pairs:
        verdicts[event.family, event.source_row].add(labelled.label.verdict)
    used = set()
    for labelled, event in pairs:
        row = event.family, event.source_row
        if event.excluded:
            yield labelled, event
        elif len(verdicts[row]) > 1:
            yield labelled, _excluded(event, "labels_conflict")
        else:
            yield labelled, _excluded(event, "row_already_used") if row in used else event
        used.add(row)
