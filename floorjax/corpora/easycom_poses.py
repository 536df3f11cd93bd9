"""EasyCom's Tracked_Poses as gaze. A session whose poses cannot be read, or disagree with its faces, gets none."""

import collections
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NotRequired

import numpy as np
from typing_extensions import TypedDict

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.progress import progress
from floorjax.base.reading import read_json
from floorjax.base.settings import validated
from floorjax.corpora.easycom_files import FRAME_MS, IMAGE, LISTED, MAX_FILE_BYTES, WEARER, Frame, ParticipantId
from floorjax.corpora.head_poses import Poses, Sightings, check_poses, who_faces_whom
from floorjax.timeline.recording import NO_GAZE, Recording

POSES = "Tracked_Poses"
_PIXELS_PER_DEGREE = IMAGE[0] / 120  # the published field of view


class _Pose(TypedDict):
    Participant_ID: ParticipantId
    Position_X: float | None
    Position_Y: float | None
    Position_Z: float | None
    Quaternion_X: float | None
    Quaternion_Y: float | None
    Quaternion_Z: float | None
    Quaternion_W: float | None
    isUpSideDown: NotRequired[bool | None]


class _PoseFrame(TypedDict):
    Frame_Number: Frame
    Participants: Annotated[list[_Pose], LISTED]


def with_head_poses(
    root: Path, recordings: list[Recording], within_degrees: float
) -> tuple[list[Recording], list[str]]:
    """The recordings, with gaze wherever their poses pass the check, and notes on what was read and left out."""
    if not (root / POSES).is_dir():
        return recordings, [f"{NO_GAZE}: there is no {POSES} folder"]
    posed, errors, failures = [], [], collections.defaultdict(list)
    for recording in progress(recordings, "head poses"):
        try:
            poses = _read_poses(root / POSES / recording.name, recording)
            errors.append(check_poses(poses, WEARER, _sightings(recording), within_degrees))
            posed.append(dataclasses.replace(recording, gaze=who_faces_whom(poses, FRAME_MS, within_degrees)))
        except FloorjaxError as error:
            failures[str(error)].append(recording.name)
            posed.append(recording)
    notes = [f"{NO_GAZE} in {listed(names)}, whose head poses are left out: {why}" for why, names in failures.items()]
    if errors:
        agreement = f"head poses agree with the face boxes to {max(errors):.1f} degrees in {len(errors)} sessions"
        notes.append(f"{agreement}; {_shares(posed)}")
    return posed, notes


def _read_poses(folder: Path, recording: Recording) -> Poses:
    people = recording.participants
    places = {int(person): place for place, person in enumerate(people)}
    table = np.full((-(-recording.duration_ms // FRAME_MS), len(people), 7), np.nan)
    for file in recording.media:
        if file.kind == "video":
            minute = table[file.start // FRAME_MS : -(-file.end // FRAME_MS)]
            for frame, person, values in _tracked(folder / f"{Path(file.path).stem}.json"):
                if frame < len(minute) and person in places:
                    minute[frame, places[person]] = values
    lengths = np.linalg.norm(table[..., 3:], axis=-1, keepdims=True)
    lost = ~np.isfinite(table).all(axis=-1) | (np.abs(lengths[..., 0] - 1) > 0.1)
    table[lost] = np.nan
    return Poses(people, _held(table[..., :3], recording), table[..., 3:] / lengths)


def _tracked(path: Path) -> Iterator[tuple[int, int, tuple[float | None, ...]]]:
    """Each pose's frame from 0, its participant, and its position and quaternion."""
    frames = validated(list[_PoseFrame], read_json(path, MAX_FILE_BYTES), path)
    # The dataset does not say where these count from. To take a frame 0 for one before the file would look ahead.
    first = int(all(frame["Frame_Number"] for frame in frames))
    for frame in frames:
        for pose in frame["Participants"]:
            if not pose.get("isUpSideDown"):
                position = pose["Position_X"], pose["Position_Y"], pose["Position_Z"]
                rotation = pose["Quaternion_X"], pose["Quaternion_Y"], pose["Quaternion_Z"], pose["Quaternion_W"]
                yield frame["Frame_Number"] - first, pose["Participant_ID"], position + rotation


def _held(positions: np.ndarray, recording: Recording) -> np.ndarray:
    """A lost head stays where it last was in its span, so that the others can still face it."""
    usable = ~np.isnan(positions[..., 0])
    usable[[start // FRAME_MS for start, _ in recording.spans]] = True
    latest = np.maximum.accumulate(np.where(usable, np.arange(len(usable))[:, None], 0))
    return np.take_along_axis(positions, latest[..., None], axis=0)


def _sightings(recording: Recording) -> Sightings:
    if (faces := recording.faces) is None:
        raise FloorjaxError("they cannot be checked without face boxes")
    centres = (faces["corners"][:, :2] + faces["corners"][:, 2:]) / 2
    return Sightings(faces["start"] // FRAME_MS, faces["person"], (np.array(IMAGE) / 2 - centres) / _PIXELS_PER_DEGREE)


def _shares(recordings: list[Recording]) -> str:
    time = np.zeros(3)
    for look in (look for recording in recordings for look in recording.gaze if look.person != WEARER):
        time[0 if look.target == WEARER else 1 if look.target else 2] += look.end - look.start
    wearer, another, nobody = time / max(time.sum(), 1)
    return f"guests face the wearer {wearer:.0%} of the time, each other {another:.0%} and nobody {nobody:.0%}"
