"""The events again, from the protocol's wording and with one character for each millisecond.

This is the one intended duplicate in floorjax: it checks events.py, so it must share no logic, and not even a clock
constant, with it. It uses no intervals and no lists of runs; it paints speech onto a tape and looks along it.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from floorjax.timeline.recording import GROUP, Utterance, View

_MARGIN_MS = 3000  # no rule looks further than this from its anchor, bridging apart


class Derived(NamedTuple):
    """An anchor, with the fields that `Event` has under the same names."""

    family: str
    anchor_ms: int
    speakers: tuple[str, ...]
    addressee: str | None
    excluded: str | None
    source_row: int | None = None
    window: int | None = None
    outcome: str | None = None
    bin: int | None = None


class _Tape:
    """Who is in a run (#) and who is not (.), at each millisecond of a part of one span."""

    def __init__(self, view: View, first: int, last: int, bridge_below_ms: int) -> None:
        self.first, self.last = first, last
        self.spoken = [each for each in view.recording.utterances if each.start < last and each.end > first]
        self.lanes = {}
        for person in view.recording.participants:
            lane = bytearray(b"." * (last - first))
            for each in self.spoken:
                if each.speaker == person:
                    start, end = max(each.start, first) - first, min(each.end, last) - first
                    lane[start:end] = b"#" * (end - start)
            for gap in re.finditer(rb"#(\.+)(?=#)", bytes(lane)):
                if len(gap[1]) < bridge_below_ms:
                    lane[gap.start(1) : gap.end(1)] = b"#" * len(gap[1])
            self.lanes[person] = lane
        self.wearer = self.lanes.pop(view.wearer)
        self.others = bytearray(b"." * (last - first))
        for lane in self.lanes.values():
            for run in re.finditer(rb"#+", lane):
                self.others[run.start() : run.end()] = run[0]

    def part(self, lane: bytearray, start: int, end: int) -> bytearray:
        return lane[max(start - self.first, 0) : end - self.first]

    def on(self, lane: bytearray, time: int) -> bool:
        return self.part(lane, time, time + 1) == b"#"

    def next(self, lane: bytearray, step: bytes, time: int) -> int | None:
        """The first time from `time` on that is the second millisecond of `step`."""
        found = lane.find(step, max(time - 1 - self.first, 0))
        return None if found < 0 else self.first + found + 1


def derive(view: View, timing: str, bridge_below_ms: int, start_ms: int, end_ms: int) -> Iterator[Derived]:
    """Yields every anchor in [start_ms, end_ms) with its outcome or exclusion, derived by brute force."""
    margin = _MARGIN_MS + bridge_below_ms
    for span in view.recording.spans:
        if span[0] >= end_ms or span[1] <= start_ms:
            continue
        tape = _Tape(view, max(span[0], start_ms - margin), min(span[1], end_ms + margin), bridge_below_ms)
        for family, step in (("response", b"#."), ("yield", b".#")):
            time = tape.next(tape.others, step, start_ms)
            while time is not None and time < end_ms:
                if family == "response" or tape.part(tape.wearer, time - 1, time + 1) == b"##":
                    yield _derive_anchor(view, tape, span, family, time, timing)
                time = tape.next(tape.others, step, time + 1)


def _derive_anchor(view: View, tape: _Tape, span: tuple[int, int], family: str, anchor: int, timing: str) -> Derived:
    pre = anchor - anchor % 200
    cutoff = {"pre": pre, "post": pre + 200}[timing]
    bins = [(edge, edge + 200) for edge in range(cutoff, cutoff + 2000, 200) if edge + 200 <= span[1]]
    if family == "response":
        ended = [each for each in tape.spoken if each.end == anchor and each.speaker != view.wearer]
        speakers = {each.speaker for each in ended}
        addressee = _addressee(ended, view.wearer)
        change, rival = tape.next(tape.wearer, b".#", pre), tape.next(tape.others, b".#", anchor)
        resumed = rival is not None and any(tape.on(tape.lanes[person], rival) for person in speakers)
        rival_outcome = "resume" if resumed else "handover"
        in_question = tape.part(tape.others, pre - 1, anchor)
    else:
        speakers = {person for person, lane in tape.lanes.items() if tape.on(lane, anchor)}
        addressee, rival_outcome = None, "hold"
        change, rival = tape.next(tape.wearer, b"#.", anchor), tape.next(tape.others, b"#.", anchor)
        in_question = tape.part(tape.wearer, pre - 1, anchor)
    rules = [
        ("edge", pre - 200 < span[0]),
        ("not_observed", b"." in in_question),
        ("wearer_active", family == "response" and tape.on(tape.wearer, pre - 1)),
        ("other_active", family == "yield" and b"#" in tape.part(tape.others, pre - 1, anchor)),
        ("edge", not bins),
        ("wearer_changed", change is not None and change < cutoff),
        ("zero_window", rival is not None and rival < cutoff),
        ("simultaneous", change == rival and any(change in range(*edges) for edges in bins)),
    ]
    ordered = tuple(person for person in view.recording.participants if person in speakers)
    excluded = next((reason for reason, holds in rules if holds), None)
    found = Derived(family=family, anchor_ms=anchor, speakers=ordered, addressee=addressee, excluded=excluded)
    if found.excluded:
        return found
    found = found._replace(source_row=(cutoff - 200) // 200, window=len(bins))
    for number, edges in enumerate(bins, start=1):
        for time in range(*edges):
            if time in (change, rival):
                return found._replace(outcome=family if time == change else rival_outcome, bin=number)
    return found._replace(outcome="censored" if len(bins) < 10 else "timeout", bin=len(bins))


def _addressee(ended: list[Utterance], wearer: str) -> str:
    answers = []
    for each in ended:
        named = set(each.target or ())
        table = {
            "wearer": named == {wearer},
            "third_party": bool(named) and not named & {wearer, GROUP},
            "multiple": named > {wearer} and GROUP not in named,
            "group": GROUP in named,
            "none": each.target == (),
            "unknown": each.target is None,
        }
        answers += [answer for answer, holds in table.items() if holds]
    return answers[0] if answers.count(answers[0]) == len(answers) else "unknown"
