"""Finds items in raw speech boundaries: touching utterances are one run, and no gap is bridged."""

import bisect
import collections
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from floorjax.annotation import items
from floorjax.annotation.items import Item, Mining, item_id
from floorjax.annotation.transcript import Line, Span, Transcript

Found = tuple[str, int, str | None, dict[str, Any]]  # kind, time, the speaker if not the wearer, facts


class Run(NamedTuple):
    """One speaker's unbroken speech, in ms, with the addressees of its first and last lines."""

    start: int
    end: int
    speaker: str
    first_target: tuple[str, ...] | None
    last_target: tuple[str, ...] | None


class _Speech:
    """Some people's runs inside one span."""

    def __init__(self, runs: Mapping[str, Sequence[Run]]) -> None:
        self.runs = sorted((run for own in runs.values() for run in own), key=lambda run: run[:3])
        self._starts = [run.start for run in self.runs]
        self._people = [(own, [run.start for run in own], [run.end for run in own]) for own in runs.values()]

    def touching(self, start_ms: int, end_ms: int) -> list[Run]:
        """The runs that overlap or touch the interval, speaker by speaker."""
        return [
            run
            for own, starts, ends in self._people
            for run in own[bisect.bisect_left(ends, start_ms) : bisect.bisect_right(starts, end_ms)]
        ]

    def next_from(self, time_ms: int) -> Run | None:
        index = bisect.bisect_left(self._starts, time_ms)
        return self.runs[index] if index < len(self.runs) else None


def find_items(recording: str, transcript: Transcript, settings: Mining) -> Iterator[Item]:
    """Yields a recording's items for every wearer, one valid span at a time."""
    for span in transcript.spans:
        runs = _runs(transcript.between(*span))
        for wearer in transcript.wearers:
            own = _Speech({wearer: runs.get(wearer, [])})
            others = _Speech({person: theirs for person, theirs in runs.items() if person != wearer})
            for kind, time, speaker, facts in _find(own, others, span, settings):
                yield Item(
                    id=item_id(recording, wearer, kind, time, speaker),
                    recording=recording,
                    wearer=wearer,
                    kind=kind,
                    time_ms=time,
                    facts=facts,
                )


def _runs(lines: Sequence[Line]) -> dict[str, list[Run]]:
    runs: dict[str, list[Run]] = collections.defaultdict(list)
    for line in lines:
        own = runs[line.speaker]
        if not own or line.start > own[-1].end:
            own.append(Run(line.start, line.end, line.speaker, line.target, line.target))
        elif line.end > own[-1].end:
            own[-1] = own[-1]._replace(end=line.end, last_target=line.target)
    return dict(sorted(runs.items()))


def _find(own: _Speech, others: _Speech, span: Span, settings: Mining) -> Iterator[Found]:
    def found(kind: str, time: int, run: Run, speaker: str | None, facts: dict[str, Any]) -> Found:
        target = run.first_target if time == run.start else run.last_target
        common = {"speaker": run.speaker, "run_start_ms": run.start, "run_end_ms": run.end, "target": target}
        return kind, time, speaker, {**common, **facts, "span_ms": span}

    for index, run in enumerate(own.runs):
        previous_end = own.runs[index - 1].end if index else None
        yield found(items.ENTRY, run.start, run, None, _entry_facts(run, previous_end, others, settings))
        yield found(items.YIELD, run.end, run, None, _yield_facts(run, own, others, settings))
    for run in others.runs:
        if follower := _follower(run, own, others, settings):
            kind = items.PAUSE if follower.speaker == run.speaker else items.HANDOVER
            facts = {"next_speaker": follower.speaker, "next_start_ms": follower.start, "next_end_ms": follower.end}
            yield found(kind, run.end, run, run.speaker, {**facts, "gap_ms": follower.start - run.end})
        for turn in own.touching(run.start, run.start):
            if turn.start < run.start and run.end < turn.end:
                short = run.end - run.start <= settings.short_overlap_ms
                facts = {"wearer_start_ms": turn.start, "wearer_end_ms": turn.end, "overlap_ms": run.end - run.start}
                yield found(items.SHORT_OVERLAP if short else items.LONG_OVERLAP, run.start, run, run.speaker, facts)


