"""Generates files in MMSA's layout, with a planted signal that a sound study must find.

A clip's intensity is the sum of two parts, and the informative modality alone carries both.

- One is shown at a single word, so a block that covers that word loses it.
- The other is shown at each word that a second modality marks as stressed, and a decoy at the rest. The two can be
  told apart only while the modalities are aligned. The marks are in the text, or in the audio if the text informs.
"""

import pickle
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from floorjax.base.locks import lock_output_dir
from floorjax.base.progress import progress
from floorjax.base.settings import Settings
from floorjax.base.writing import atomic_file
from floorjax.sentiment.clips import MAX_INTENSITY, MODALITIES, VIDEO_SEPARATOR, polarity
from floorjax.sentiment.files import MAX_POSITIONS

SIMULATED = "simulated"  # every source video's name starts with this
_AMPLITUDE = 4.0  # of each planted direction, against noise of 1 in every feature
_CLIPS_A_VIDEO = 4


class Planting(Settings):
    """Settings of the simulated files: the informative modality, the clips in each split, and the shapes."""

    informative: Literal["text", "audio", "vision"] = "audio"
    seed: int = Field(0, ge=0)
    train: int = Field(3395, ge=1, le=50_000)
    valid: int = Field(728, ge=1, le=50_000)
    test: int = Field(727, ge=1, le=50_000)
    positions: int = Field(50, ge=8, le=MAX_POSITIONS)
    text_width: int = Field(768, ge=4, le=4096)
    audio_width: int = Field(74, ge=4, le=4096)
    vision_width: int = Field(35, ge=4, le=4096)
    frames_a_position: int = Field(10, ge=2, le=50)  # sets the length of the unaligned arrays


def write_planted(config: Planting, folder: Path) -> list[Path]:
    """Writes the simulated aligned and unaligned pickles, and returns their paths in that order."""
    paths = [folder / f"{kind}_{config.positions}.pkl" for kind in ("aligned", "unaligned")]
    with lock_output_dir(folder, {"kind": "planted clips", "config": config.plain()}):
        for path, document in zip(paths, planted(config), strict=True):
            with atomic_file(path) as scratch, scratch.open("wb") as file:
                pickle.dump(document, file, protocol=4)
    return paths


def planted(config: Planting) -> tuple[dict[str, Any], dict[str, Any]]:
    """Generates the contents of the aligned and the unaligned file, each a dict of fields by split."""
    rng = np.random.default_rng(config.seed)
    widths = {name: getattr(config, f"{name}_width") for name in MODALITIES}
    directions = {name: np.linalg.qr(rng.standard_normal((width, 3)))[0].T for name, width in widths.items()}
    aligned, unaligned = {}, {}
    for split in progress(("train", "valid", "test"), "splits"):
        aligned[split] = _aligned_split(config, rng, split, directions)
        unaligned[split] = aligned[split] | _frames(config, rng, aligned[split])
    return aligned, unaligned


def _aligned_split(
    config: Planting, rng: np.random.Generator, split: str, directions: dict[str, np.ndarray]
) -> dict[str, Any]:
    count, position = getattr(config, split), np.arange(config.positions)
    lengths = rng.integers(max(config.positions // 5, 6), config.positions + 1, (count, 1))
    words = (position > 0) & (position < lengths - 1)

    # Annotators' means come in thirds, and a fifth of MOSEI's clips are neutral.
    labels = np.where(rng.random(count) < 0.2, 0, rng.choice([-1, 1], count) * rng.integers(3, 10, count) / 3)
    at_one_word = 0.5 * labels + rng.normal(0, 0.7, count)
    at_stressed, decoy = labels - at_one_word, rng.permutation(labels - at_one_word)
    stressed, one_word = rng.random(words.shape) < 0.5, position == rng.integers(1, lengths - 1)
    signals = {name: np.zeros((*words.shape, 3)) for name in MODALITIES}
    signals[config.informative][..., 0] = 2 * one_word * at_one_word[:, None]
    signals[config.informative][..., 1] = np.where(stressed, at_stressed[:, None], decoy[:, None])
    signals["audio" if config.informative == "text" else "text"][..., 2] = 2 * stressed - 1

    fields: dict[str, Any] = {}
    for name, signal in signals.items():
        fields[name] = rng.standard_normal((*words.shape, directions[name].shape[1]), np.float32)
        fields[name] += (_AMPLITUDE * signal * words[..., None]).astype(np.float32) @ directions[name].astype(
            np.float32
        )
    # As in the real files: float64, zero outside the words, a constant feature, stray -inf, and clips with no face.
    fields["audio"][..., -1] = np.where(rng.random(words.shape) < 0.001, -np.inf, 1)
    fields["vision"][rng.random(count) < 0.02] = 0
    fields |= {name: np.where(words[..., None], fields[name].astype(float), 0) for name in ("audio", "vision")}
    attended = (position < lengths).astype(np.int64)
    videos = [f"{SIMULATED}-{split}-{index // _CLIPS_A_VIDEO}" for index in range(count)]
    return fields | {
        "id": [f"{video}{VIDEO_SEPARATOR}{index % _CLIPS_A_VIDEO}" for index, video in enumerate(videos)],
        "raw_text": np.full(count, SIMULATED),
        "text_bert": np.stack([100 * attended, attended, 0 * attended], axis=1),
        "regression_labels": labels.clip(-MAX_INTENSITY, MAX_INTENSITY),
        "classification_labels": polarity(labels).astype(float),
    }


def _frames(config: Planting, rng: np.random.Generator, aligned: dict[str, Any]) -> dict[str, Any]:
    """Words last for unequal numbers of frames, so equal windows cut across them."""
    words = aligned["text_bert"][:, 1].sum(axis=1) - 2
    steps = config.positions * config.frames_a_position
    fields: dict[str, Any] = {}
    durations = [1 + rng.multinomial(n * (config.frames_a_position - 1), rng.dirichlet(np.ones(n))) for n in words]
    for name in ("audio", "vision"):
        frames = np.zeros((len(words), steps, aligned[name].shape[2]))
        for clip, by_word, duration in zip(frames, aligned[name], durations, strict=True):
            clip[: duration.sum()] = np.repeat(by_word[1 : len(duration) + 1], duration, axis=0)
        fields |= {name: frames, f"{name}_lengths": [int(duration.sum()) for duration in durations]}
    return fields
