"""How far simulated sensors fall short of the annotations, and the randomness that they share."""

import numpy as np
from pydantic import Field

from floorjax.base.settings import Settings

STRETCH_ROWS = 1500  # conditions change every five minutes


class SensorNoise(Settings):
    """Corrupts the streams `annotated_speech` and `annotated_faces`. 0 is exact, and 1 as measured on real media."""

    speech: float = Field(0.0, ge=0, le=3, description="Errors of annotated_speech, as a multiple of the measured.")
    speaking: float = Field(0.0, ge=0, le=3, description="The same for speaking in annotated_faces.")
    facing: float = Field(0.0, ge=0, le=3, description="The same for facing, with head pose in place of gaze.")
    field_of_view: float = Field(360.0, ge=0, le=360, description="The simulated camera's, in degrees.")
    mixed: bool = Field(False, description="Draw new levels around these every five minutes, some of them exact.")


def by_stretch(values: np.ndarray, rows: int) -> np.ndarray:
    """From one value a stretch to one a row."""
    return np.repeat(values, STRETCH_ROWS, axis=0)[:rows]


def stretches(rows: int) -> int:
    """How many stretches cover so many rows."""
    return -(-rows // STRETCH_ROWS)


def trailing_mean(values: np.ndarray, kept: float) -> np.ndarray:
    """An exponential moving average along the first axis, which starts at the first value."""
    from scipy.signal import lfilter  # slow to import, and only simulation needs it

    return lfilter([1 - kept], [1, -kept], values, axis=0, zi=kept * values[:1])[0]


def smooth_noise(rng: np.random.Generator, shape: int | tuple[int, ...], steps: float) -> np.ndarray:
    """Standard normal noise that stays alike for about `steps` along the first axis."""
    kept, white = np.exp(-1 / steps), rng.standard_normal(shape)
    white[1:] *= np.sqrt((1 + kept) / (1 - kept))
    return trailing_mean(white, kept)


def last_change(values: np.ndarray) -> np.ndarray:
    """For each place in a vector, where its run of equal values began."""
    return np.maximum.accumulate(np.arange(len(values)) * np.r_[False, values[1:] != values[:-1]])
