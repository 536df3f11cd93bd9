"""Ego4D's audio-visual diarisation annotations, av_train.json and av_val.json. Each clip is a recording."""

import collections
from pathlib import Path
from typing import Annotated, Any, NotRequired

import numpy as np
from pydantic import BeforeValidator, Field
from typing_extensions import TypedDict

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.names import clean_name
from floorjax.base.progress import note, progress
from floorjax.base.reading import read_json
from floorjax.base.settings import validated
from floorjax.corpora.corpus import Corpus, Pixels, Tally
from floorjax.corpora.probe import probe
from floorjax.corpora.recipe import Facts, Recipe
from floorjax.timeline import intervals
from floorjax.timeline.clock import MAX_DURATION_MS, to_ms
from floorjax.timeline.recording import BOX, MediaFile, Recording, Utterance, natural_order

FPS = 30
MAX_FILE_BYTES = 2 << 30
NO_ADDRESSEES = (
    "Ego4D is for aggregate activity only, and addressee metrics are refused: its talking labels cover only part of "
    "the speech, and a missing label does not mean that the wearer was not addressed."
)
_NOISE = ":-1"
_UNIDENTIFIED = "-1"  # a voice, which counts among the others
_SPLITS = {"av_train": "train", "av_val": "test", "train": "train", "val": "test"}

_PersonId = Annotated[
    str, BeforeValidator(lambda value: clean_name(str(value)) if type(value) in (int, str) else value)
]
_Seconds = Annotated[float, Field(allow_inf_nan=False)]


class _Segment(TypedDict):
    start_time: _Seconds
    end_time: _Seconds


