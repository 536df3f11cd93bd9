"""The event audit: random stretches of time, in which two separate derivations must list the very same anchors."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.progress import progress
from floorjax.base.tables import Finding, Table
from floorjax.base.writing import write_stored
from floorjax.evaluation.caveats import data_caveats
from floorjax.protocol.brute_force import Derived, derive
from floorjax.protocol.events import Event, find_events
from floorjax.protocol.settings import PROTOCOL_IDS, Timing
from floorjax.report.document import Part, write_report
from floorjax.store.prepared import PreparedDataset
from floorjax.timeline.clock import ROW_MS
from floorjax.timeline.recording import View

FORMAT = 1
STRETCH_MS = 10_000
MAX_DRAWN = 200

Disagreement = tuple[str, str, str, int, str]  # view, timing, family, anchor and what differs


def audit(
    data: PreparedDataset, names: Sequence[str], out: Path, seed: int = 0, sample: int = 100, drawn: int = MAX_DRAWN
) -> int:
    """Checks at least `sample` events, or all if there are fewer, and every excluded anchor among them.

    Returns how many events were checked. The report is written whether or not the audit passes.
    """
    rng = np.random.default_rng(seed)
    events_of = functools.lru_cache(maxsize=1024)(
        lambda name, index, timing: find_events(data.recording(name).views[index], timing, data.protocol)
    )
    checked: list[tuple[View, Event]] = []
    disagreements: list[Disagreement] = []
    anchors = 0
    for name, index, start in progress(_stretches(data, names, rng), "auditing, stretches"):
        view = data.recording(name).views[index]
        for timing in PROTOCOL_IDS:
            found = [event for event in events_of(name, index, timing) if 0 <= event.anchor_ms - start < STRETCH_MS]
            derived = list(derive(view, timing, data.protocol.bridge_below_ms, start, start + STRETCH_MS))
            disagreements += _compare(view, timing, found, derived)
            if timing == "pre":
                anchors += len(derived)
                checked += [(view, event) for event in found if not event.excluded]
        if len(checked) >= sample:
            break
    summary = {"events": len(checked), "anchors": anchors, "disagreements": len(disagreements), "seed": seed}
    write_stored(out / "audit.json", FORMAT, {**summary, "data": data.fingerprint})
    lines = [
        f"{len(checked)} events among {anchors} anchors were derived again under both timings (seed {seed}).",
        *([f"These recordings hold no more; {sample} were asked for."] if len(checked) < sample else []),
    ]
    finding = f"{len(disagreements) or 'No'} disagreements" if checked or disagreements else "No events to check"
    parts: list[Part] = [Finding(finding, lines)]
    if disagreements:
        columns = ["view", "timing", "family", "anchor ms", "difference"]
        parts.append(Table("disagreements", "Disagreements", columns, disagreements))
    if drawn:
        from floorjax.report.timelines import timeline_sheet  # Matplotlib is slow to import

        chosen = rng.permutation(len(checked))[: min(sample, drawn)]
        parts += timeline_sheet([checked[index] for index in sorted(chosen)])
    report = write_report(out, "Event audit", data_caveats(data), parts)
    if disagreements:
        where, when, family, anchor, difference = disagreements[0]
        raise FloorjaxError(
            f"{report}: the event audit found {len(disagreements)} disagreements; the first is {where}'s {family} "
            f"anchor at {anchor} ms ({when}-boundary): {difference}"
        )
    if not checked:
        raise FloorjaxError(f"{report}: the audit has not passed, since there is no event to check in {listed(names)}")
    return len(checked)


def _stretches(data: PreparedDataset, names: Sequence[str], rng: np.random.Generator) -> Iterator[tuple[str, int, int]]:
    """Recording, view and start, in random order. Drawing time, not listed events, is what finds a missing anchor."""
    stretches = [
        (name, index, start)
        for name in names
        for index in range(len(data.entries[name].views))
        for start in range(0, (data.entries[name].rows + 1) * ROW_MS, STRETCH_MS)
    ]
    return (stretches[index] for index in rng.permutation(len(stretches)))


def _compare(view: View, timing: Timing, found: list[Event], derived: list[Derived]) -> Iterator[Disagreement]:
    unmatched = {(each.family, each.anchor_ms): each for each in derived}
    for event in found:
        if (counterpart := unmatched.pop((event.family, event.anchor_ms), None)) is None:
            differences = ["listed, but brute force finds no such anchor"]
        else:
            differences = [
                f"{field} is {getattr(event, field)}, but {value} by brute force"
                for field, value in counterpart._asdict().items()
                if getattr(event, field) != value
            ]
        if differences:
            yield view.name, timing, event.family, event.anchor_ms, "; ".join(differences)
    for family, anchor in unmatched:
        yield view.name, timing, family, anchor, "found by brute force, but not listed"
