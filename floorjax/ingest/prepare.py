"""Turns a corpus into a prepared dataset: timelines, splits and streams."""

import collections
import dataclasses
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_folder
from floorjax.base.locks import lock_output_dir
from floorjax.base.progress import note, progress
from floorjax.base.writing import write_stored
from floorjax.corpora.corpus import Corpus
from floorjax.features.oracle import oracle_streams
from floorjax.features.stream import Block, StreamSpec
from floorjax.protocol.settings import Protocol
from floorjax.protocol.splits import SPLITS, UNUSED, default_split
from floorjax.store import prepared
from floorjax.store.prepared import Entry, Manifest, PreparedDataset
from floorjax.store.streams import add_stream, stream_names
from floorjax.store.timelines import write_timeline
from floorjax.timeline.recording import Recording, natural_order

MAX_VIEW_HOURS = 20_000


def prepare(
    corpus: Corpus,
    out: Path,
    split: Mapping[str, str] | None = None,
    protocol: Protocol = Protocol(),
    streams: Iterable[tuple[StreamSpec, Iterable[Block]]] = (),
) -> PreparedDataset:
    """Writes `corpus`, its oracle streams and `streams` to `out`. Run again, it adds only what is missing."""
    recordings = sorted(corpus.recordings, key=lambda recording: natural_order(recording.name))
    _check(corpus.name, recordings)
    if any(recording.gaze for recording in recordings) and _prepared_without_gaze(out):
        note(f"{out} was prepared without gaze, and stays as it is; for gaze, prepare into a new folder")
        recordings = [dataclasses.replace(recording, gaze=()) for recording in recordings]
    split = split or corpus.own_split or default_split({recording.name: recording.group for recording in recordings})
    notes = [*corpus.notes, *_split_notes(split, recordings)]
    for line in notes:
        note(line)
    with tempfile.TemporaryDirectory() as private:
        scratch = Path(private, prepared.TIMELINES)  # a copy of the folder itself would be closed to other users
        for recording in progress(recordings, "timelines"):
            write_timeline(scratch, recording)
        manifest = Manifest(
            corpus=corpus.name,
            protocol=protocol,
            recordings=tuple(_entry(recording, split.get(recording.name, UNUSED)) for recording in recordings),
            timelines_hash=hash_folder(scratch),
            notes=tuple(notes),
            caveats=tuple(corpus.caveats),
            media_folder=str(corpus.media_folder.resolve()) if corpus.media_folder else None,
        )
        streams = [*oracle_streams(recordings), *streams]
        job = {
            "kind": "data",
            **manifest.model_dump(mode="json", include={"corpus", "protocol", "timelines_hash"}),
            "splits": {entry.name: entry.split for entry in manifest.recordings},
            "streams": {spec.name: spec.plain() for spec, _ in streams},
        }
        with lock_output_dir(out, job, schema=Manifest):
            if not (out / prepared.MANIFEST).exists():
                shutil.copytree(scratch, out / prepared.TIMELINES, dirs_exist_ok=True)
                write_stored(out / prepared.MANIFEST, prepared.FORMAT, manifest.plain())
            data = PreparedDataset(out)
            for spec, blocks in streams:
                if spec.name not in stream_names(data):
                    add_stream(data, spec, blocks)
    return data


def _prepared_without_gaze(out: Path) -> bool:
    """Gaze would change the dataset's fingerprint, and so part it from its runs."""
    return (out / prepared.MANIFEST).is_file() and not any(x.has_gaze for x in PreparedDataset(out).entries.values())


def _check(corpus: str, recordings: list[Recording]) -> None:
    if not any(recording.row_spans and recording.wearers for recording in recordings):
        raise FloorjaxError(f"the {corpus} source holds no recording with a wearer and a whole 200 ms row")
    if (hours := sum(each.duration_ms * len(each.wearers) for each in recordings) // 3_600_000) > MAX_VIEW_HOURS:
        raise FloorjaxError(f"the {corpus} source has {hours} hours over all its views; the limit is {MAX_VIEW_HOURS}")
    # Names become file names, and some file systems ignore letter case.
    for names in ([each.name for each in recordings], [view.name for each in recordings for view in each.views]):
        counts = collections.Counter(name.casefold() for name in names)
        if repeated := [name for name in names if counts[name.casefold()] > 1]:
            raise FloorjaxError(f"these names occur twice, or differ only in letter case: {listed(repeated)}")


def _split_notes(split: Mapping[str, str], recordings: list[Recording]) -> list[str]:
    present = {recording.name for recording in recordings}
    if not present & set(split):
        raise FloorjaxError(f"the split names {listed(split)}, but the recordings are {listed(sorted(present))}")
    notes = []
    for name in SPLITS:
        if absent := [recording for recording, its in split.items() if its == name and recording not in present]:
            notes.append(f"{len(absent)} {name} recordings of the split are absent: {listed(absent)}")
    if unused := sorted(present - set(split)):
        notes.append(f"{len(unused)} recordings are in no split: {listed(unused)}")
    splits_of: dict[str, set[str]] = collections.defaultdict(set)
    for each in recordings:
        splits_of[each.group] |= {split.get(each.name, UNUSED)} & set(SPLITS)
    if shared := [group for group, its in splits_of.items() if len(its) > 1]:
        notes.append(f"{len(shared)} groups (videos or meeting series) are in more than one split: {listed(shared)}")
    return notes


def _entry(recording: Recording, split: str) -> Entry:
    return Entry(
        name=recording.name,
        split=split,
        group=recording.group,
        rows=recording.rows,
        row_spans=tuple((rows.start, rows.stop) for rows in recording.row_spans),
        views=tuple(view.name for view in recording.views),
        identities=tuple(sorted(recording.identities.values())),
        has_addressees=recording.has_addressees,
        has_gaze=bool(recording.gaze),
    )
