"""Finds faces in a frame, with YuNet."""

import cv2
import numpy as np

from floorjax.extraction.cues.weights import YUNET, weights_path

_MIN_SCORE = 0.5


class FaceDetector:
    """Detects faces in an RGB frame with YuNet.

    A frame is shrunk to the area of a 16:9 image of `width`, which sets the cost and the smallest face found.
    """

    def __init__(self, width: int) -> None:
        self._area, path = width * width * 9 / 16, weights_path(YUNET)
        level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # it warns of its own default target
        self._network = cv2.FaceDetectorYN.create(str(path), "", (width, width), _MIN_SCORE)
        cv2.utils.logging.setLogLevel(level)

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        """(faces, 5): x1, y1, x2, y2 in the image's pixels, and a score from 0 to 1."""
        size = np.array(rgb.shape[1::-1])
        shrunk = np.maximum(size * min(np.sqrt(self._area / size.prod()), 1), 32).round().astype(int)
        image = cv2.resize(rgb, shrunk.tolist(), interpolation=cv2.INTER_AREA)
        self._network.setInputSize(shrunk.tolist())
        found = self._network.detect(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1]
        if found is None:
            return np.zeros((0, 5))
        corners = np.hstack([found[:, :2], found[:, :2] + found[:, 2:4]]) * np.tile(size / shrunk, 2)
        return np.hstack([corners, found[:, -1:]])
