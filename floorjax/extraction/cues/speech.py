"""The wearer's and the others' speech activity every 50 ms, and the evidence behind it."""

from typing import NamedTuple

import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.extraction.cues import near_voice
from floorjax.extraction.cues.silero import Silero
from floorjax.extraction.cues.voice import (
    FRAMES,
    HEARD_AT_DB,
    Levels,
    amplified,
    decibels,
    last_frames,
    listen,
    without_rumble,
)
from floorjax.extraction.extractor import RecurrentExtractor, Row
from floorjax.extraction.settings import SpeechCueSettings
from floorjax.extraction.sound import as_floats, mono
from floorjax.extraction.windows import Bin, Window
from floorjax.features.cues import STEPS, activity, sigmoid, with_unheard_overlap
from floorjax.timeline.clock import ROW_MS

ARRAY_CHANNELS = 6
EVIDENCE = (
    *("wearer", "others", "first_voice", "second_voice", "level_over_floor", "level_over_reference"),
    *("channel_mismatch", *(f"channel_{number}_level" for number in range(1, ARRAY_CHANNELS + 1))),
)
_TO_STEPS = np.kron(np.eye(2), [[2 / 3, 1 / 3, 0], [0, 1 / 3, 2 / 3]])  # each frame's share of each 50 ms step
_NEAR_HEARD_AT_DB = -30.0  # so low that Silero ignores far voices
_FLOOR_HEARD_AT_DB = -55.0  # so high that it does not
_CROSSTALK_DB = 18.0


class Memory(NamedTuple):
    """What is carried from row to row."""

    detector: np.ndarray
    levels: tuple[Levels, ...]
    windows: tuple[Window, ...] = ()  # with a wearer's channel: of that one, and of the rest
    evidence: np.ndarray | None = None  # with a worn microphone: about the wearer's level


class _Heard(NamedTuple):
    speech: np.ndarray  # (STEPS, 2): wearer, others
    voices: np.ndarray  # (2, FRAMES): Silero's probabilities
    reference_db: float


