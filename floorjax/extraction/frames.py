"""A video frame as models may see it: upright, and without EasyCom's strip of participant photos."""

from typing import Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from floorjax.base.errors import FloorjaxError

_EASYCOM_SIZE = (2123, 1080)


class Frame:
    """A decoded video frame. It is converted to pixels only on demand, since most frames are never read."""

    def __init__(self, source: av.VideoFrame, time_ms: float = 0, has_strip: bool = False) -> None:
        self.time_ms = time_ms
        self._source, self._turns = source, round(source.rotation / 90)
        self._resized: dict[tuple[int, int], np.ndarray] = {}
        width, height = (source.height, source.width) if self._turns % 2 else (source.width, source.height)
        # The strip is whatever lies left of a 16:9 camera image, so downscaled copies lose it too.
        self.strip = max(width - height * 16 // 9, 0) if has_strip or (width, height) == _EASYCOM_SIZE else 0
        self.size = (width - self.strip, height)

    @classmethod
    def from_rgb(cls, pixels: np.ndarray, has_strip: bool = False) -> Self:
        """A frame from (height, width, 3) uint8 RGB. The pixels are copied, so a camera may reuse its buffer."""
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
            raise FloorjaxError(f"a frame must be (height, width, 3) uint8 RGB, not {pixels.shape} {pixels.dtype}")
        return cls(av.VideoFrame.from_ndarray(pixels.copy(), format="rgb24"), has_strip=has_strip)

    def pixels(self, layout: str = "rgb24") -> np.ndarray:
        """The camera image in one of FFmpeg's pixel formats: (height, width, 3), or (height, width) for gray."""
        pixels = VideoReformatter().reformat(self._source, format=layout).to_ndarray()
        return np.rot90(pixels, self._turns)[:, self.strip :]

    def image(self) -> Image.Image:
        """The camera image as a PIL image."""
        return Image.fromarray(self.pixels())

    def resized(self, width: int, height: int) -> np.ndarray:
        """The camera image as (height, width, 3) uint8 RGB at this size, cached."""
        if (width, height) not in self._resized:
            self._resized[width, height] = resize(self.image(), width, height)
        return self._resized[width, height]


def resize(image: Image.Image, width: int, height: int) -> np.ndarray:
    """Resizes a PIL image bicubically, to a (height, width, channels) array."""
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2.0))
