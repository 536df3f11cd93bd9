"""Scores pre-labels against a corpus's own backchannel labels. No other part of annotation reads those."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

from floorjax.annotation import items
from floorjax.annotation.mining.mine import check_unchanged
from floorjax.annotation.store import Store
from floorjax.annotation.suggestions import suggestion_for
from floorjax.annotation.vocabulary import BACKCHANNEL
from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.progress import progress
from floorjax.store.ledger import held_out
from floorjax.store.prepared import PreparedDataset
from floorjax.timeline import intervals

_LISTENER = "listener_backchannel"
_SUBTYPES = {items.ENTRY: BACKCHANNEL, items.SHORT_OVERLAP: _LISTENER, items.LONG_OVERLAP: _LISTENER}


class CountKey(NamedTuple):
    """What backchannel counts are grouped by."""

    source: str
    split: str
    subtype: str


def backchannel_counts(
    store: Store, data: PreparedDataset, names: Sequence[str]
) -> dict[CountKey, collections.Counter]:
    """Counts runs by (suggested as a backchannel, a backchannel in every word by the corpus's labels).

    Test recordings are left out, as are those without such labels.
    """
    counts: dict[CountKey, collections.Counter] = collections.defaultdict(collections.Counter)
    if absent := [name for name in names if name not in data.entries]:
        raise FloorjaxError(f"{data.folder}: lacks {listed(absent)}, which {store.folder} was mined from")
    digests = store.digests
    tested = held_out(data, names)
    for name in progress([name for name in names if name not in tested], "backchannel labels"):
        check_unchanged(data, name, digests[name], store.folder)
        recording = data.recording(name)
        others = [spoken for spoken in recording.utterances if spoken.act != "backchannel"]
        if len(others) == len(recording.utterances):
            continue
        other_speech = {
            person: intervals.union([(spoken.start, spoken.end) for spoken in others if spoken.speaker == person])
            for person in recording.participants
        }
        for item in store.items_of(name):
            if (subtype := _SUBTYPES.get(item.kind)) and (suggestion := suggestion_for(store, item)):
                facts = item.facts
                reference = not len(
                    intervals.clip(other_speech[facts["speaker"]], facts["run_start_ms"], facts["run_end_ms"])
                )
                key = CountKey(suggestion.source, data.entries[name].split, subtype)
                counts[key][suggestion.label.subtype == subtype, reference] += 1
    return dict(sorted(counts.items()))
