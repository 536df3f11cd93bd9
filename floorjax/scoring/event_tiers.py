"""A dataset's speech and events as tiers."""

import collections
from collections.abc import Iterable, Sequence

from floorjax.corpora.tier_writing import Sheet, linkable, marks_tier, speech_tier
from floorjax.protocol.events import FAMILIES, Event
from floorjax.store.prepared import PreparedDataset
from floorjax.timeline.tiers import Annotation


def event_sheets(data: PreparedDataset, names: Sequence[str], events: Iterable[Event]) -> dict[str, Sheet]:
    """By recording: a tier of each person's speech, and one of each wearer's anchors in each family."""
    marks = collections.defaultdict(list)
    for event in events:
        marks[event.recording, event.wearer, event.family].append((event.anchor_ms, _label(event)))
    sheets = {}
    for name in names:
        recording = data.recording(name)
        tiers = [
            speech_tier(
                person, (Annotation(x.start, x.end, x.text) for x in recording.utterances if x.speaker == person)
            )
            for person in recording.participants
        ]
        for wearer in recording.wearers:
            tiers += [marks_tier(f"{family}@{wearer}", marks[name, wearer, family]) for family in FAMILIES]
        sheets[name] = Sheet(tiers, recording.duration_ms, linkable(recording.media, data.manifest.media_folder))
    return sheets


def _label(event: Event) -> str:
    outcome = f"excluded: {event.excluded}" if event.excluded else f"{event.outcome}, bin {event.bin}"
    return outcome if event.addressee in (None, "unknown") else f"{outcome}, addressee {event.addressee}"
