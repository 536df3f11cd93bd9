"""Square crops around a face box. Boxes are x1, y1, x2, y2 in pixels."""

import cv2
import numpy as np


def centre_and_side(box: np.ndarray) -> tuple[np.ndarray, float]:
    """The box's centre, and its longer side."""
    return (box[:2] + box[2:]) / 2, float((box[2:] - box[:2]).max())


def square_crop(image: np.ndarray, centre: np.ndarray, side: float, size: int) -> np.ndarray:
    """Cuts out the square of this centre and side, resized to `size` pixels. The image's edge is repeated."""
    whole = max(round(side), 1)
    # OpenCV would copy all of an image that is not contiguous, as one without its photo strip is.
    low = np.clip(np.floor(centre - whole / 2 - 1), 0, np.subtract(image.shape[1::-1], 1)).astype(int)
    near = np.ascontiguousarray(image[low[1] : low[1] + whole + 3, low[0] : low[0] + whole + 3])
    crop = cv2.getRectSubPix(near, (whole, whole), (centre - low - 0.5).tolist())
    return cv2.resize(crop, (size, size), interpolation=cv2.INTER_AREA if whole > size else cv2.INTER_CUBIC)
