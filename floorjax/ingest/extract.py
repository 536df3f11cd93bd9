"""Adds streams to a prepared dataset from its media."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any, NamedTuple

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.hashing import hash_file
from floorjax.base.locks import exclusive
from floorjax.base.progress import note, progress
from floorjax.base.settings import differences, validated
from floorjax.corpora.registry import facts_of
from floorjax.extraction.catalogue import BACKBONES, EXTRACTORS, FACES, build
from floorjax.extraction.decoding import KINDS, VIDEO, Media, Wearer
from floorjax.extraction.extractor import Extractor, RecurrentExtractor, empty_window, encode_rows, kinds_needed
from floorjax.extraction.faces import annotated_faces, tracked_people
from floorjax.extraction.settings import DINO_WARNING, ExtractOptions
from floorjax.extraction.windows import Bin, span_windows
from floorjax.features.cues import FACE_CUES, detected_names
from floorjax.features.stream import StreamSpec
from floorjax.ingest.media import find_media
from floorjax.ingest.pieces import EXTRACTION, PIECE_ROWS, Pieces
from floorjax.ingest.wearers import Wearers
from floorjax.store.prepared import STREAMS, PreparedDataset
from floorjax.store.streams import Stream, add_stream, open_stream, stream_names
from floorjax.timeline.clock import ROW_MS
from floorjax.timeline.lengths import MAX_SLACK_ROWS
from floorjax.timeline.recording import MediaFile


@dataclasses.dataclass(frozen=True)
class Extraction:
    """What `floorjax extract` is asked to do."""

    backbone: str
    options: ExtractOptions = dataclasses.field(default_factory=ExtractOptions)
    streams: Sequence[str] = ()  # by default, all that the backbone and the corpus allow
    prefix: str = ""  # of the stored names
    shard: tuple[int, int] = (0, 1)  # this process's index, and the number of processes
    batch_size: int = 8
    device: str = ""
    wearers: Wearers = dataclasses.field(default_factory=Wearers)


class _Target(NamedTuple):
    output: str
    extractor: Extractor
    pieces: Pieces


def extract(data: PreparedDataset, media: Path | None, job: Extraction) -> list[Stream]:
    """Extracts and stores whatever is missing. Returns the streams, or none while other shards have work left."""
    files = find_media(data, media)
    targets = _targets(data, job, set(KINDS) - {file.kind for own in files.values() for file in own})
    names = _share(data, *job.shard)
    wearers = {}
    if any(target.extractor.per_view for target in targets):
        job.wearers.check_names(data)
        wearers = {view.name: job.wearers.of(view) for view in data.views(names)}
    _note_absent({name: files[name] for name in names}, [target.extractor for target in targets])
    for name in progress(names, "recordings"):
        with exclusive(data.folder / EXTRACTION / f".{name}.writing", name, wait=True):
            # Streams that all views share are made in the first one's pass over the media.
            for index, view in enumerate(data.entries[name].views):
                own = {target: view if target.extractor.per_view else name for target in targets}
                own = {target: key for target, key in own.items() if target.extractor.per_view or not index}
                _extract_recording(data, name, files[name], wearers.get(view, Wearer()), own, job)
    with exclusive(data.folder / EXTRACTION / ".storing", data.folder, wait=True):
        waiting = [target.pieces for target in targets if not _is_stored(data, target.pieces.spec)]
        keys = (
            (entry.name, pieces, key)
            for entry in data.entries.values()
            for pieces in waiting
            for key in pieces.keys(entry)
        )
        if left := list(dict.fromkeys(name for name, pieces, key in keys if pieces.missing(key))):
            note(f"{len(left)} recordings are left to other shards ({listed(left, 3)}); the last stores the streams")
            return []
        for _, _, pieces in targets:
            if pieces in waiting:
                add_stream(data, pieces.spec, pieces.blocks())
            pieces.clear()
    return [open_stream(data, target.pieces.spec.name) for target in targets]


def extractors_of(job: Extraction, absent: Set[str] = frozenset()) -> dict[str, Extractor]:
    """The extractor of each stream that the job asks for.

    `absent` is what no recording has. A stream that needs it would be masked throughout, and keep its name for good.
    """
    offered = dict(BACKBONES[job.backbone])
    if job.backbone == "omni" and not job.options.omni.video:
        del offered["vision"]
    if unknown := [output for output in job.streams if output not in offered]:
        raise FloorjaxError(f"--backbone={job.backbone} gives {listed(offered)} here, not {listed(unknown)}")
    chosen = {output: offered[output] for output in job.streams or offered}
    if VIDEO in absent and "omni" in chosen.values() and job.options.omni.video:
        raise FloorjaxError("no recording has video; --omni.video=false gives Omni's streams from audio alone")
    possible = {output: name for output, name in chosen.items() if not EXTRACTORS[name] & absent}
    if impossible := [output for output in chosen if output not in possible]:
        lacking = sorted({need for output in impossible for need in EXTRACTORS[chosen[output]] & absent})
        cause = f"no recording has {' or '.join(lacking)}, so {listed(impossible)} cannot be made"
        if job.streams or not possible:
            raise FloorjaxError(cause)
        note(cause)
    if "tracks" in possible.values():
        note(DINO_WARNING)
    built = functools.cache(lambda name: build(name, job.options.with_wearer(job.wearers.mode), job.device))
    return {output: built(name) for output, name in possible.items()}


def _targets(data: PreparedDataset, job: Extraction, absent: Set[str]) -> list[_Target]:
    validated(StreamSpec.__annotations__["name"], f"{job.prefix}logmel", "--prefix")
    can_track = "tracks" in BACKBONES[job.backbone]
    people = {name: tracked_people(data.recording(name)) for name in data.entries if can_track}
    absent = absent if any(people.values()) else absent | {FACES}
    if FACE_CUES in BACKBONES[job.backbone].values():
        people = {name: own or detected_names(job.options.face_cues.max_faces) for name, own in people.items()}
    slots, targets = max(map(len, people.values()), default=0), []
    for output, extractor in extractors_of(job, absent).items():
        spec = extractor.spec(output, job.prefix + output, job.options.channel, slots)
        _is_stored(data, spec)
        targets.append(_Target(output, extractor, Pieces(data, spec, people if spec.kind == "tracks" else {})))
    return targets


def _is_stored(data: PreparedDataset, spec: StreamSpec) -> bool:
    """Refuses another stream of this name."""
    if spec.name not in stream_names(data):
        return False
    stored = open_stream(data, spec.name).spec
    if changes := differences(stored.origin, spec.origin) or differences(stored.plain(), spec.plain()):
        raise FloorjaxError(_taken(data, spec, f"was made otherwise ({listed(changes, 2)})"))
    return True


def _taken(data: PreparedDataset, spec: StreamSpec, cause: str) -> str:
    return (
        f"{data.folder / STREAMS / spec.name}: {cause}, and streams never change; "
        "name the new ones with --prefix, leave this one out with --streams, or delete its folder"
    )


def _note_absent(files: Mapping[str, Sequence[MediaFile]], extractors: Sequence[Extractor]) -> None:
    for kind in kinds_needed(extractors):
        if names := [name for name, own in files.items() if all(file.kind != kind for file in own)]:
            note(
                f"{len(names)} of {len(files)} recordings have no {kind} ({listed(names, 3)}); what needs it is masked"
            )


def _share(data: PreparedDataset, index: int, count: int) -> list[str]:
    """Dealt out by length, so that the shards take about as long."""
    mine = set(sorted(data.entries, key=lambda name: -data.entries[name].rows)[index::count])
    return [name for name in data.entries if name in mine]


def _extract_recording(
    data: PreparedDataset,
    name: str,
    files: Sequence[MediaFile],
    wearer: Wearer | None,
    keys: Mapping[_Target, str],
    job: Extraction,
) -> None:
    """One pass over the media, for these targets' pieces. With no `wearer`, what depends on one is masked."""
    if not (missing := _missing_pieces(data, files, wearer, keys)):
        return
    recording, rows = data.recording(name), data.entries[name].rows
    extractors = _extractors([target for own in missing.values() for target in own])
    extractors = [each for each in extractors if wearer or not each.per_view]
    faces = annotated_faces(recording) if any("tracks" in each.outputs for each in extractors) else None
    media = Media(files, faces, facts_of(data.manifest.corpus).has_photo_strip, wearer or Wearer())
    empty = empty_window(extractors, job.options.channel)
    bins = _noting_early_end(media.bins(kinds_needed(extractors), job.options.channel), name, rows)
    windows = span_windows(bins, recording.row_spans, empty)
    shown = iter(
        progress(itertools.islice(itertools.chain(windows, itertools.repeat(empty)), rows), f"{name}, rows", rows)
    )
    memories: dict[Extractor, Any] = {}
    # Finished pieces are decoded again, and run through whatever remembers, which gives exactly what one pass would.
    for start in range(0, max(missing) + 1, PIECE_ROWS):
        wanted = missing.get(start, [])
        running = [each for each in extractors if isinstance(each, RecurrentExtractor) or each in _extractors(wanted)]
        made = list(encode_rows(running, itertools.islice(shown, PIECE_ROWS), job.batch_size, memories))
        for target in wanted:
            with error_context(data.folder):
                target.pieces.write(keys[target], start, [row.get(target.output) for row in made])


