"""Samples as extractors hear them: one channel of float32 at 16 kHz."""

import functools
import math

import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.timeline.clock import ROW_MS

RATE = 16_000
_LOUDEST = 100  # floats may overshoot full scale, but more than this is integers cast to floats
_CANCELLED = 0.1  # of the power that the mean of unrelated channels has
_RATES = range(4_000, 384_001, 1000 // ROW_MS)


def row_samples(rate: int) -> int:
    """The number of samples in a 200 ms row at `rate` Hz. An unsupported rate is refused."""
    if rate not in _RATES:
        raise FloorjaxError(f"the sample rate is {rate} Hz; it must be a multiple of 5 from 4,000 to 384,000")
    return rate * ROW_MS // 1000


def as_floats(samples: np.ndarray) -> np.ndarray:
    """PCM integers or floats as float32 from -1 to 1."""
    if samples.dtype.kind != "f" and samples.dtype.name not in ("uint8", "int16", "int32"):
        raise FloorjaxError(f"samples must be uint8, int16, int32 or floats, not {samples.dtype}")
    sound = samples.astype(np.float32)
    if samples.dtype.kind in "iu":
        return sound / 2.0 ** (8 * samples.itemsize - 1) - (samples.dtype.kind == "u")
    if not np.abs(sound).max(initial=0) <= _LOUDEST:
        raise FloorjaxError("the audio holds samples that are not finite, or far outside the range from -1 to 1")
    return sound


def check_channel(channel: int, channels: int) -> None:
    """Refuses a channel, counted from 1, that the audio lacks."""
    if channel > channels:
        raise FloorjaxError(f"channel {channel} was asked for, but the audio has {channels}")


def mono(samples: np.ndarray, channel: int = 0) -> np.ndarray:
    """Converts (samples,) or (samples, channels) PCM to float32 mono. Channels count from 1; 0 is their mean."""
    if samples.ndim == 2 and channel:
        check_channel(channel, samples.shape[1])
        samples = samples[:, channel - 1]
    sound = as_floats(samples)
    return _mixed(sound) if sound.ndim == 2 else sound


def _mixed(sound: np.ndarray) -> np.ndarray:
    """The channels' mean. Where that cancels them, those in opposite phase to the first loud one are inverted first."""
    channels = sound.shape[1]
    mean = np.einsum("sc->s", sound) / channels
    powers = np.einsum("sc,sc->c", sound, sound)
    if mean @ mean >= _CANCELLED * powers.mean() / channels:
        return mean
    reference = sound[:, np.argmax(powers >= powers.max() / 2)]
    return sound @ np.where(reference @ sound < 0, -1, 1).astype(np.float32) / channels


def resample(sound: np.ndarray, rate: int) -> np.ndarray:
    """Resamples to 16 kHz, with no delay. The filter is centred, so give it nothing from after the cutoff."""
    if rate == RATE:
        return sound
    from scipy.signal import resample_poly  # slow to import, and 16 kHz audio never needs it

    up, down = RATE // math.gcd(RATE, rate), rate // math.gcd(RATE, rate)
    return resample_poly(sound, up, down, window=_low_pass(max(up, down)))


@functools.lru_cache(maxsize=4)
def _low_pass(factor: int) -> np.ndarray:
    """SciPy's default filter, which it would otherwise design anew for every row."""
    from scipy.signal import firwin

    return firwin(20 * factor + 1, 1 / factor, window=("kaiser", 5.0)).astype(np.float32)
