"""EasyCom: one-minute files joined end to end, with a break wherever a minute was redacted.

Each video carries a strip of participant photos to the left of the camera image, and the boxes' x includes it. The
strip is subtracted here. Its width is measured in each video that is present, and is `strip_px` for the rest.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple, NotRequired

import numpy as np
from pydantic import Field, StrictInt
from typing_extensions import TypedDict

from floorjax.base.errors import FloorjaxError, error_context
from floorjax.base.progress import progress
from floorjax.base.reading import read_json
from floorjax.base.settings import Settings, validated
from floorjax.corpora.corpus import Corpus, Pixels, Tally, files_with_suffix
from floorjax.corpora.easycom_files import (
    FILE_MS,
    FRAME_MS,
    IMAGE,
    LISTED,
    MAX_FILE_BYTES,
    WEARER,
    Frame,
    ParticipantId,
)
from floorjax.corpora.easycom_poses import with_head_poses
from floorjax.corpora.probe import probe
from floorjax.corpora.recipe import Facts, Recipe
from floorjax.protocol.splits import named_split
from floorjax.timeline.recording import BOX, GROUP, NO_GAZE, MediaFile, Recording, Utterance, natural_order

SPEECH, FACES, HEADS = "Speech_Transcriptions", "Face_Bounding_Boxes", "Head_Bounding_Boxes"
AUDIO, VIDEO = "Glasses_Microphone_Array_Audio", "Video_Compressed"
_SUFFIXES = {SPEECH: ".json", FACES: ".json", HEADS: ".json", AUDIO: ".wav", VIDEO: ".mp4"}
_FIRST_BOX_FRAME = {FACES: 1, HEADS: 0}
_STEM = re.compile(r"([0-9]{2})-[0-9]{2}-[0-9]{3}")
_OVERRUN_MS = 1000  # an annotation that starts later than this after its file's end belongs to another file


class EasyCom(Settings):
    """What the dataset leaves undocumented."""

    first_frame: int = Field(1, ge=0, le=1)  # the number that transcripts give a file's first frame
    inclusive_end: bool = True  # whether End_Frame is the last frame of speech, or the first after it
    strip_px: int = Field(203, ge=0, le=1920)
    poses: bool = True  # whether tracked head poses are read, as gaze
    facing_degrees: float = Field(25.0, gt=0, le=90)  # a head faces the nearest person within this angle


class _Speech(TypedDict):
    Start_Frame: Frame
    End_Frame: Frame
    Participant_ID: int
    Transcription: NotRequired[str | None]
    Target_of_Speech: NotRequired[Annotated[list[StrictInt | str | None], LISTED]]


class _Box(TypedDict):
    Participant_ID: ParticipantId
    x1: Pixels
    y1: Pixels
    x2: Pixels
    y2: Pixels


class _BoxFrame(TypedDict):
    Frame_Number: Frame
    Participants: Annotated[list[_Box], LISTED]


class _Minute(NamedTuple):
    """One file, in the time of its recording. A box's `person` is still the participant's ID."""

    end: int
    utterances: list[Utterance]
    boxes: dict[str, np.ndarray]


def read_easycom(source: Path, settings: EasyCom | None = None) -> Corpus:
    """Reads every session under the dataset's root, or its Main folder."""
    root = source / "Main" if (source / "Main").is_dir() else source
    if not (root / SPEECH).is_dir():
        raise FloorjaxError(f"{source}: not EasyCom's root or its Main folder (it has no {SPEECH} folder)")
    boxed = [kind for kind in (FACES, HEADS) if (root / kind).is_dir()]
    names = {path.name for kind in (SPEECH, *boxed) for path in (root / kind).glob("[!.]*") if path.is_dir()}
    reader = _Reader(root, boxed, settings or EasyCom())
    recordings = [reader.recording(name) for name in progress(sorted(names, key=natural_order), "reading EasyCom")]
    notes = reader.tally.notes()
    if reader.frames:
        notes.append(f"transcripts use frames {min(reader.frames)} to {max(reader.frames)}; read as {reader.settings}")
    if reader.settings.poses:
        recordings, pose_notes = with_head_poses(root, recordings, reader.settings.facing_degrees)
        notes += pose_notes
    else:
        notes.append(f"{NO_GAZE}: --poses is off")
    caveats = [] if FACES in boxed else [f"There was no {FACES} folder, so everyone counts as in view."]
    return Corpus("easycom", recordings, notes, caveats, media_folder=root)


