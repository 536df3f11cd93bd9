"""Follows detected faces from row to row, from the past alone, while the camera moves."""

from typing import NamedTuple

import cv2
import numpy as np

from floorjax.extraction.cues.crops import centre_and_side

_START_SCORE = 0.7  # a fainter detection may continue a track, but not start one
_LOST_ROWS = 25  # for so long, a face that comes back to its place keeps its ID
_MAX_DISTANCE = 1.5  # in face sizes: how far a face may be from its expected place
_THUMBNAIL = (160, 96)
_MIN_RESPONSE = 0.1  # of the phase correlation; under it, the camera's motion is unknown


class Track(NamedTuple):
    """One tracked face: its ID, its box in pixels, and for how many rows it has been unseen."""

    id: int  # counted from 1, and never used again
    box: np.ndarray  # where it was last seen, moved with the camera since
    unseen_rows: int = 0


class Tracker(NamedTuple):
    """Holds a fixed number of tracks, each in its own slot. A new one replaces whichever was unseen longest."""

    tracks: tuple[Track, ...] = ()
    thumbnail: np.ndarray | None = None

    def after(self, grey: np.ndarray, detections: np.ndarray, slots: int) -> "Tracker":
        """The tracker one row later, from that row's last frame and its (faces, 5) boxes and scores."""
        thumbnail = _thumbnail(grey)
        shift = np.tile(_camera_shift(self.thumbnail, thumbnail) * grey.shape[::-1] / _THUMBNAIL, 2)
        tracks = [Track(track.id, track.box + shift, track.unseen_rows + 1) for track in self.tracks]
        # A face may also move with the camera, as a companion's does on a walk.
        costs = sorted(
            (min(_distance(moved.box, found[:4]), _distance(still.box, found[:4]) + 0.25), slot, index)
            for slot, (moved, still) in enumerate(zip(tracks, self.tracks, strict=True))
            for index, found in enumerate(detections)
            if moved.unseen_rows <= _LOST_ROWS
        )
        unmatched = dict(enumerate(detections))
        for cost, slot, index in costs:
            if cost <= _MAX_DISTANCE and tracks[slot].unseen_rows and index in unmatched:
                tracks[slot] = Track(tracks[slot].id, unmatched.pop(index)[:4])
        largest_first = sorted(unmatched.values(), key=lambda found: -centre_and_side(found[:4])[1])
        for found in (found for found in largest_first if found[4] >= _START_SCORE):
            new = Track(max((track.id for track in tracks), default=0) + 1, found[:4])
            if len(tracks) < slots:
                tracks.append(new)
            elif tracks[oldest := int(np.argmax([track.unseen_rows for track in tracks]))].unseen_rows:
                tracks[oldest] = new
        return Tracker(tuple(tracks), thumbnail)


def _distance(box: np.ndarray, other: np.ndarray) -> float:
    (centre, side), (other_centre, other_side) = centre_and_side(box), centre_and_side(other)
    return float(np.hypot(*(centre - other_centre)) / max(side, other_side) + abs(np.log(side / other_side)))


def _thumbnail(grey: np.ndarray) -> np.ndarray:
    step = max(grey.shape[1] // (2 * _THUMBNAIL[0]), 1)
    return cv2.resize(grey[::step, ::step], _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)


def _camera_shift(before: np.ndarray | None, now: np.ndarray) -> np.ndarray:
    """How far the whole image has moved, in pixels of the thumbnails."""
    if before is None:
        return np.zeros(2)
    taper = cv2.createHanningWindow(_THUMBNAIL, cv2.CV_32F)
    shift, response = cv2.phaseCorrelate((before - before.mean()) * taper, (now - now.mean()) * taper)
    return np.array(shift) if response >= _MIN_RESPONSE else np.zeros(2)
