"""Where each item stands, given every pre-label and decision; and the export of that."""

import filecmp
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from floorjax.annotation import frozen
from floorjax.annotation.decisions import DISPUTES, REVIEW, Decision, Log
from floorjax.annotation.items import Item
from floorjax.annotation.store import Selection, Store
from floorjax.annotation.suggestions import Suggestion, suggestion_for
from floorjax.annotation.vocabulary import BACKCHANNEL, BACKCHANNEL_OFFSET, Label
from floorjax.base.errors import FloorjaxError
from floorjax.base.progress import progress
from floorjax.base.writing import atomic_file

EXPORT_FORMAT = 1
UNREVIEWED, CONFIRMED, DISPUTED = "unreviewed", "confirmed", "disputed"


class Ruling(NamedTuple):
    """What people have made of an item. Blind labels only measure agreement, and play no part in it."""

    status: str
    label: Label | None = None
    decisions: tuple[Decision, ...] = ()
    by_onset: bool = False  # it is the offset of a confirmed backchannel


class Outcome(NamedTuple):
    item: Item
    suggestion: Suggestion | None
    ruling: Ruling


def ruling_on(log: Log, item: str, onset: str | None = None) -> Ruling:
    if onset and (start := ruling_on(log, onset)).label and start.label.subtype == BACKCHANNEL:
        return Ruling(CONFIRMED, Label(BACKCHANNEL_OFFSET), start.decisions, by_onset=True)
    if item not in log.by_subject:
        return Ruling(UNREVIEWED)
    settled = sorted(log.standing(item, DISPUTES).values(), key=lambda decision: (decision.time, decision.id))
    if not (decisions := tuple(settled[-1:] or log.standing(item, REVIEW).values())):
        return Ruling(UNREVIEWED)
    agreed = len({decision.label for decision in decisions}) == 1
    return Ruling(CONFIRMED, decisions[0].label, decisions) if agreed else Ruling(DISPUTED, None, decisions)


def outcome_of(log: Log, item: Item) -> Outcome:
    suggestion = suggestion_for(log.store, item)
    if suggestion and item.onset and (onset := log.store.item(item.onset)):
        _, suggested, ruling = outcome_of(log, onset)
        if (label := ruling.label or (suggested and suggested.label)) and label.subtype == BACKCHANNEL:
            suggestion = suggestion._replace(overruled=Label(BACKCHANNEL_OFFSET))
    return Outcome(item, suggestion, ruling_on(log, item.id, item.onset))


def outcomes(log: Log, ids: Sequence[str], label: str) -> Iterator[Outcome]:
    return (outcome_of(log, item) for item in progress(log.store.selected(ids), label, len(ids)))


def export(store: Store, selection: Selection, out: Path, only_confirmed: bool, overwrite: bool) -> tuple[int, int]:
    """Writes one JSON object an item. Returns how many there are, and how many of them people confirmed."""
    log, splits, digests = Log(store), store.splits, store.digests
    protocol = frozen.read_protocol(store).get("digest")
    confirmed = {
        item: ruling_on(log, item, onset).status == CONFIRMED for item, onset in store.select(selection).items()
    }
    ids = [item for item in confirmed if confirmed[item] or not only_confirmed]
    with atomic_file(out) as scratch:
        with scratch.open("w", encoding="ascii", newline="\n") as file:
            for item, suggestion, ruling in outcomes(log, ids, "exporting"):
                lines = store.transcript(item.recording).between(*item.context(store.settings))
                row = {
                    "format": EXPORT_FORMAT,
                    **{field: getattr(item, field) for field in ("id", "recording", "wearer", "kind", "time_ms")},
                    "split": splits[item.recording],
                    "status": ruling.status,
                    "label": ruling.label and ruling.label.plain(),
                    "reviewers": sorted(decision.reviewer for decision in ruling.decisions),
                    "suggestion": suggestion and suggestion.plain(),
                    "facts": item.facts,
                    "transcript": [line._asdict() for line in lines],
                    "transcript_digest": digests[item.recording],
                    "protocol": protocol,
                }
                file.write(json.dumps(row) + "\n")
        if out.exists() and not overwrite and not filecmp.cmp(out, scratch, shallow=False):
            raise FloorjaxError(f"{out}: exists with other content; choose another path or pass --overwrite")
    return len(ids), sum(confirmed.values())