class _Reader:
    def __init__(self, root: Path, boxed: list[str], settings: EasyCom) -> None:
        self.root, self.boxed, self.settings = root, boxed, settings
        self.tally = Tally()
        self.frames: set[int] = set()

    def recording(self, name: str) -> Recording:
        stems = self._stems(name)
        spans: list[tuple[int, int]] = []
        utterances: list[Utterance] = []
        minutes, media = [], []
        for index, (number, stem) in enumerate(stems.items()):
            paths = {kind: Path(kind, name, stem + suffix) for kind, suffix in _SUFFIXES.items()}
            start = index * FILE_MS
            minute = self._minute(name, paths, start, is_last=index == len(stems) - 1)
            if minute.end == start:
                continue
            minutes.append(minute)
            media += [MediaFile("audio", paths[AUDIO].as_posix(), start, minute.end)]
            media += [MediaFile("video", paths[VIDEO].as_posix(), start, minute.end)]
            if number - 1 in stems:
                spans[-1] = spans[-1][0], minute.end
                utterances = _rejoined(utterances, minute.utterances, start)
            else:
                self.tally.add("breaks where minutes are missing", name, len(spans[:1]))
                spans.append((start, minute.end))
                utterances += minute.utterances
        boxes = {kind: np.concatenate([np.zeros(0, BOX), *(m.boxes[kind] for m in minutes)]) for kind in self.boxed}
        seen = {person for records in boxes.values() for person in np.unique(records["person"]).tolist()}
        people = sorted({WEARER, *map(str, seen), *(spoken.speaker for spoken in utterances)}, key=natural_order)
        ids = np.array(sorted(seen), int)
        places = np.array([people.index(str(person)) for person in ids], int)
        for records in boxes.values():
            records["person"] = places[np.searchsorted(ids, records["person"])]
        with error_context(self.root / SPEECH / name):
            return Recording(
                name=name,
                duration_ms=spans[-1][1] if spans else 0,
                participants=tuple(people),
                wearers=(WEARER,),
                utterances=tuple(utterances),
                spans=tuple(spans),
                has_addressees=any(spoken.target is not None for spoken in utterances),
                faces=boxes.get(FACES),
                heads=boxes.get(HEADS),
                image_size=IMAGE,
                media=tuple(media),
            )

    def _stems(self, name: str) -> dict[int, str]:
        """By minute. Every kind is listed, so that a lost transcript is an error and does not pass for a redaction."""
        stems: dict[int, str] = {}
        for kind, suffix in _SUFFIXES.items():
            for path in files_with_suffix((self.root / kind / name).glob("*"), suffix):
                if not (match := _STEM.fullmatch(path.stem)):
                    raise FloorjaxError(f"{path}: is not named mm-ss-SSS, so it has no place in the recording")
                if (other := stems.setdefault(int(match[1]), path.stem)) != path.stem:
                    raise FloorjaxError(f"{path}: is for the same minute as {other}")
        if not stems:
            raise FloorjaxError(f"{self.root / SPEECH / name}: holds no .json file")
        return dict(sorted(stems.items()))

    def _minute(self, name: str, relative: dict[str, Path], start: int, is_last: bool) -> _Minute:
        paths = {kind: self.root / path for kind, path in relative.items()}
        speech = list(self._speech(name, paths[SPEECH]))
        video = probe(paths[VIDEO])
        strip = round(video.size[0] * IMAGE[1] / video.size[1]) - IMAGE[0] if video and video.size else 0
        if strip <= 0 and self.boxed:
            strip = self.settings.strip_px
            self.tally.add(f"files with no video that shows the photo strip, taken to be {strip} px wide", name)
        framed = {kind: self._boxes(name, paths[kind], _FIRST_BOX_FRAME[kind], strip) for kind in self.boxed}
        length = FILE_MS
        if is_last and (media := probe(paths[AUDIO]) or video):
            length = min(FILE_MS, media.duration_ms)
        elif is_last:
            length = min(FILE_MS, max((reach for _, reach in framed.values()), default=0))
            if any(spoken.start >= length for spoken in speech):
                length = min(FILE_MS, max(spoken.end for spoken in speech))
                self.tally.add("last files whose length comes from their speech, for want of media or boxes", name)
        if late := [spoken.start for spoken in speech if spoken.start > length + _OVERRUN_MS]:
            raise FloorjaxError(f"{paths[SPEECH]}: speech starts at {late[0]} ms, but this minute lasts {length} ms")
        clipped = [
            each._replace(start=start + max(each.start, 0), end=start + min(each.end, length)) for each in speech
        ]
        kept = [spoken for spoken in clipped if spoken.end > spoken.start]
        self.tally.add("utterances of no length inside their file, dropped", name, len(clipped) - len(kept))
        boxes = {}
        for kind, (records, _) in framed.items():
            boxes[kind] = records[(records["start"] >= 0) & (records["start"] < length)]
            self.tally.add("boxes outside their file's frames, dropped", name, len(records) - len(boxes[kind]))
            boxes[kind]["start"] += start
            boxes[kind]["end"] += start
        return _Minute(start + length, kept, boxes)

    def _speech(self, name: str, path: Path) -> Iterator[Utterance]:
        for index, item in enumerate(validated(list[_Speech], read_json(path, MAX_FILE_BYTES), path)):
            first, last = item["Start_Frame"], item["End_Frame"]
            if last < first:
                raise FloorjaxError(f"{path}: item {index} ends at frame {last}, before its start at {first}")
            self.frames |= {first, last}
            start = (first - self.settings.first_frame) * FRAME_MS
            end = (last - self.settings.first_frame + self.settings.inclusive_end) * FRAME_MS
            target = self._target(name, item.get("Target_of_Speech", []))
            yield Utterance(str(item["Participant_ID"]), start, end, item.get("Transcription") or "", target)

    def _target(self, name: str, items: list[int | str | None]) -> tuple[str, ...] | None:
        words = {word for item in items if item is not None for word in re.findall(r"[^\s,]+", str(item).lower())}
        ids = {word for word in words if re.fullmatch(r"[0-9]{1,5}", word)}
        if strange := words - ids - {"group", "none"}:
            self.tally.add(f"targets {min(strange)!r:.30}, read as not annotated", name)
        if strange or not words:
            return None
        return tuple(sorted({str(int(word)) for word in ids} | ({GROUP} if "group" in words else set())))

    def _boxes(self, name: str, path: Path, first_frame: int, strip: int) -> tuple[np.ndarray, int]:
        """The boxes in the file's own time, and how far its frames reach."""
        frames = validated(list[_BoxFrame], read_json(path, MAX_FILE_BYTES), path)
        table = np.array(
            [
                (box["Participant_ID"], frame["Frame_Number"], box["x1"], box["y1"], box["x2"], box["y2"])
                for frame in frames
                for box in frame["Participants"]
            ]
        ).reshape(-1, 6)
        self.tally.add("boxes with a negative ID, dropped", name, int((table[:, 0] < 0).sum()))
        table = table[table[:, 0] >= 0]
        table = table[np.lexsort(table[:, :2].T)]
        records = np.zeros(len(table), BOX)
        records["person"] = table[:, 0]
        records["start"] = (table[:, 1] - first_frame) * FRAME_MS
        records["end"] = records["start"] + FRAME_MS
        records["corners"] = table[:, 2:] - (strip, 0, strip, 0)
        return records, max(((frame["Frame_Number"] - first_frame + 1) * FRAME_MS for frame in frames), default=0)


def _rejoined(earlier: list[Utterance], later: list[Utterance], edge: int) -> list[Utterance]:
    """Speech that a file edge cut in two becomes one utterance again, unless its target changes there."""
    cut = {(each.speaker, each.target): index for index, each in enumerate(earlier) if each.end == edge}
    joined = list(earlier)
    for spoken in later:
        if spoken.start == edge and (index := cut.pop((spoken.speaker, spoken.target), None)) is not None:
            joined[index] = joined[index]._replace(end=spoken.end, text=f"{joined[index].text} {spoken.text}".strip())
        else:
            joined.append(spoken)
    return joined


RECIPE = Recipe(
    read=read_easycom,
    facts=Facts(has_no_twins=True, media_subfolder="Main", has_photo_strip=True),
    settings=EasyCom(),
    split=lambda corpus: named_split("easycom"),
)