def _option(run: Run, time_ms: int) -> dict[str, Any]:
    return {"id": f"{run.speaker}@{time_ms}", "speaker": run.speaker, "time_ms": time_ms, "run_ms": run.end - run.start}


def _entry_facts(run: Run, previous_end: int | None, others: _Speech, settings: Mining) -> dict[str, Any]:
    near = others.touching(run.start - settings.look_back_ms, run.start)
    releases = [
        {
            **_option(ended, ended.end),
            "delay_ms": run.start - ended.end,
            "target": ended.last_target,
            "wearer_speech_intervenes": previous_end is not None and previous_end > ended.end,
            "onset_intervenes": any(ended.end <= other.start < run.start for other in near),
            "concurrent_speech": any(other.start < ended.end < other.end for other in near),
        }
        for ended in sorted(near, key=lambda other: -other.end)
        if ended.end <= run.start
    ]
    talking = [other.speaker for other in near if other.start < run.start < other.end]
    return {"previous_wearer_end_ms": previous_end, "talking_at_onset": talking, "releases": releases}


def _yield_facts(run: Run, own: _Speech, others: _Speech, settings: Mining) -> dict[str, Any]:
    offset, slack, activity = run.end, settings.crossing_tolerance_ms, settings.activity_ms
    first, last = offset - settings.look_back_ms, offset + settings.look_ahead_ms
    near = others.touching(
        min(run.start, first, offset - max(slack, activity)), max(last, offset + max(slack, activity))
    )
    by_speaker: dict[str, list[Run]] = collections.defaultdict(list)
    for other in near:
        by_speaker[other.speaker].append(other)
    speakers = [
        {
            "speaker": speaker,
            "already_talking": any(each.start <= run.start < each.end for each in theirs),
            "began_during": any(run.start < each.start < offset for each in theirs),
            "active_before": any(each.start < offset and each.end > offset - activity for each in theirs),
            "active_after": any(each.start < offset + activity and each.end > offset for each in theirs),
            "crosses": any(each.start < offset < each.end for each in theirs),
            "crosses_with_tolerance": any(each.start - slack <= offset <= each.end + slack for each in theirs),
            "overlap_ms": sum(_overlap(each, run) for each in theirs),
        }
        for speaker, theirs in by_speaker.items()
    ]
    competitors = [
        {**_option(other, other.start), "overlap_ms": _overlap(other, run), "crosses": other.start < offset < other.end}
        for other in sorted(near, key=lambda other: -other.start)
        if run.start < other.start <= offset + slack and (other.start >= first or other.end >= offset - slack)
    ]
    following, resumed = others.next_from(offset), own.next_from(offset)
    return {
        "nearby_onsets": sorted([each.start, each.speaker] for each in near if first <= each.start <= last),
        "nearby_offsets": sorted([each.end, each.speaker] for each in near if first <= each.end <= last),
        "others": speakers,
        "next_onset": following and [following.start, following.speaker],
        "next_wearer_onset_ms": resumed and resumed.start,
        "competitors": competitors,
    }


def _overlap(one: Run, other: Run) -> int:
    return max(0, min(one.end, other.end) - max(one.start, other.start))


def _follower(run: Run, own: _Speech, others: _Speech, settings: Mining) -> Run | None:
    """Who speaks on after a non-wearer's run, in overlap or after a gap, if the wearer is silent meanwhile."""
    ongoing = [other for other in others.touching(run.end, run.end) if other.start < run.end < other.end]
    follower = min(ongoing, key=lambda other: other[:3]) if ongoing else others.next_from(run.end)
    if not follower or not run.start < follower.start <= run.end + settings.look_ahead_ms:
        return None
    first, last = sorted((run.end, follower.start))
    return None if any(turn.end > first for turn in own.touching(first, last)) else follower
