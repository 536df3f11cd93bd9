"""A store's items as ELAN or Praat tiers, beside the speech that they were mined from."""

import collections
import json
from pathlib import Path

from floorjax.annotation.decisions import Log
from floorjax.annotation.outcomes import CONFIRMED, Outcome, outcomes
from floorjax.annotation.store import Selection, Store
from floorjax.corpora.tier_writing import Sheet, linkable, marks_tier, speech_tier, write_sheets
from floorjax.timeline.recording import MediaFile
from floorjax.timeline.tiers import Annotation, Tier


def export_tiers(
    store: Store, selection: Selection, out: Path, tier_format: str, only_confirmed: bool, overwrite: bool
) -> tuple[int, int]:
    """Writes a tier for each wearer and kind of item. Returns how many items there are, and how many are confirmed."""
    marks: dict[str, dict[str, list[tuple[int, str]]]] = {name: {} for name in store.recordings(selection.split)}
    counts: collections.Counter[bool] = collections.Counter()
    for outcome in outcomes(Log(store), list(store.select(selection)), "exporting"):
        item, is_confirmed = outcome.item, outcome.consensus.status == CONFIRMED
        if is_confirmed or not only_confirmed:
            marks[item.recording].setdefault(f"{item.kind}@{item.wearer}", []).append((item.time_ms, _label(outcome)))
            counts[is_confirmed] += 1
    sheets = {
        name: _sheet(store, name, [marks_tier(*tier) for tier in sorted(own.items())]) for name, own in marks.items()
    }
    write_sheets(out, tier_format, sheets, overwrite)
    return counts.total(), counts[True]


def _label(outcome: Outcome) -> str:
    """A suggestion never reads as a person's decision."""
    _, suggestion, consensus = outcome
    if consensus.label:
        return f"{consensus.status}: {consensus.label.subtype}"
    suggested = suggestion and f"; {suggestion.source} suggests {suggestion.label.subtype}"
    return consensus.status + (suggested or "")


def _sheet(store: Store, recording: str, items: list[Tier]) -> Sheet:
    transcript = store.transcript(recording)
    speech = [
        speech_tier(person, (Annotation(x.start, x.end, x.text) for x in transcript.lines if x.speaker == person))
        for person in transcript.participants
    ]
    ((listed,),) = store.query("SELECT media FROM recordings WHERE name = ?", recording)
    media = linkable([MediaFile(*entry) for entry in json.loads(listed)], store.get("media_folder"))
    return Sheet([*speech, *items], max((end for _, end in transcript.spans), default=0), media)
