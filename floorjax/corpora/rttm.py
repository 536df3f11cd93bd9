"""Any diarised corpus: speaker turns in RTTM, and the annotated time in UEM."""

import collections
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.progress import progress
from floorjax.base.reading import read_text
from floorjax.base.settings import Settings
from floorjax.corpora.corpus import Corpus, Tally, files_with_suffix
from floorjax.corpora.recipe import Facts, Recipe
from floorjax.timeline.clock import to_ms
from floorjax.timeline.intervals import Intervals, union
from floorjax.timeline.recording import AUDIO_SUFFIXES, VIDEO_SUFFIXES, MediaFile, Recording, Utterance, natural_order

_OTHER_TYPES = {
    *("SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH", "FILLER", "EDIT", "IP", "SU", "CB"),
    "A/P",
}
_COMMENT = re.compile(r"^\s*[;#].*|\s;;.*")


class Rttm(Settings):
    """What RTTM itself does not say."""

    uem: str = ""  # a file or folder with the annotated time
    wearer: str = ""  # by default, each speaker in turn


@dataclasses.dataclass
class _Turns:
    file: Path
    utterances: list[Utterance] = dataclasses.field(default_factory=list)
    declared: set[str] = dataclasses.field(default_factory=set)  # by SPKR-INFO lines


def read_rttm(source: Path, uem: Path | None = None, wearer: str | None = None) -> Corpus:
    """Reads a file, or a folder's .rttm and media files, and its .uem files unless `uem` is given."""
    folder = source if source.is_dir() else source.parent
    nearby = list(folder.rglob("*") if source.is_dir() else folder.glob("*"))
    tally = Tally()
    turns = _read_turns(_files(source, ".rttm"), tally)
    uem_files = _files(uem, ".uem") if uem else files_with_suffix(nearby, ".uem") if source.is_dir() else []
    scored = _read_spans(uem_files)
    if uem_files and not set(scored) & set(turns):
        raise FloorjaxError(f"{listed(uem_files)}: names {listed(scored)}, but the RTTM has {listed(turns)}")
    for name in set(scored) - set(turns):
        tally.add("recordings that the UEM names but the RTTM does not, left out", name)
    media = collections.defaultdict(list)
    for path in files_with_suffix(nearby, *AUDIO_SUFFIXES, *VIDEO_SUFFIXES):
        media[path.stem].append(path.relative_to(folder))
    recordings = []
    for name, own in turns.items():
        people = {spoken.speaker for spoken in own.utterances} | (own.declared & {wearer})
        if uem_files and not scored.get(name):
            tally.add("recordings with no time in the UEM, left out", name)
        elif wearer is not None and wearer not in people:
            tally.add(f"recordings without the wearer {wearer}, left out", name)
        elif not own.utterances:
            tally.add("recordings with no speech, left out", name)
        else:
            spans = scored.get(name) or [(0, max(spoken.end for spoken in own.utterances))]
            duration = spans[-1][1]
            wearers = tuple(sorted(people, key=natural_order)) if wearer is None else (wearer,)
            files = tuple(_media(media[name], duration))
            with error_context(own.file):
                recordings.append(
                    Recording(name, duration, tuple(people), wearers, tuple(own.utterances), tuple(spans), media=files)
                )
    if wearer is not None and not recordings:
        speakers = sorted({spoken.speaker for own in turns.values() for spoken in own.utterances})
        raise FloorjaxError(f"{source}: the wearer {wearer!r} is not among its speakers ({listed(speakers)})")
    unbounded = (
        [] if uem_files else ["no UEM (--uem): each recording is taken to run from 0 to the end of its last turn"]
    )
    return Corpus("rttm", recordings, [*unbounded, *tally.notes()], media_folder=folder)


