"""Any diarised corpus: speaker turns in RTTM, and the annotated time in UEM."""

import collections
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.names import clean_name
from floorjax.base.progress import progress
from floorjax.corpora.corpus import Corpus, Tally
from floorjax.corpora.recipe import Facts, Recipe
from floorjax.corpora.turns import Turns, TurnSettings, corpus_of, keep_chosen_speakers, source_files, turns_of
from floorjax.corpora.uem import NO_VALUE, field_lines, recording_name, seconds
from floorjax.timeline.clock import to_ms
from floorjax.timeline.intervals import Intervals, union
from floorjax.timeline.recording import Utterance

_READ_TYPES = ("SPEAKER", "SPKR-INFO", "NOSCORE")
_OTHER_TYPES = {
    "SEGMENT",
    "NO_RT_METADATA",
    "LEXEME",
    "NON-LEX",
    "NON-SPEECH",
    "FILLER",
    "EDIT",
    "IP",
    "SU",
    "CB",
    "A/P",
}
_NO_VALUES = {NO_VALUE, "NA", "N/A", "NAN", "NONE", "NULL", "-"}
_SPACES = "names cannot hold spaces"
_TELLING_TURNS = 10


class _Line(NamedTuple):
    place: str
    channel: str
    spoken: Utterance
    scores: list[str]  # the fields after the speaker


def read_rttm(source: Path, uem: Path | str | None = None, wearer: str | None = None, **choice: Any) -> Corpus:
    """Reads a file, or a folder's .rttm and media files, and its .uem files unless `uem` is given.

    `choice` is the rest of TurnSettings.
    """
    settings, tally = TurnSettings(uem=str(uem or ""), wearer=wearer or "", **choice), Tally()
    turns = _read_turns(source_files(source, ".rttm"), tally)
    keep_chosen_speakers(turns, settings, tally)
    return corpus_of("rttm", source, turns, settings, tally, sampled=False)


def read_speaker(path: Path, media: Path, speaker: str) -> Intervals:
    """One person's speech in the recording that is named like the media file, with or without its inner suffixes."""
    turns, name, speaker = _read_turns([path], Tally()), clean_name(media.stem), clean_name(speaker)
    if not (own := turns.get(name) or turns.get(name.partition(".")[0])):
        raise FloorjaxError(f"{path}: has no recording named {name}, like the media, but {listed(turns)}")
    if speaker not in (speakers := {spoken.speaker for spoken in own.utterances} | own.declared):
        raise FloorjaxError(f"{path}: the wearer {speaker!r} is not in {name} ({listed(sorted(speakers))} are)")
    return union([(spoken.start, spoken.end) for spoken in own.utterances if spoken.speaker == speaker])


def _read_turns(files: list[Path], tally: Tally) -> dict[str, Turns]:
    turns: dict[str, Turns] = {}
    empty = [path for path in progress(files, "reading RTTM") if not _read_file(path, turns, tally)]
    if len(empty) == len(files):
        raise FloorjaxError(f"{listed(empty)}: is empty")
    for path in empty:
        tally.add("empty files, left out", path.stem)
    return turns


def _read_file(path: Path, turns: dict[str, Turns], tally: Tally) -> bool:
    """Adds to `turns`, and returns whether the file has any line."""
    lines, place = collections.defaultdict(list), ""
    for place, fields in field_lines(path):
        if (kind := fields[0].upper()) in _OTHER_TYPES:
            tally.add(f"{kind} lines, skipped", path.stem)
            continue
        with error_context(place):
            if kind not in _READ_TYPES:
                raise FloorjaxError(f"starts with {fields[0]!r:.40}; RTTM has SPEAKER and then spaces or tabs")
            if not (5 if kind == "NOSCORE" else 8) <= len(fields) <= 10:
                cause = _SPACES if len(fields) > 10 else "the eighth is the speaker"
                raise FloorjaxError(f"has {len(fields)} fields, not 8 to 10 ({cause})")
            own = turns_of(turns, name := recording_name(fields[1], path), path)
            if kind == "NOSCORE":
                own.unscored.append(_times(fields))
            elif kind == "SPKR-INFO":
                own.declared.add(clean_name(fields[7]))
            elif fields[7].upper() == NO_VALUE:
                raise FloorjaxError(f"its eighth field names no speaker ({_SPACES})")
            else:
                lines[name].append(
                    _Line(place, fields[2], Utterance(clean_name(fields[7]), *_times(fields)), fields[8:])
                )
    for name, own_lines in lines.items():
        _check_names_are_whole(own_lines)
        _check_durations(own_lines)
        for spoken in _channels_apart(own_lines, name, tally):
            turns[name].add(spoken, name, tally)
    return bool(place)


def _times(fields: list[str]) -> tuple[int, int]:
    onset = seconds(fields[3])
    return to_ms(onset), to_ms(onset + seconds(fields[4]))


def _check_names_are_whole(lines: list[_Line]) -> None:
    """The rest of a name with a space lands where the confidence is, and a file may be cut off inside a name."""
    *earlier, last = lines
    is_new = all(line.spoken.speaker != last.spoken.speaker for line in earlier)
    if earlier and is_new and not last.scores and all(line.scores for line in earlier):
        raise FloorjaxError(f"{last.place}: has 8 fields where the others have more; is the file cut short?")
    by_name = collections.defaultdict(set)
    for line in lines:
        by_name[line.spoken.speaker].add(next((x for x in line.scores[:1] if x.upper() not in _NO_VALUES), ""))
    # Confidences are fractions, or else the same throughout. Whole numbers that vary under one name count people.
    are_whole = all(value.isdecimal() for own in by_name.values() for value in own - {""})
    numbered = {name for name, own in by_name.items() if are_whole and len(own) > 1}
    for line in lines:
        for score in line.scores:
            if score.upper() not in _NO_VALUES and (line.spoken.speaker in numbered or not _is_number(score)):
                raise FloorjaxError(
                    f"{line.place}: the speaker looks like '{line.spoken.speaker} {score:.30}', but {_SPACES}; "
                    f"join its parts with _, or write {NO_VALUE} if {score:.30} is no part of it"
                )


def _is_number(text: str) -> bool:
    try:
        float(text.removesuffix("*"))  # NIST's mark of an uncertain value
    except ValueError:
        return False
    return True


def _check_durations(lines: list[_Line]) -> None:
    starts = {line.spoken.start for line in lines}
    if len(starts) >= _TELLING_TURNS and all(line.spoken.end >= 2 * line.spoken.start for line in lines):
        raise FloorjaxError(f"{lines[0].place}: every fifth field looks like an end time, but RTTM has durations there")


def _channels_apart(lines: list[_Line], recording: str, tally: Tally) -> Iterator[Utterance]:
    """As for NIST, a name on two channels is two people. If both have the very same turns, it is one."""
    channels: dict[str, dict[str, list[Utterance]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    for line in lines:
        channels[line.spoken.speaker][line.channel].append(line.spoken)
    for speaker, own in channels.items():
        first, *rest = own.values()
        if all(set(turns) == set(first) for turns in rest):
            tally.add("turns repeated on another channel, read once", recording, sum(map(len, rest)))
            yield from first
        else:
            tally.add("names on several channels, read as one person on each (NAME-ch1, NAME-ch2)", recording)
            for channel, turns in own.items():
                yield from (spoken._replace(speaker=f"{speaker}-ch{channel}") for spoken in turns)


RECIPE = Recipe(
    read=lambda source, settings: read_rttm(source, **dict(settings)),
    facts=Facts(annotations_only=True),
    settings=TurnSettings(),
)
