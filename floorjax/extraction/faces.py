"""Finds the face boxes that belong to a frame, in a corpus's annotations or in a user's file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.base.settings import Settings, validated
from floorjax.extraction.decoding import FaceFinder
from floorjax.extraction.frames import Frame
from floorjax.extraction.lines import json_lines
from floorjax.extraction.windows import NOBODY, Faces
from floorjax.timeline.clock import MAX_DURATION_MS, ROW_MS
from floorjax.timeline.recording import Recording

_ROUNDING_MS = 5  # between a box's time and its frame's
_LEAST_STEP_MS = 2  # between lines, on average: 500 frames a second
_MAX_SHARE_OUTSIDE = 0.05


class Sighting(Settings):
    """A line of a faces file."""

    time_ms: float
    faces: dict[str, tuple[float, float, float, float]]  # in pixels of the video file


def tracked_people(recording: Recording) -> tuple[str, ...]:
    """The people who get a track slot: everyone with a box, except a sole wearer, who is behind the camera."""
    indices = () if recording.faces is None else np.unique(recording.faces["person"])
    people = (recording.participants[index] for index in indices)
    return tuple(person for person in people if (person,) != recording.wearers)


def annotated_faces(recording: Recording) -> FaceFinder | None:
    """A FaceFinder over the recording's annotated boxes, scaled to the frame, or None if nobody is tracked."""
    if recording.faces is None or not (people := tracked_people(recording)):
        return None
    boxes = recording.faces[np.argsort(recording.faces["start"], kind="stable")]
    starts, longest = boxes["start"].astype(np.float64), int((boxes["end"] - boxes["start"]).max())
    centres = (boxes["corners"][:, :2] + boxes["corners"][:, 2:]) / 2
    extent = np.quantile(centres, 1 - _MAX_SHARE_OUTSIDE, axis=0)

    def find(frame: Frame, cutoff: int) -> Faces:
        # Ego4D's size is that of the clips that `prepare` found, which may have been downscaled.
        if (extent > (size := recording.image_size or frame.size)).any():
            raise FloorjaxError(
                f"recording {recording.name}: many face boxes lie outside its video of {size[0]} x {size[1]} pixels; "
                "prepare and extract with the video at the size that was annotated"
            )
        scale = np.tile(np.divide(frame.size, size), 2)
        time = _box_time(frame, cutoff)
        near = boxes[slice(*np.searchsorted(starts, [time - longest, time], side="right"))]
        found = {recording.participants[box["person"]]: box["corners"] * scale for box in near[near["end"] > time]}
        return {person: found[person].tolist() for person in people if person in found}

    return find


def listed_faces(path: Path) -> FaceFinder:
    """A FaceFinder over JSON lines in time order. A frame gets the last line up to it, if under a row old."""
    sightings = _sightings(path)
    latest, coming = None, next(sightings, None)

    def find(frame: Frame, cutoff: int) -> Faces:
        nonlocal latest, coming
        while coming and coming.time_ms <= _box_time(frame, cutoff):
            latest, coming = coming, next(sightings, None)
        if latest is None or latest.time_ms <= frame.time_ms - ROW_MS:
            return NOBODY
        return {who: (x1 - frame.strip, y1, x2 - frame.strip, y2) for who, (x1, y1, x2, y2) in latest.faces.items()}

    return find


def _box_time(frame: Frame, cutoff: int) -> float:
    return min(frame.time_ms + _ROUNDING_MS, cutoff - 0.5)


def _sightings(path: Path) -> Iterator[Sighting]:
    if not path.is_file():
        raise FloorjaxError(f"{path}: no such file")
    reached, first = -np.inf, np.inf
    with path.open("rb") as file:
        for earlier, (place, document) in enumerate(json_lines(file, path)):
            sighting = validated(Sighting, document, place)
            if sighting.time_ms <= reached:
                raise FloorjaxError(f"{place}: time_ms must rise from line to line; give one line a frame")
            first = min(first, sighting.time_ms)
            if sighting.time_ms - first < earlier * _LEAST_STEP_MS or sighting.time_ms > MAX_DURATION_MS:
                raise FloorjaxError(
                    f"{place}: time_ms is {sighting.time_ms:g}, but it must count milliseconds from the video's start, "
                    "not seconds, frames or the time of day"
                )
            if wrong := [who for who, (x1, y1, x2, y2) in sighting.faces.items() if x2 <= x1 or y2 <= y1]:
                raise FloorjaxError(f"{place}: the box of {wrong[0]} is not x1, y1, x2, y2 with x1 < x2 and y1 < y2")
            if wrong := [who for who, box in sighting.faces.items() if 0 <= min(box) <= max(box) <= 1]:
                raise FloorjaxError(f"{place}: the box of {wrong[0]} must be in pixels, not in shares of the image")
            reached = sighting.time_ms
            yield sighting
    if reached == -np.inf:
        raise FloorjaxError(f"{path}: is empty")
