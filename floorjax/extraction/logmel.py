"""Log-mel audio tokens, in NumPy alone."""

from collections.abc import Sequence

import numpy as np

from floorjax.extraction.extractor import WindowExtractor
from floorjax.extraction.settings import LogMelSettings
from floorjax.extraction.sound import RATE
from floorjax.extraction.windows import Window

FRAME_MS, HOP_MS = 25, 10
FFT_SIZE = 512
FLOOR = 1e-8  # fixed: one relative to the loudest sound would make a token depend on the rest of its clip


class LogMel(WindowExtractor):
    """Log-mel features: ln(mel power + FLOOR) of Hann frames, the last of which ends at the cutoff."""

    backbone = "logmel"

    def __init__(self, settings: LogMelSettings) -> None:
        self.settings = settings
        self.outputs = {"logmel": ("tokens", (settings.tokens, settings.mels))}
        self.audio_ms = FRAME_MS + (settings.tokens - 1) * HOP_MS
        self._taper = np.hanning(FRAME_MS * RATE // 1000 + 1)[:-1]
        self._filters = _mel_filters(settings.mels)

    def encode(self, windows: Sequence[Window]) -> dict[str, np.ndarray]:
        """`logmel` (batch, tokens, mels), from 25 ms frames that are 10 ms apart."""
        audio = np.stack([window.last_audio(self.audio_ms) for window in windows])
        frames = np.lib.stride_tricks.sliding_window_view(audio, len(self._taper), axis=1)[:, :: HOP_MS * RATE // 1000]
        spectrum = np.fft.rfft(frames * self._taper, FFT_SIZE)
        return {"logmel": np.log((spectrum.real**2 + spectrum.imag**2) @ self._filters + FLOOR).astype(np.float32)}


def _mel_filters(mels: int) -> np.ndarray:
    """(frequencies, mels): triangles of height 1, evenly spaced on HTK's mel scale from 0 to 8 kHz."""
    corners = 700 * (np.geomspace(1, 1 + RATE / 2 / 700, mels + 2) - 1)
    frequencies = np.fft.rfftfreq(FFT_SIZE, 1 / RATE)
    return np.stack([np.interp(frequencies, corners[mel : mel + 3], [0, 1, 0]) for mel in range(mels)], axis=1)