class SpeechCues(RecurrentExtractor):
    """speech: (4, 2), laid out as the oracle's `activity_tokens`. audio: (4, EVIDENCE), with levels in tens of dB."""

    backbone = "speech_cues"
    audio_ms = 2 * ROW_MS
    per_view = True
    settings: SpeechCueSettings

    def __init__(self, settings: SpeechCueSettings) -> None:
        self.settings, self.privileged = settings, settings.wearer == "known"
        self.outputs = {"speech": ("tokens", (STEPS, 2)), "audio": ("tokens", (STEPS, len(EVIDENCE)))}
        self._detector = Silero()
        self._listen = {"worn": self._worn, "channel": self._by_channel, "known": self._known}[settings.wearer]

    def initial_state(self) -> Memory:
        """The memory before any sound."""
        levels, state = Levels.initial(), self._detector.initial_state
        if self.settings.wearer == "channel":
            return Memory(state(2), (levels, levels), windows=(Window.empty(self.audio_ms, 0),) * 2)
        if self.settings.wearer == "worn":
            return Memory(state(2), (levels,), evidence=near_voice.no_evidence())
        return Memory(state(1), (levels,))

    def step(self, window: Window, memory: Memory) -> tuple[Row, Memory]:
        """One row of speech and evidence, and the next memory."""
        heard, memory = self._listen(window, memory)
        levels = memory.levels[0]
        above = np.clip([levels.now - levels.floor, levels.now - heard.reference_db], -80, 80) / 10
        by_frame = np.concatenate([heard.voices, above]).T
        evidence = np.concatenate([heard.speech, _TO_STEPS @ by_frame, _channel_differences(window.media)], axis=1)
        speech = heard.speech.astype(np.float32)
        if self.settings.wearer != "channel":
            speech[:, 1] = with_unheard_overlap(*speech.T)
        return {"speech": speech, "audio": evidence.astype(np.float32)}, memory

    def _worn(self, window: Window, memory: Memory) -> tuple[_Heard, Memory]:
        """The sound is heard twice: turned down for the near voice alone, and turned up for any voice."""
        assert memory.evidence is not None
        frames, evidence = last_frames(window.audio), memory.evidence
        clear = last_frames(without_rumble(window.audio))
        levels = memory.levels[0].after(clear)
        belief = near_voice.posterior(evidence, levels.floor)
        reference = near_voice.wearer_level(belief)
        up = np.minimum(_FLOOR_HEARD_AT_DB - levels.floor, HEARD_AT_DB + 10 - levels.peaks)
        down = np.minimum(_NEAR_HEARD_AT_DB - reference, up)
        voices, state = self._detector(np.array([amplified(frames, down), amplified(clear, up)]), memory.detector)
        # Faint voices make Silero doubt, so for the wearer's its doubt counts for less.
        wearer = activity(voices[0] ** 1.5) * near_voice.is_wearer(belief, levels.peaks)
        if voices.max(axis=0).mean() > 0.5:
            evidence = near_voice.observed(evidence, levels.peaks[-1])
        speech = _TO_STEPS @ np.stack([wearer, activity(voices.max(axis=0)) * (1 - wearer)], axis=1)
        return _Heard(speech, voices, reference), Memory(state, (levels,), evidence=evidence)

    def _by_channel(self, window: Window, memory: Memory) -> tuple[_Heard, Memory]:
        """Speech that is much fainter than the other side's at that moment is taken for crosstalk."""
        sides = _split_channels(window.media)
        windows = tuple(
            own.after(Bin(side, window.media.rate)) for own, side in zip(memory.windows, sides, strict=True)
        )
        voices, levels, state = listen(self._detector, [own.audio for own in windows], memory.levels, memory.detector)
        if voices.min() > 0.5 and np.array_equal(*sides):
            raise FloorjaxError("the wearer's channel has the same sound as the rest; leave --wearer_channel out")
        active, loudness = activity(voices), np.array([own.peaks - own.reference for own in levels])
        crosstalk = active[::-1] * sigmoid((loudness[::-1] - loudness - _CROSSTALK_DB) / 2)
        speech = _TO_STEPS @ (active * (1 - crosstalk)).T
        return _Heard(speech, voices, levels[0].reference), Memory(state, levels, windows)

    def _known(self, window: Window, memory: Memory) -> tuple[_Heard, Memory]:
        """Any voice is the others' while the wearer is silent. Under the wearer's own, they cannot be heard."""
        wearer = np.asarray(window.media.wearer_speech, float)
        if wearer.shape != (STEPS,) or not ((wearer >= 0) & (wearer <= 1)).all():
            raise FloorjaxError(f"wearer_speech must hold the wearer's share of each of the {STEPS} steps of 50 ms")
        voices, (levels,), state = listen(self._detector, [window.audio], memory.levels, memory.detector)
        speech = np.stack([wearer, _TO_STEPS @ activity(voices[0]) * (1 - wearer)], axis=1)
        return _Heard(speech, np.vstack([voices, np.zeros(FRAMES)]), levels.reference), Memory(state, (levels,))


def _split_channels(media: Bin) -> tuple[np.ndarray, np.ndarray]:
    """The wearer's channel, and the mean of the rest."""
    assert media.audio is not None
    samples = media.audio.reshape(len(media.audio), -1)
    if samples.shape[1] < 2 or not 1 <= media.wearer_channel <= samples.shape[1]:
        raise FloorjaxError(
            f"the wearer is to be on channel {media.wearer_channel} and the others on the rest, "
            f"but the audio has only {samples.shape[1]}"
        )
    return mono(samples, media.wearer_channel), mono(np.delete(samples, media.wearer_channel - 1, axis=1))


def _channel_differences(media: Bin) -> np.ndarray:
    """(STEPS, 1 + ARRAY_CHANNELS): the share of the power that the channels do not have in common, then each one's
    level over their mean level. All are zero for one channel."""
    assert media.audio is not None
    differences = np.zeros((STEPS, 1 + ARRAY_CHANNELS))
    if media.audio.ndim == 2 and media.audio.shape[1] > 1:
        size = len(media.audio) // STEPS
        steps = as_floats(media.audio[-STEPS * size :]).reshape(STEPS, size, -1)
        covariance = steps.transpose(0, 2, 1) @ steps / size
        powers = np.diagonal(covariance, axis1=1, axis2=2)
        differences[:, 0] = (powers.mean(axis=1) - covariance.mean(axis=(1, 2))) / (powers.mean(axis=1) + 1e-20)
        levels = (decibels(powers) - decibels(powers.mean(axis=1, keepdims=True)))[:, :ARRAY_CHANNELS]
        differences[:, 1 : 1 + levels.shape[1]] = np.maximum(levels, -80) / 10
    return differences
