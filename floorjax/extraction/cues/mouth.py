"""How much a mouth moves, once the motion of the head and the camera is taken out."""

from typing import NamedTuple

import cv2
import numpy as np

from floorjax.extraction.cues.crops import centre_and_side, square_crop

_FACE, _CROP = 48, 96  # pixels along the box, and along the crop in which it is looked for again
_CENTRE = np.s_[24:72, 24:72]
# Parts of the face's 48 x 48 pixels, as rows and columns.
_SEARCHED, _WHOLE, _UPPER, _MOUTH = np.s_[4:32, 6:42], np.s_[6:45, 9:39], np.s_[8:28, 12:36], np.s_[30:45, 14:34]
_ECC_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-3)
_FULL_MASK = np.ones((_CROP, _CROP), np.uint8)
_NOISE_CHANGE = 0.02  # the change that noise alone gives, as a share of the face's contrast
_UPPER_WEIGHT = 0.75
_DECAY = 0.6  # of the running mean of motion, per row


class Mouth(NamedTuple):
    """One person's last crop, and a running mean of their mouth's motion."""

    crop: np.ndarray | None = None
    total: float = 0.0
    weight: float = 0.0

    @property
    def motion(self) -> float:
        """The running mean of mouth motion: about 0 for a still mouth, and 0.5 in speech."""
        return self.total / (self.weight + 0.2)

    def after(self, middle: np.ndarray | None, last: np.ndarray, box: np.ndarray) -> "Mouth":
        """The state one row later, from that row's two grey frames and the face's box in the last."""
        centre, side = centre_and_side(box)
        crops = [
            square_crop(frame, centre, side * _CROP / _FACE, _CROP).astype(np.float32)
            for frame in (last, middle)
            if frame is not None
        ]
        face, motions = crops[0][_CENTRE], []
        for earlier in (*crops[1:], self.crop):
            if earlier is None or (aligned := _aligned(earlier, face)) is None:
                break
            motions.append(_motion(face, aligned))
            face = aligned
        total, weight = _DECAY * self.total, _DECAY * self.weight
        return Mouth(crops[0], total + np.mean(motions), weight + 1) if motions else Mouth(crops[0], total, weight)


def _aligned(crop: np.ndarray, face: np.ndarray) -> np.ndarray | None:
    """The part of `crop` that shows `face`, warped onto it, or None if they do not match."""
    x, y = cv2.minMaxLoc(cv2.matchTemplate(crop, face[_SEARCHED], cv2.TM_CCOEFF_NORMED))[3]
    warp = np.array([[1, 0, x - _SEARCHED[1].start], [0, 1, y - _SEARCHED[0].start]], np.float32)
    try:
        cv2.findTransformECC(face, crop, warp, cv2.MOTION_AFFINE, _ECC_STOP, _FULL_MASK, 3)  # refines it in place
    except cv2.error:
        return None
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(crop, warp, (_FACE, _FACE), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _motion(face: np.ndarray, earlier: np.ndarray) -> float:
    """The log of the mouth's change, less most of the log of the upper face's."""
    face, earlier = (cv2.GaussianBlur(image, (0, 0), 0.8) for image in (face, earlier))
    change, mean = face - earlier, (face + earlier) / 2
    # A shift changes an image by its first derivatives, and motion blur by its second. Both are regressed out.
    orders = ((1, 0), (0, 1), (2, 0), (1, 1), (0, 2))
    basis = np.dstack([*(cv2.Sobel(mean, -1, *order, ksize=1) for order in orders), mean, np.ones_like(mean)])
    change -= basis @ np.linalg.lstsq(basis[_WHOLE].reshape(-1, basis.shape[2]), change[_WHOLE].ravel())[0]
    contrast = face[_WHOLE].std() + 2
    mouth, upper = (np.log(1 + np.abs(change[part]).mean() / contrast / _NOISE_CHANGE) for part in (_MOUTH, _UPPER))
    return float(mouth - _UPPER_WEIGHT * upper)
