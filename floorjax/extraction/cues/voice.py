"""Voice activity and sound levels, six frames a row."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from floorjax.extraction.cues.silero import FRAME_SAMPLES, Silero
from floorjax.extraction.sound import RATE, row_samples

FRAMES = 6
SILENCE_DB = -140.0  # the level of digital silence
# Silero's own hop of 32 ms does not divide a row. With this one, of 33 ms, a frame ends exactly at each cutoff.
_FRAME_ENDS = np.linspace(-row_samples(RATE), 0, FRAMES + 1)[1:].round().astype(int)
_FRAME_INDEX = _FRAME_ENDS[:, None] + np.arange(-FRAME_SAMPLES, 0)
_HIGH_PASS = (np.eye(97)[48] - np.hanning(97) / 48).astype(np.float32)
_FLOOR_ROWS = 50
_PEAK_FRAMES = 7  # long enough to bridge the gaps inside a word
_LOUDEST_FALL_DB = 0.01  # a row
_USUAL_SNR_DB = 35.0  # where speech is expected until something louder is heard
HEARD_AT_DB = -20.0  # Silero is given speech at about this level
_MAX_GAIN_DB = 30.0


class Levels(NamedTuple):
    """The recent loudness of one signal, in dB of full scale."""

    frames: np.ndarray  # the latest frames' levels, oldest first
    quietest: np.ndarray  # of each of the latest rows; infinite for digital silence
    loudest: float
    loudest_voice: float | None = None

    @classmethod
    def initial(cls) -> Self:
        """The levels before any sound."""
        return cls(np.full(FRAMES + _PEAK_FRAMES - 1, SILENCE_DB), np.full(_FLOOR_ROWS, np.inf), SILENCE_DB)

    def after(self, frames: np.ndarray) -> "Levels":
        """The levels updated with one row of (FRAMES, samples) audio."""
        now = decibels(frames.var(axis=1))
        ranked = sorted(now.tolist())
        # A frame that is partly digital silence, as at the start of a file, says nothing about the noise.
        quietest = statistics.median(ranked) if ranked[0] > SILENCE_DB + 1 else np.inf
        return Levels(
            frames=np.concatenate([self.frames[FRAMES:], now]),
            quietest=np.append(self.quietest[1:], quietest),
            loudest=max(self.loudest - _LOUDEST_FALL_DB, ranked[-1]),
            loudest_voice=self.loudest_voice,
        )

    def with_voice(self, voice: np.ndarray) -> "Levels":
        """The levels with `loudest_voice` updated from this row's (FRAMES,) probabilities of speech."""
        if not (voiced := voice > 0.5).any():
            return self
        earlier = SILENCE_DB if self.loudest_voice is None else self.loudest_voice - _LOUDEST_FALL_DB
        return self._replace(loudest_voice=max(earlier, self.peaks[voiced].max()))

    @property
    def gain(self) -> float:
        """The gain in dB that turns quiet speech up. It is 0 until speech is heard, as loud noise would pass for it."""
        return 0 if self.loudest_voice is None else min(max(HEARD_AT_DB - self.loudest_voice, 0), _MAX_GAIN_DB)

    @property
    def now(self) -> np.ndarray:
        """(FRAMES,): each frame's level in this row."""
        return self.frames[-FRAMES:]

    @property
    def peaks(self) -> np.ndarray:
        """(FRAMES,): the highest level in the quarter second up to each frame."""
        return self.frames[np.arange(FRAMES)[:, None] + np.arange(_PEAK_FRAMES)].max(axis=1)

    @property
    def floor(self) -> float:
        """The noise floor: the quietest row of the last 10 s."""
        return min(self.quietest.min(), self.loudest)

    @property
    def reference(self) -> float:
        """The level in dB at which speech is expected."""
        return max(self.loudest, self.floor + _USUAL_SNR_DB)


def decibels(power: np.ndarray) -> np.ndarray:
    """Converts power to dB, with a floor at SILENCE_DB."""
    return 10 * np.log10(power + 10 ** (SILENCE_DB / 10))


def last_frames(audio: np.ndarray) -> np.ndarray:
    """The (FRAMES, samples) of the last row of 16 kHz audio."""
    return audio[_FRAME_INDEX]


def without_rumble(audio: np.ndarray) -> np.ndarray:
    """High-pass filters the last row of 16 kHz audio.

    It comes out 3 ms late and with little under 200 Hz, where breath, wind and hum are loudest.
    """
    return np.convolve(audio[_FRAME_INDEX[0, 0] - len(_HIGH_PASS) :], _HIGH_PASS, "valid")


def amplified(frames: np.ndarray, gain_db: np.ndarray | float) -> np.ndarray:
    """Applies a gain in dB to (frames, samples) audio. `gain_db` is one number, or one for each frame."""
    return frames * np.float32(10 ** (np.reshape(gain_db, (-1, 1)) / 20))


def listen(
    detector: Silero, sounds: Sequence[np.ndarray], levels: Sequence[Levels], state: np.ndarray
) -> tuple[np.ndarray, tuple[Levels, ...], np.ndarray]:
    """Runs voice activity detection on the last row of each 16 kHz sound, at that sound's own gain.

    Returns (sounds, FRAMES) probabilities of speech, each sound's next levels, and the detector's next state.
    """
    frames = [last_frames(sound) for sound in sounds]
    heard = np.array([amplified(own, level.gain) for own, level in zip(frames, levels, strict=True)])
    voices, state = detector(heard, state)
    after = (level.after(own).with_voice(voice) for level, own, voice in zip(levels, frames, voices, strict=True))
    return voices, tuple(after), state
