"""The detectors' weights, which users get from their makers."""

import os
from pathlib import Path
from typing import NamedTuple

from floorjax.base.download import cache_folder, download
from floorjax.base.errors import FloorjaxError, error_context
from floorjax.base.hashing import hash_file


class Weights(NamedTuple):
    """A weights file: its maker's URL and its SHA-256."""

    url: str
    sha256: str


SILERO = Weights(
    "https://github.com/snakers4/silero-vad/raw/7e30209a3e901f9842f81b225f3e93d8199902b1"
    "/src/silero_vad/data/silero_vad.onnx",
    "1a153a22f4509e292a94e67d6f9b85e8deb25b4988682b7e174c65279d8788e3",
)
YUNET = Weights(
    "https://github.com/opencv/opencv_zoo/raw/966be4cb6eefc2a4f586ed0581bf4bbaa2533070"
    "/models/face_detection_yunet/face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
FACE_MESH = Weights(
    "https://storage.googleapis.com/mediapipe-assets/face_landmark.tflite",
    "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
)


def weights_path(weights: Weights) -> Path:
    """The checked file in $FLOORJAX_MODELS, by default the cache. It is downloaded if absent, but never replaced."""
    folder = Path(os.environ.get("FLOORJAX_MODELS") or cache_folder()).expanduser()
    path = folder / weights.url.rpartition("/")[2]
    if not path.exists():
        advice = "save it there yourself, or set FLOORJAX_MODELS to a folder that has it"
        with error_context(f"{path}: is absent, and {weights.url} cannot be downloaded ({advice})", OSError):
            download(weights.url, weights.sha256, path)
    elif hash_file(path) != weights.sha256:
        raise FloorjaxError(f"{path}: is damaged or another version; delete it, or replace it with {weights.url}")
    return path