class _Box(TypedDict):
    frame: Annotated[int, Field(ge=0, le=MAX_DURATION_MS * FPS // 1000)]
    x: Pixels
    y: Pixels
    width: Pixels
    height: Pixels


class _Path(TypedDict):
    track: list[_Box] | None


class _Person(TypedDict):
    person_id: _PersonId
    camera_wearer: NotRequired[bool | None]
    voice_segments: list[_Segment] | None
    tracking_paths: NotRequired[list[_Path] | None]


class _Text(TypedDict, total=False):
    transcription: str | None
    person_id: _PersonId | None
    start_time_sec: _Seconds | None
    end_time_sec: _Seconds | None


class _Clip(TypedDict):
    clip_start_sec: NotRequired[_Seconds | None]
    clip_end_sec: _Seconds
    camera_wearer: NotRequired[_Person | None]
    persons: list[_Person] | None
    missing_voice_segments: NotRequired[list[_Segment] | None]
    transcriptions: NotRequired[list[_Text] | None]


class _ClipHeader(TypedDict):
    clip_uid: str
    valid: NotRequired[bool | None]


class _Video(TypedDict):
    video_uid: str
    split: NotRequired[str | None]
    clips: list[dict[str, Any]]


class _File(TypedDict):
    videos: list[_Video]


def read_ego4d(source: Path) -> Corpus:
    """Reads the AV annotations. `av_val` is the test split. The rest is train, out of which `prepare` takes dev."""
    files = _annotation_files(source)
    clips_folder = files[0].absolute().parent.parent / "clips"
    tally, recordings, split = Tally(), [], {}
    for path in files:
        if path.is_file() and path.stat().st_size > 50 << 20:
            note(f"reading {path}")
        videos = validated(_File, read_json(path, MAX_FILE_BYTES), path)["videos"]
        for video in progress(videos, path.name):
            for clip in video["clips"]:
                header = validated(_ClipHeader, clip, f"{path}: video {video['video_uid']}")
                name = header["clip_uid"]
                if header.get("valid") is False:
                    tally.add("clips marked invalid, left out", name)
                    continue
                with error_context(path):
                    checked = validated(_Clip, clip, f"clip {name}")
                    recording = _recording(name, video["video_uid"], checked, clips_folder, tally)
                if recording:
                    recordings.append(recording)
                    split[name] = _SPLITS.get(path.stem.lower()) or _SPLITS.get(video.get("split") or "", "train")
    media_folder = clips_folder if clips_folder.is_dir() else None
    return Corpus("ego4d", recordings, tally.notes(), [NO_ADDRESSEES], split, media_folder)


def _annotation_files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    places = ("", "annotations/", "v*/annotations/")
    files = [path for place in places for stem in ("train", "val") for path in source.glob(f"{place}av_{stem}.json")]
    if not files:
        raise FloorjaxError(f"{source}: holds neither av_train.json nor av_val.json")
    if len(folders := sorted({path.parent for path in files})) > 1:
        raise FloorjaxError(f"{source}: has annotations in {listed(folders)}; pass one of those folders")
    return files


def _recording(name: str, video: str, clip: _Clip, clips_folder: Path, tally: Tally) -> Recording | None:
    listed_twice = [wearer] if (wearer := clip.get("camera_wearer")) else []
    persons = [*(clip["persons"] or ()), *listed_twice]
    flagged = [person for person in persons if person.get("camera_wearer")] or listed_twice
    if len(wearers := {person["person_id"] for person in flagged}) != 1:
        tally.add("clips without exactly one wearer, left out", name)
        return None
    with error_context(f"clip {name}"):
        start, end = max(0, to_ms(clip.get("clip_start_sec") or 0)), to_ms(clip["clip_end_sec"])
        if end <= start:
            raise FloorjaxError(f"it runs from {start} to {end} ms")
        missing = intervals.union([_times(segment) for segment in clip.get("missing_voice_segments") or ()])
        voices: dict[str, set[tuple[int, int]]] = collections.defaultdict(set)
        tracks: dict[str, list[_Box]] = collections.defaultdict(list)
        for person in persons:
            voices[person["person_id"]].update(map(_times, person["voice_segments"] or ()))
            tracks[person["person_id"]] += [
                box for path in person.get("tracking_paths") or () for box in path["track"] or ()
            ]
        tally.add(f"segments labelled {_NOISE}, dropped as noise", name, len(voices.pop(_NOISE, ())))
        spoken = {}
        for speaker, segments in voices.items():
            spoken[speaker] = sorted((max(a, 0), min(b, end)) for a, b in segments if min(b, end) > max(a, 0))
            lost = len(segments) - len(spoken[speaker])
            tally.add("voice segments of no length inside their clip, dropped", name, lost)
        utterances = _utterances(spoken, clip.get("transcriptions") or [], end, name, tally)
    tally.add("spans with missing voice, left unknown", name, len(missing))
    present = {person for person in voices if voices[person] or tracks[person]}
    people = sorted(wearers | present | {each.speaker for each in utterances}, key=natural_order)
    media = probe(clips_folder / f"{name}.mp4")
    faces = np.concatenate([_boxes(index, tracks[person]) for index, person in enumerate(people)])
    tally.add("boxes after their clip's end, dropped", name, int((faces["start"] >= end).sum()))
    return Recording(
        name=name,
        duration_ms=end,
        participants=tuple(people),
        wearers=tuple(wearers),
        utterances=tuple(utterances),
        spans=tuple(map(tuple, intervals.complement(missing, start, end).tolist())),
        group=video,
        faces=faces[faces["start"] < end],
        image_size=media.size if media else None,
        media=tuple(MediaFile(kind, f"{name}.mp4", 0, end) for kind in ("audio", "video")),
    )


def _times(segment: _Segment) -> tuple[int, int]:
    start, end = to_ms(segment["start_time"]), to_ms(segment["end_time"])
    if end < start:
        raise FloorjaxError(f"a segment ends at {segment['end_time']} s, before its start at {segment['start_time']} s")
    return start, end


def _utterances(
    voices: dict[str, list[tuple[int, int]]], texts: list[_Text], end: int, name: str, tally: Tally
) -> list[Utterance]:
    """Transcripts were annotated apart from the voice. Each goes to its speaker's segment that it overlaps most."""
    timed = sorted(
        (to_ms(first), to_ms(last), text.get("person_id") or "", text.get("transcription") or "")
        for text in texts
        if (first := text.get("start_time_sec")) is not None and (last := text.get("end_time_sec")) is not None
    )
    tally.add("transcripts with no times, dropped", name, len(texts) - len(timed))
    times = {speaker: intervals.as_intervals(segments) for speaker, segments in voices.items()}
    anyone, words, unidentified = intervals.union(*times.values()), collections.defaultdict(list), []
    for first_ms, last_ms, speaker, said in timed:
        overlaps = np.diff(np.clip(times.get(speaker, anyone[:0]), first_ms, last_ms))[:, 0]
        start, stop = max(first_ms, 0), min(last_ms, end)
        if overlaps.max(initial=0) > 0:
            words[speaker, int(overlaps.argmax())].append(said)
        # Where somebody's voice is marked, this is that speech again, and would make a false overlap.
        elif speaker == _UNIDENTIFIED and 2 * intervals.total_ms(intervals.clip(anyone, start, stop)) < stop - start:
            unidentified.append(Utterance(speaker, start, stop, said))
        else:
            tally.add("transcripts with no voice segment of their speaker, dropped", name)
    tally.add(
        f"transcripts of speaker {_UNIDENTIFIED} where no voice is marked, read as speech", name, len(unidentified)
    )
    return unidentified + [
        Utterance(speaker, *segment, " ".join(words[speaker, index]))
        for speaker, segments in voices.items()
        for index, segment in enumerate(segments)
    ]


def _boxes(person: int, track: list[_Box]) -> np.ndarray:
    table = np.array([(box["frame"], box["x"], box["y"], box["width"], box["height"]) for box in track]).reshape(-1, 5)
    table = table[np.argsort(table[:, 0], kind="stable")]
    records = np.zeros(len(table), BOX)
    records["person"] = person
    records["start"], records["end"] = (np.rint((table[:, 0] + step) * 1000 / FPS) for step in (0, 1))
    records["corners"] = np.concatenate([table[:, 1:3], table[:, 1:3] + table[:, 3:]], axis=1)
    return records


RECIPE = Recipe(read=lambda source, settings: read_ego4d(source), facts=Facts(media_subfolder="clips"))