def _noting_early_end(bins: Iterable[Bin], name: str, rows: int) -> Iterator[Bin]:
    count = 0
    for media in bins:
        count += 1
        yield media
    if 0 < count < rows - MAX_SLACK_ROWS:
        note(f"{name}: its media ends at {count * ROW_MS / 1000:g} s of {rows * ROW_MS / 1000:g}; the rest is masked")


def _missing_pieces(
    data: PreparedDataset, files: Sequence[MediaFile], wearer: Wearer | None, keys: Mapping[_Target, str]
) -> dict[int, list[_Target]]:
    """By first row, the targets that lack that piece. Refuses a stored stream that was made from other media."""
    digest: Callable[[Path], str] = functools.cache(hash_file)
    missing: dict[int, list[_Target]] = {}
    for target, key in keys.items():
        read = [file for file in files if file.kind in kinds_needed([target.extractor])]
        media = {f"{file.kind} from {file.start} ms": digest(Path(file.path)) for file in read}
        if target.extractor.per_view:
            media["the wearer's channel"] = str(wearer and wearer.channel)
        if not _is_stored(data, target.pieces.spec):
            target.pieces.begin(key, media)
            for start in target.pieces.missing(key):
                missing.setdefault(start, []).append(target)
        elif target.pieces.read_other_media(key, media):
            raise FloorjaxError(_taken(data, target.pieces.spec, f"was made from other media for {key}"))
    return missing


def _extractors(targets: Sequence[_Target]) -> list[Extractor]:
    return list(dict.fromkeys(target.extractor for target in targets))
