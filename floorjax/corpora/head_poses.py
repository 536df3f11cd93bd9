"""From tracked head poses to who faces whom, and the check of those poses against the camera's face boxes.

Room and head axes are X to the left, Y up and Z ahead, and a quaternion turns head axes into room axes.
"""

from typing import NamedTuple

import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.timeline import intervals
from floorjax.timeline.recording import Gaze

_AHEAD = np.array([0.0, 0.0, 1.0])
_ELSEWHERE, _UNKNOWN = -1, -2
_MIN_BOXES = 20
# The lens and the camera's mount are not calibrated, so the check fits a scale and an offset within these bounds.
_LENS_SCALES = np.arange(0.5, 1.65, 0.05)
_MAX_OFFSET_DEGREES = 20.0
_MAX_ERROR_DEGREES = 8.0  # a third of the angle between two seats
_NOISE_DEGREES = 1.0


class Poses(NamedTuple):
    """Everyone's head in each video frame. It is NaN where it was not tracked."""

    people: tuple[str, ...]
    positions: np.ndarray  # (frames, people, 3)
    quaternions: np.ndarray  # (frames, people, 4): x, y, z and w, of length 1

    def inverted(self) -> "Poses":
        """The other reading of the quaternions, in which they turn room axes into head axes."""
        return self._replace(quaternions=self.quaternions * (-1, -1, -1, 1))


class Sightings(NamedTuple):
    """Where the wearer's camera saw faces."""

    frames: np.ndarray
    people: np.ndarray  # indices of `Poses.people`
    degrees: np.ndarray  # (boxes, 2): how far left of the image's centre, and how far above it


def who_faces_whom(poses: Poses, frame_ms: int, within_degrees: float) -> tuple[Gaze, ...]:
    """Each head faces the person nearest to its direction, if within the angle. A frame reads no other frame."""
    faced, looks = _faced(poses, within_degrees), []
    for person, own in zip(poses.people, faced.T, strict=True):
        for index, target in ((_ELSEWHERE, None), *enumerate(poses.people)):
            stretches = intervals.runs_of(own == index) * frame_ms
            looks += [Gaze(person, start, end, target) for start, end in stretches.tolist()]
    return tuple(sorted(looks, key=lambda look: (look.start, look.person)))


def check_poses(poses: Poses, wearer: str, seen: Sightings, within_degrees: float) -> float:
    """Refuses poses that do not put the faces where the camera saw them. Returns the worst person's error in degrees.

    No other convention is ever used in place of the documented one.
    """
    error, offset, mean = _misfit(poses, wearer, seen)
    if error > _MAX_ERROR_DEGREES or offset > _MAX_OFFSET_DEGREES:
        raise FloorjaxError(
            f"they disagree with the face boxes: a face is {error:.0f} degrees from its head's place, after a shift "
            f"of {offset:.0f} (the limits are {_MAX_ERROR_DEGREES:.0f} and {_MAX_OFFSET_DEGREES:.0f})"
        )
    inverse = poses.inverted()
    lead = _misfit(inverse, wearer, seen)[2] - mean
    if lead < -_NOISE_DEGREES:
        raise FloorjaxError("they disagree with the face boxes, which fit the inverse of each quaternion better")
    for person, own in zip(poses.people, _angles(poses).min(axis=2).T, strict=True):
        if np.isfinite(own).any() and np.median(own[np.isfinite(own)]) > 90:
            raise FloorjaxError(f"by them, participant {person} mostly has their back to everyone")
    # The boxes tell the two readings apart only if the wearer turns. If not, the other heads must.
    facing, facing_inverse = ((_faced(each, within_degrees) >= 0).sum() for each in (poses, inverse))
    if lead <= _NOISE_DEGREES and facing < facing_inverse:
        raise FloorjaxError("the wearer turns too little for the face boxes to confirm which way the quaternions turn")
    return error


def _rotated(quaternions: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Unlike SciPy's rotations, this lets NaN through."""
    axes, w = quaternions[..., :3], quaternions[..., 3:]
    return vectors + 2 * np.cross(axes, np.cross(axes, vectors) + w * vectors)


def _angles(poses: Poses) -> np.ndarray:
    """(frames, people, people): degrees from each head's direction to each other head; infinite if unknown."""
    lines = poses.positions[:, None] - poses.positions[:, :, None]
    lengths = np.linalg.norm(lines, axis=-1)
    along = np.einsum("fpx,fpqx->fpq", _rotated(poses.quaternions, _AHEAD), lines)
    cosines = np.clip(along / np.where(lengths > 0, lengths, np.nan), -1, 1)
    return np.nan_to_num(np.degrees(np.arccos(cosines)), nan=np.inf)


def _faced(poses: Poses, within_degrees: float) -> np.ndarray:
    """(frames, people): the index of whom each faces."""
    angles = _angles(poses)
    faced = np.where(angles.min(axis=2) <= within_degrees, angles.argmin(axis=2), _ELSEWHERE)
    return np.where(np.isnan(poses.quaternions[..., 0]), _UNKNOWN, faced)


def _misfit(poses: Poses, wearer: str, seen: Sightings) -> tuple[float, float, float]:
    """Under the lens that fits best: the largest of the people's median errors, the offset and the mean error."""
    camera = poses.people.index(wearer)
    lines = poses.positions[seen.frames, seen.people] - poses.positions[seen.frames, camera]
    left, up, ahead = _rotated(poses.inverted().quaternions[seen.frames, camera], lines).T
    expected = np.degrees(np.stack([np.arctan2(left, ahead), np.arctan2(up, np.hypot(left, ahead))], axis=1))
    tracked = ~np.isnan(left)
    expected, found, who = expected[tracked], seen.degrees[tracked], seen.people[tracked]
    if not (groups := [who == person for person in np.flatnonzero(np.bincount(who) >= _MIN_BOXES)]):
        raise FloorjaxError(f"they cannot be checked, since no tracked person has {_MIN_BOXES} face boxes")
    fits = []
    for scale in _LENS_SCALES:
        residuals = found - scale * expected
        offset = np.median(residuals, axis=0)
        errors = np.linalg.norm(residuals - offset, axis=1)
        worst = max(float(np.median(errors[own])) for own in groups)
        fits.append((worst, float(np.linalg.norm(offset)), float(errors.mean())))
    return min(fits, key=lambda fit: (fit[1] > _MAX_OFFSET_DEGREES, fit))
