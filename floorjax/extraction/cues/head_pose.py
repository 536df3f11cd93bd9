"""Which way a face points, from MediaPipe's face mesh."""

from typing import NamedTuple

import cv2
import numpy as np

from floorjax.extraction.cues.crops import centre_and_side, square_crop
from floorjax.extraction.cues.weights import FACE_MESH, weights_path
from floorjax.features.cues import sigmoid

_SIZE, _MARGIN = 192, 1.4
_LEFT, _RIGHT = [33, 234, 61, 133], [263, 454, 291, 362]  # corners of the eyes and the mouth, and the cheeks
_FOREHEAD, _CHIN = 10, 152
_PITCH_GAIN = 1.4  # the mesh understates pitch by about this much on Pointing'04


class Pose(NamedTuple):
    """A head's direction, in degrees from the line to the camera."""

    yaw: float  # positive towards the image's right
    pitch: float  # positive upwards
    confidence: float  # from 0 to 1, that the crop shows a face


class PoseEstimator:
    """Estimates head pose from the plane of the face mesh that is fitted to a crop."""

    def __init__(self) -> None:
        self._network = cv2.dnn.readNetFromTFLite(str(weights_path(FACE_MESH)))
        self._outputs = self._network.getUnconnectedOutLayersNames()

    def __call__(self, rgb: np.ndarray, box: np.ndarray) -> Pose:
        """The pose of the face in `box` (x1, y1, x2, y2 in pixels) of a (height, width, 3) RGB image."""
        centre, side = centre_and_side(box)
        crop = square_crop(rgb, centre, side * _MARGIN, _SIZE)
        self._network.setInput(cv2.dnn.blobFromImage(crop, 1 / 255))
        presence, mesh = sorted(self._network.forward(self._outputs), key=np.size)
        points = mesh.reshape(-1, 3)
        x, y, z = np.cross(points[_CHIN] - points[_FOREHEAD], (points[_RIGHT] - points[_LEFT]).sum(axis=0))
        yaw, pitch = np.degrees([np.arctan2(x, -z), np.arctan2(-y, np.hypot(x, z))])
        return Pose(yaw, _PITCH_GAIN * pitch, sigmoid(presence).item())
