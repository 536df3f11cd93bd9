"""From speaker turns in any format to recordings: who counts as a speaker, which time is known, and the media."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.names import clean_name, look_alikes
from floorjax.base.settings import Settings
from floorjax.corpora.addressee_labels import with_targets
from floorjax.corpora.corpus import Corpus, Tally, files_with_suffix
from floorjax.corpora.speakers import check_speakers, matching
from floorjax.corpora.uem import read_uem
from floorjax.timeline import intervals
from floorjax.timeline.clock import MAX_DURATION_MS
from floorjax.timeline.intervals import Spans
from floorjax.timeline.recording import AUDIO_SUFFIXES, VIDEO_SUFFIXES, MediaFile, Recording, Utterance, natural_order

ALL, NONE = "all", "none"
_MAX_SILENCE_MS = 300_000
_SILENCE_MARGIN_MS = 5000  # longer than any event's window
_NO_UEM = "no UEM (--uem): each recording is taken to run from 0 to the end of its last turn"


class TurnSettings(Settings):
    """What a file of speaker turns does not say."""

    uem: str = ""  # a file or folder with the annotated time
    wearer: str = ""  # by default, each speaker in turn
    speakers: tuple[str, ...] = ()  # names or patterns of those to keep, or "all"; they are then not questioned
    drop_speakers: tuple[str, ...] = ()


@dataclasses.dataclass
class Turns:
    """What a reader found for one recording."""

    file: Path
    utterances: list[Utterance] = dataclasses.field(default_factory=list)  # a target is (the label as written,)
    declared: set[str] = dataclasses.field(default_factory=set)  # present, though they may never speak
    aliases: dict[str, str] = dataclasses.field(default_factory=dict)  # to speakers, from their other names
    extent: tuple[int, int | None] = (0, None)  # by default, to the end of the last turn
    annotated: Spans | None = None  # where the file itself says which time that is
    unscored: Spans = dataclasses.field(default_factory=list)
    media: Sequence[MediaFile] = ()  # that the file links; by default, those named like the recording

    def add(self, spoken: Utterance, recording: str, tally: Tally) -> None:
        """Keeps a turn if it has any length."""
        if spoken.end > spoken.start:
            self.utterances.append(spoken)
        else:
            tally.add("turns of no length, dropped", recording)


def source_files(source: Path, *suffixes: str) -> list[Path]:
    """The file itself, or a folder's files with these suffixes, at any depth."""
    if not (files := files_with_suffix(source.rglob("*"), *suffixes) if source.is_dir() else [source]):
        raise FloorjaxError(f"{source}: holds no {' or '.join(suffixes)} file")
    return files


def turns_of(turns: dict[str, Turns], name: str, path: Path) -> Turns:
    """The recording's entry. It is never merged from two files, which could be a reference and a hypothesis."""
    own = turns.get(name) or turns.setdefault(name, Turns(path))
    if own.file is not path:
        raise FloorjaxError(
            f"recording {name} is also in {own.file}; give each recording a name of its own or, "
            "if both annotate the same one, keep one"
        )
    return own


def name_parts(pattern: str, text: str, flag: str) -> dict[str, str]:
    """The recording and speaker in `text`, by a pattern such as {recording}_{speaker}. {} is a part to ignore."""
    fields = {"{recording}": "(?P<recording>.+)", "{speaker}": "(?P<speaker>.+)", "{}": ".+"}
    if pattern.count("{speaker}") != 1 or pattern.count("{recording}") > 1:
        raise FloorjaxError(f"{flag}={pattern} must hold {{speaker}} once, and may hold {{recording}} and {{}}")
    pieces = re.split(r"(\{recording\}|\{speaker\}|\{\})", pattern)
    if not (match := re.fullmatch("".join(fields.get(piece, re.escape(piece)) for piece in pieces), text)):
        raise FloorjaxError(f"{text!r:.60} does not fit {flag}={pattern}")
    return {field: clean_name(value) for field, value in match.groupdict().items()}


def keep_chosen_speakers(turns: Mapping[str, Turns], settings: TurnSettings, tally: Tally) -> None:
    """Applies --speakers and --drop_speakers."""
    found = sorted({spoken.speaker for own in turns.values() for spoken in own.utterances}, key=natural_order)
    chooses = settings.speakers not in ((), (ALL,))
    kept = matching(settings.speakers, found, "--speakers") if chooses else set(found)
    kept -= matching(settings.drop_speakers, found, "--drop_speakers")
    for name, own in turns.items():
        dropped = collections.Counter(spoken.speaker for spoken in own.utterances if spoken.speaker not in kept)
        tally.add("turns of speakers who were not chosen, dropped", name, dropped.total())
        own.utterances = [spoken for spoken in own.utterances if spoken.speaker in kept]