def read_speaker(path: Path, media: Path, speaker: str) -> Intervals:
    """One person's speech in the recording that is named like the media file, with or without its inner suffixes."""
    turns = _read_turns([path], Tally())
    if not (own := turns.get(media.stem) or turns.get(media.stem.partition(".")[0])):
        raise FloorjaxError(f"{path}: has no recording named {media.stem}, like the media, but {listed(turns)}")
    if speaker not in (speakers := {spoken.speaker for spoken in own.utterances} | own.declared):
        raise FloorjaxError(f"{path}: the wearer {speaker!r} is not in {media.stem} ({listed(sorted(speakers))} are)")
    return union([(spoken.start, spoken.end) for spoken in own.utterances if spoken.speaker == speaker])


def _files(path: Path, suffix: str) -> list[Path]:
    if not (files := files_with_suffix(path.rglob("*"), suffix) if path.is_dir() else [path]):
        raise FloorjaxError(f"{path}: holds no {suffix} file")
    return files


def _lines(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Where each line is, and its fields."""
    empty = True
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if fields := _COMMENT.sub("", line).split():
            empty = False
            yield f"{path}, line {number}", fields
    if empty:
        raise FloorjaxError(f"{path}: is empty")


def _seconds(text: str) -> float:
    with error_context(f"{text!r:.40} is not a time in seconds", ValueError):
        if (seconds := float(text)) < 0:
            raise FloorjaxError("it is negative")
    return seconds


def _read_turns(files: list[Path], tally: Tally) -> dict[str, _Turns]:
    turns: dict[str, _Turns] = {}
    for path in progress(files, "reading RTTM"):
        for place, fields in _lines(path):
            if (kind := fields[0].upper()) in _OTHER_TYPES:
                continue
            with error_context(place):
                if kind not in ("SPEAKER", "SPKR-INFO"):
                    raise FloorjaxError(f"starts with {fields[0]!r:.40}; RTTM has SPEAKER and then spaces or tabs")
                if len(fields) not in (9, 10):
                    raise FloorjaxError(f"has {len(fields)} fields, not 9 or 10 (names cannot hold spaces)")
                name, speaker = fields[1], fields[7]
                own = turns.get(name) or turns.setdefault(name, _Turns(path))
                if own.file is not path:
                    raise FloorjaxError(f"recording {name} is also in {own.file}; keep one annotation of it")
                if kind == "SPKR-INFO":
                    own.declared.add(speaker)
                    continue
                if speaker.upper() == "<NA>":
                    raise FloorjaxError("its eighth field names no speaker")
                onset = _seconds(fields[3])
                spoken = Utterance(speaker, to_ms(onset), to_ms(onset + _seconds(fields[4])))
            if spoken.end > spoken.start:
                own.utterances.append(spoken)
            else:
                tally.add("turns of no length, dropped", name)
    return turns


def _read_spans(files: list[Path]) -> dict[str, list[tuple[int, int]]]:
    """Lines that overlap are merged. Lines that only touch leave a break between them."""
    lines = []
    for path in files:
        for place, fields in _lines(path):
            with error_context(place):
                if len(fields) != 4:
                    raise FloorjaxError(f"has {len(fields)} fields; UEM has 4: recording, channel, onset and offset")
                start, end = (to_ms(_seconds(field)) for field in fields[2:])
                if end <= start:
                    raise FloorjaxError(f"its offset {fields[3]} is not after its onset {fields[2]}")
            lines.append((fields[0], start, end))
    spans: dict[str, list[tuple[int, int]]] = {}
    for name, start, end in sorted(lines):
        own = spans.setdefault(name, [])
        if own and start < own[-1][1]:
            own[-1] = own[-1][0], max(end, own[-1][1])
        else:
            own.append((start, end))
    return spans


def _media(paths: list[Path], duration: int) -> Iterator[MediaFile]:
    """A video's sound track serves where there is no audio file."""
    videos = [path for path in paths if path.suffix.lower() in VIDEO_SUFFIXES]
    sounds = [path for path in paths if path not in videos] or videos
    for kind, own in (("audio", sounds), ("video", videos)):
        if own:
            yield MediaFile(kind, own[0].as_posix(), 0, duration)


RECIPE = Recipe(
    read=lambda source, own: read_rttm(source, Path(own.uem).expanduser() if own.uem else None, own.wearer or None),
    facts=Facts(annotations_only=True),
    settings=Rttm(),
)
