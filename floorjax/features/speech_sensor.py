"""Annotated speech as the speech cues would give it: late, with gaps, and deaf to overlap on one microphone."""

from typing import Any, NamedTuple

import numpy as np
import scipy

from floorjax.features.cues import STEP_MS, STEPS, with_unheard_overlap
from floorjax.features.sensor_noise import SensorNoise, by_stretch, last_change, smooth_noise, stretches, trailing_mean


class Errors(NamedTuple):
    """One side's errors, rounded from those that `python -m benchmarks.sensors` measures."""

    onset_lag_ms: float = 0
    offset_lag_ms: float = 0
    missed: float = 0  # the share of speech that falls in gaps, once it has been heard to start
    false: float = 0  # the share of silence that is taken for speech
    gap_ms: float = 0  # the gaps' mean length


class Microphone(NamedTuple):
    """One way of naming the wearer."""

    wearer: Errors
    others: Errors
    hears_overlap: bool  # if not, any voice that is not known to be the wearer's counts as the others'


_EXACT = Microphone(Errors(), Errors(), hears_overlap=True)
_OWN_CHANNEL = Errors(onset_lag_ms=350, offset_lag_ms=25, missed=0.04, false=0.002, gap_ms=130)
_IN_THE_MIXTURE = Errors(onset_lag_ms=75, offset_lag_ms=50, missed=0.18, false=0.005, gap_ms=300)
_NEAR = Errors(onset_lag_ms=75, offset_lag_ms=100, missed=0.15, false=0.005, gap_ms=400)
_FAR = Errors(onset_lag_ms=200, offset_lag_ms=50, missed=0.45, false=0.03, gap_ms=700)
_MICROPHONES = (
    Microphone(_OWN_CHANNEL, _OWN_CHANNEL, hears_overlap=True),
    Microphone(Errors(), _IN_THE_MIXTURE, hears_overlap=False),  # the wearer's speech is known
    Microphone(_NEAR, _FAR, hears_overlap=False),  # worn
)
_EXACT_SHARE = 0.25  # of the stretches, when they are mixed
# Gaps mix three noises. By the mean length of a gap that each gives: its two time constants, in steps.
_GAP_NOISES = {100: (3, 0.5), 350: (6, 3.5), 1000: (40, 6)}


def sensed_speech(speech: np.ndarray, noise: SensorNoise, rng: np.random.Generator) -> np.ndarray:
    """Corrupts one span's (rows, STEPS, 2) shares of the wearer's and the others' speech. No step reads a later one."""
    if not noise.speech:
        return speech
    rows, count = len(speech), stretches(len(speech))
    chosen = [_MICROPHONES[index] for index in rng.integers(len(_MICROPHONES), size=count)]
    levels = np.full((count, len(Errors._fields)), noise.speech)
    if noise.mixed:
        chosen = [_EXACT if rng.random() < _EXACT_SHARE else microphone for microphone in chosen]
        levels = levels * rng.uniform(0.1, 1.7, levels.shape)

    def by_step(values: object) -> np.ndarray:
        return by_stretch(np.asarray(values), rows).repeat(STEPS, axis=0)

    errors = [Errors(*by_step(levels * [microphone[side] for microphone in chosen]).T) for side in range(2)]
    one_microphone = ~by_step([microphone.hears_overlap for microphone in chosen])
    own, theirs = speech.reshape(-1, 2).T
    wearer = _sensed(own, errors[0], rng)
    others = _sensed(np.maximum(theirs, own * one_microphone), errors[1], rng) * (1 - wearer * one_microphone)
    others = np.where(one_microphone, with_unheard_overlap(wearer, others), others)
    return np.stack([wearer, others], axis=1).reshape(speech.shape)


def _sensed(share: np.ndarray, errors: Errors, rng: np.random.Generator) -> np.ndarray:
    steps, on = len(share), share >= 0.5
    began = last_change(on)
    lag_ms = np.where(on, errors.onset_lag_ms, errors.offset_lag_ms) * rng.gamma(3, 1 / 3, steps)[began]
    noticed = np.clip(np.arange(steps) - began + 1 - lag_ms / STEP_MS, 0, 1)
    # A pause is bridged until it is noticed, and a word that is over before it is noticed is never heard.
    lagged = np.where(on, noticed, (1 - noticed) * np.r_[0, noticed * on][began])
    lagged = np.maximum(lagged, on * np.r_[0, lagged * ~on][began])
    weights = (np.interp(errors.gap_ms, list(_GAP_NOISES), own) for own in np.eye(len(_GAP_NOISES)))
    noise: Any = sum(
        np.sqrt(x) * _smoothed_twice(rng, steps, *own) for x, own in zip(weights, _GAP_NOISES.values(), strict=True)
    )
    false = _bursts(_smoothed_twice(rng, steps, *_GAP_NOISES[350]), errors.false)
    return np.where(errors.missed > 0, np.maximum(lagged * (1 - _bursts(noise, errors.missed)), false), share)


def _smoothed_twice(rng: np.random.Generator, steps: int, first_steps: float, second_steps: float) -> np.ndarray:
    """Standard normal noise whose bursts are as unbroken as a detector's."""
    first, second = np.exp(-1 / first_steps), np.exp(-1 / second_steps)
    variance = (1 - second) * (1 + first * second) / (1 + second) / (1 - first * second)
    return trailing_mean(smooth_noise(rng, steps, first_steps), second) / np.sqrt(variance)


def _bursts(noise: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    """From 0 to 1, and over a half in about `share` of the steps."""
    return np.clip(0.5 + 2.5 * (scipy.special.ndtri(np.minimum(share, 0.9)) - noise), 0, 1)