def corpus_of(
    corpus: str, source: Path, turns: Mapping[str, Turns], settings: TurnSettings, tally: Tally, sampled: bool = True
) -> Corpus:
    """Makes the recordings. With `sampled`, a format is often annotated in parts, so a long silence is not believed."""
    if alike := look_alikes(turns):
        raise FloorjaxError(
            f"{source}: the recordings {alike[0]!r} and {alike[1]!r} differ only in letter case, spaces or a full "
            "stop; spell one recording one way, and name two apart"
        )
    folder = source if source.is_dir() else source.parent
    nearby = list(folder.rglob("*") if source.is_dir() else folder.glob("*"))
    uem_files = files_with_suffix(nearby, ".uem") if source.is_dir() else []
    uem_files = source_files(Path(settings.uem).expanduser(), ".uem") if settings.uem else uem_files
    scored = read_uem(uem_files, turns, tally) if uem_files else None
    media = collections.defaultdict(list)
    for path in files_with_suffix(nearby, *AUDIO_SUFFIXES, *VIDEO_SUFFIXES):
        media[clean_name(path.stem)].append(MediaFile("", path.relative_to(folder).as_posix(), 0, 0))
    recordings, wearer, overruns = [], clean_name(settings.wearer), {}
    for name, own in turns.items():
        speakers = {spoken.speaker for spoken in own.utterances}
        wears = wearer if wearer in speakers else own.aliases.get(wearer, wearer)
        people = speakers | (own.declared & {wears})
        if scored is not None and name not in scored:
            tally.add("recordings with no time in the UEM, left out", name)
        elif not own.utterances:
            tally.add("recordings with no speech, left out", name)
        elif wearer and wears not in people:
            tally.add(f"recordings without the wearer {wearer}, left out", name)
        elif not (spans := _valid_spans(name, own, scored[name] if scored else None, sampled, tally)):
            tally.add("recordings with no annotated time, left out", name)
        else:
            duration = spans[-1][1]
            if scored and (late := [end - duration for _, _, end, *_ in own.utterances if end > duration]):
                overruns[name] = late
            with error_context(f"{own.file}: recording {name}"):
                check_speakers(own.utterances, vouched_for=bool(settings.speakers))
                utterances = with_targets(own.utterances, people, own.declared, own.aliases, name, tally)
            with error_context(own.file):
                recording = Recording(
                    name=name,
                    duration_ms=duration,
                    participants=tuple(people),
                    wearers=(wears,) if wearer else tuple(sorted(people, key=natural_order)),
                    utterances=tuple(utterances),
                    spans=tuple(spans),
                    has_addressees=any(spoken.target is not None for spoken in utterances),
                    media=tuple(_by_kind(own.media or media[name], duration)),
                )
            recordings.append(recording)
    everyone = {spoken.speaker for own in turns.values() for spoken in own.utterances}
    if wearer and everyone and not recordings and wearer not in everyone:
        raise FloorjaxError(f"{source}: the wearer {wearer!r} is not among its speakers ({listed(sorted(everyone))})")
    unbounded = scored is None and any(own.extent[1] is None and own.annotated is None for own in turns.values())
    notes = [*([_NO_UEM] if unbounded else []), *_overrun_note(overruns), *tally.notes()]
    return Corpus(corpus, recordings, notes, media_folder=folder)


def _valid_spans(name: str, own: Turns, scored: Spans | None, sampled: bool, tally: Tally) -> Spans:
    speech = intervals.union([(spoken.start, spoken.end) for spoken in own.utterances])
    start, end = own.extent[0], own.extent[1] or int(speech[-1, 1])
    given, unknown = scored or own.annotated, list(own.unscored)
    tally.add("stretches marked NOSCORE, left unknown", name, len(unknown))
    if given is None and sampled:
        long = [(a, b) for a, b in intervals.complement(speech, start, end).tolist() if b - a > _MAX_SILENCE_MS]
        unknown += [(a + _SILENCE_MARGIN_MS * (a > start), b - _SILENCE_MARGIN_MS * (b < end)) for a, b in long]
        tally.add("silences of over 5 minutes, left unknown (--uem says which time is annotated)", name, len(long))
    known = intervals.complement(intervals.union(unknown), 0, MAX_DURATION_MS)
    spans = intervals.common_spans([(start, end)] if given is None else given, known.tolist())
    valid = intervals.union(spans)
    if valid.tolist() != [[0, int(speech[-1, 1])]]:
        outside = sum(not len(intervals.clip(valid, spoken.start, spoken.end)) for spoken in own.utterances)
        tally.add("turns outside the annotated time, unused", name, outside)
    return spans


def _overrun_note(overruns: Mapping[str, list[int]]) -> Iterator[str]:
    if late := [time for own in overruns.values() for time in own]:
        worst = sorted(overruns, key=lambda name: -max(overruns[name]))
        count = "1 turn runs" if len(late) == 1 else f"{len(late)} turns run"
        yield (
            f"{count} past the UEM, the last by {max(late):,} ms ({listed(worst, 3)}); "
            "check that no end time was written as a duration"
        )


def _by_kind(files: Iterable[MediaFile], duration: int) -> Iterator[MediaFile]:
    """A video's sound track serves where there is no audio file."""
    files = [file for file in files if file.start < duration]
    videos = [file for file in files if file.kind == "video" or file.path.lower().endswith(VIDEO_SUFFIXES)]
    sounds = [file for file in files if file not in videos] or videos
    for kind, own in (("audio", sounds), ("video", videos)):
        if own:
            yield own[0]._replace(kind=kind, end=duration)
