"""Recordings with the same annotation are one conversation on several microphones, and must not be parted."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

from floorjax.base.errors import FloorjaxError, listed
from floorjax.corpora.corpus import Corpus
from floorjax.protocol.splits import SPLITS
from floorjax.timeline.recording import Recording, natural_order


def find_twins(recordings: Sequence[Recording]) -> list[list[str]]:
    """Sets of recordings in which the speakers, whatever their names, have the very same speech."""
    alike = collections.defaultdict(list)
    for recording in recordings:
        if recording.annotation is not None:
            alike[recording.annotation].append(recording.name)
    return [sorted(names, key=natural_order) for names in alike.values() if len(names) > 1]


def with_twins_grouped(corpus: Corpus, twins: list[list[str]]) -> Corpus:
    """The corpus with each set of twins in one group, which default splits and folds keep whole."""
    if not twins:
        return corpus
    groups = {recording.name: recording.group for recording in corpus.recordings}
    for names in twins:
        joined = {groups[name] for name in names}
        first = min(joined, key=natural_order)
        groups = {name: first if group in joined else group for name, group in groups.items()}
    recordings = [
        x if x.group == groups[x.name] else dataclasses.replace(x, group=groups[x.name]) for x in corpus.recordings
    ]
    said = f"{sum(map(len, twins))} recordings have the annotation of another, and stay with it in one split and fold"
    notes = [*corpus.notes, f"{said}: {listed((' = '.join(names) for names in twins), 2)}"]
    return dataclasses.replace(corpus, recordings=recordings, notes=notes)


def check_twins(twins: list[list[str]], split: Mapping[str, str]) -> None:
    """Refuses a split that parts twins."""
    for names in twins:
        if len(sides := {split[name]: name for name in names if split.get(name) in SPLITS}) > 1:
            parted = " and ".join(f"{name} is in {side}" for side, name in sides.items())
            raise FloorjaxError(
                f"{parted}, but they have the same annotation, so they are one conversation; "
                "pass a --split that keeps them together, or leaves one out"
            )
