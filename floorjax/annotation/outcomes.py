"""Where each item stands, given every pre-label and decision; and the export of that."""

import filecmp
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from floorjax.annotation import frozen
from floorjax.annotation.decisions import DISPUTES, REVIEW, Decision, Log, in_order
from floorjax.annotation.items import Item
from floorjax.annotation.store import Selection, Store
from floorjax.annotation.suggestions import Suggestion, suggestion_for
from floorjax.annotation.vocabulary import BACKCHANNEL, BACKCHANNEL_OFFSET, Label
from floorjax.base.errors import FloorjaxError
from floorjax.base.progress import progress
from floorjax.base.writing import atomic_file

EXPORT_FORMAT = 1
UNREVIEWED, CONFIRMED, DISPUTED = "unreviewed", "confirmed", "disputed"


class Consensus(NamedTuple):
    """An item's review status, its confirmed label if any, and the decisions behind them.

    Blind labels only measure agreement, and play no part in it.
    """

    status: str
    label: Label | None = None
    decisions: tuple[Decision, ...] = ()
    by_onset: bool = False  # it is the offset of a confirmed backchannel
    settled_by: str | None = None  # who ruled on its dispute


class Outcome(NamedTuple):
    """An item with its suggestion and its reviewers' consensus."""

    item: Item
    suggestion: Suggestion | None
    consensus: Consensus


def consensus_on(log: Log, item: str, onset: str | None = None) -> Consensus:
    """Combines the decisions on an item: it is confirmed if all that stand agree.

    `onset` is the item at the start of the same run: a confirmed backchannel there settles this offset too.
    """
    if onset and (start := consensus_on(log, onset)).label and start.label.subtype == BACKCHANNEL:
        return Consensus(CONFIRMED, Label(BACKCHANNEL_OFFSET), start.decisions, by_onset=True)
    if item not in log.by_subject or not (live := log.live(item, REVIEW, DISPUTES)):
        return Consensus(UNREVIEWED)
    decisions = _standing(live)
    if len({decision.label for decision in decisions}) > 1:
        return Consensus(DISPUTED, None, decisions)
    ruler = next((decision.reviewer for decision in reversed(live) if decision.mode == DISPUTES), None)
    return Consensus(CONFIRMED, decisions[0].label, decisions, settled_by=ruler)


def _standing(live: Sequence[Decision]) -> tuple[Decision, ...]:
    """Each person's latest decision that no ruling overrules.

    A ruling lists what it overrules, so a label or a ruling that its author never saw opens the dispute again.
    """
    overruled: set[str] = set()
    for index, decision in enumerate(live):
        if decision.mode == DISPUTES:
            # The first release's rulings have no list, and overrule all that came before.
            overruled.update(decision.body.get("overrules", [earlier.id for earlier in live[:index]]))
    return tuple({decision.reviewer: decision for decision in live if decision.id not in overruled}.values())


def set_aside(log: Log, offset: str) -> list[Decision]:
    """The decisions on an offset that do not count while its onset is a confirmed backchannel."""
    return [each for each in consensus_on(log, offset).decisions if each.label.subtype != BACKCHANNEL_OFFSET]


def reviews_of(log: Log, item: str, onset: str | None) -> dict[str, Label]:
    """Each reviewer's own label for an item, by reviewer. Calling an onset a backchannel labels its offset too."""
    implied = [each for each in log.latest(onset, REVIEW).values() if each.label.subtype == BACKCHANNEL]
    decisions = sorted([*implied, *log.live(item, REVIEW)], key=in_order)
    return {each.reviewer: each.label if each.subject == item else Label(BACKCHANNEL_OFFSET) for each in decisions}


def outcome_of(log: Log, item: Item) -> Outcome:
    """An item's suggestion and consensus. A backchannel's offset is suggested as `backchannel_offset`."""
    suggestion = suggestion_for(log.store, item)
    if suggestion and item.onset and (onset := log.store.item(item.onset)):
        _, suggested, consensus = outcome_of(log, onset)
        if (label := consensus.label or (suggested and suggested.label)) and label.subtype == BACKCHANNEL:
            suggestion = suggestion._replace(overruled=Label(BACKCHANNEL_OFFSET))
    return Outcome(item, suggestion, consensus_on(log, item.id, item.onset))


def outcomes(log: Log, ids: Sequence[str], label: str) -> Iterator[Outcome]:
    """Yields the outcome of each item, with a progress bar titled `label`."""
    return (outcome_of(log, item) for item in progress(log.store.selected(ids), label, len(ids)))


def count_disputes(store: Store) -> int:
    """How many of the store's items are disputed."""
    log = Log(store)
    return sum(consensus_on(log, item, onset).status == DISPUTED for item, onset in store.select(Selection()).items())


def export(store: Store, selection: Selection, out: Path, only_confirmed: bool, overwrite: bool) -> tuple[int, int]:
    """Writes one JSON object an item. Returns how many there are, and how many of them people confirmed."""
    log, splits, digests = Log(store), store.splits, store.digests
    protocol = frozen.read_protocol(store).get("digest")
    confirmed = {
        item: consensus_on(log, item, onset).status == CONFIRMED for item, onset in store.select(selection).items()
    }
    ids = [item for item in confirmed if confirmed[item] or not only_confirmed]
    with atomic_file(out) as scratch:
        with scratch.open("w", encoding="ascii", newline="\n") as file:
            for item, suggestion, consensus in outcomes(log, ids, "exporting"):
                lines = store.transcript(item.recording).between(*item.context(store.settings))
                row = {
                    "format": EXPORT_FORMAT,
                    **{field: getattr(item, field) for field in ("id", "recording", "wearer", "kind", "time_ms")},
                    "split": splits[item.recording],
                    "status": consensus.status,
                    "label": consensus.label and consensus.label.plain(),
                    "reviewers": sorted(decision.reviewer for decision in consensus.decisions),
                    "suggestion": suggestion and suggestion.plain(),
                    "facts": item.facts,
                    "transcript": [line._asdict() for line in lines],
                    "transcript_digest": digests[item.recording],
                    "protocol": protocol,
                }
                if consensus.settled_by:
                    row["settled_by"] = consensus.settled_by
                file.write(json.dumps(row) + "\n")
        if out.exists() and not overwrite and not filecmp.cmp(out, scratch, shallow=False):
            raise FloorjaxError(f"{out}: exists with other content; choose another path or pass --overwrite")
    return len(ids), sum(confirmed.values())
