"""Clips of text, audio and vision on one axis of positions."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from floorjax.transforms.masked import Masked, NormStats, normalise, robust_norm_stats

MODALITIES = ("text", "audio", "vision")
POLARITIES = ("negative", "neutral", "positive")
MAX_INTENSITY = 3
VIDEO_SEPARATOR = "$_$"
_CLIPS_AT_ONCE = 64
_LINEAR_WITHIN = 5  # in units of NormStats.scale from the median


@dataclasses.dataclass(frozen=True)
class Clips:
    """A set of clips: word-aligned text, audio and vision features, with IDs, lengths and labels."""

    ids: np.ndarray  # (clips,) text
    streams: Mapping[str, Masked]  # by modality: (clips, positions, width), and which positions are observed
    lengths: np.ndarray  # (clips,): positions from here on are padding
    labels: np.ndarray  # (clips,) intensities, NaN while they are unread

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def widths(self) -> dict[str, int]:
        """The number of features at each position, by modality."""
        return {name: self.streams[name].values.shape[2] for name in MODALITIES}

    @property
    def observed(self) -> np.ndarray:
        """Where each modality is observed, as (clips, positions, modalities) booleans."""
        return np.stack([self.streams[name].mask for name in MODALITIES], axis=-1)

    @property
    def inside(self) -> np.ndarray:
        """The padding mask, (clips, positions): true within a clip's length."""
        return np.arange(self.streams["text"].mask.shape[1]) < self.lengths[:, None]

    @property
    def videos(self) -> np.ndarray:
        """Each clip's source video, (clips,). An ID that names none counts as a video of its own."""
        return np.array([name.partition(VIDEO_SEPARATOR)[0] for name in self.ids])

    @property
    def spoken(self) -> tuple[np.ndarray, np.ndarray]:
        """The span of each clip's words as (first position, count), each (clips,), without [CLS] and [SEP].

        It runs from the first position with audio or vision to the last. A clip with neither gets its whole length.
        """
        present = self.streams["audio"].mask | self.streams["vision"].mask
        first = present.argmax(axis=1)
        return first, np.where(present.any(axis=1), extent(present) - first, self.lengths)

    def take(self, rows: np.ndarray) -> "Clips":
        """The clips at these indices, or where this mask is true."""
        streams = jax.tree.map(lambda array: array[rows], dict(self.streams))
        return Clips(self.ids[rows], streams, self.lengths[rows], self.labels[rows])

    def with_streams(self, streams: Mapping[str, Masked]) -> "Clips":
        """A copy in which the given modalities are replaced."""
        return dataclasses.replace(self, streams={**self.streams, **streams})


def joined(parts: Sequence[Clips]) -> Clips:
    """Concatenates sets of clips, padded to the longest: a file may pad each split to its own longest clip."""
    positions = max(part.inside.shape[1] for part in parts)

    def padded(array: np.ndarray) -> np.ndarray:
        missing = positions - array.shape[1]
        return np.pad(array, [(0, 0), (0, missing), (0, 0)][: array.ndim]) if missing else array

    fields = [(part.ids, jax.tree.map(padded, dict(part.streams)), part.lengths, part.labels) for part in parts]
    return Clips(*jax.tree.map(lambda *arrays: np.concatenate(arrays), *fields))


def extent(mask: np.ndarray) -> np.ndarray:
    """One past the last true position of each row, or 0."""
    return (mask * np.arange(1, mask.shape[1] + 1, dtype=np.int32)).max(axis=1)


def polarity(intensity: np.ndarray) -> np.ndarray:
    """The class of each intensity, as an index into POLARITIES. Exactly 0 is neutral."""
    return np.sign(intensity).astype(np.int32) + 1


def fit_norm_stats(clips: Clips) -> dict[str, NormStats]:
    """Each feature's robust location and scale over the observed positions, by modality."""
    return {name: robust_norm_stats(values[mask]) for name, (values, mask) in clips.streams.items()}


def standardised(clips: Clips, norm_stats: Mapping[str, NormStats], bfloat16: bool = True) -> Clips:
    """Normalises the features and compresses their tails, which gives the models' input.

    It is computed once for all epochs, and bfloat16 halves what each step must move.
    """
    streams = {}
    for name, (values, mask) in clips.streams.items():
        scaled = np.empty(values.shape, jnp.bfloat16 if bfloat16 else np.float32)
        for first in range(0, len(clips), _CLIPS_AT_ONCE):
            chunk = slice(first, first + _CLIPS_AT_ONCE)
            scaled[chunk] = _standardise(values[chunk], mask[chunk], norm_stats[name], scaled.dtype)
        streams[name] = Masked(scaled, mask)
    return clips.with_streams(streams)


@functools.partial(jax.jit, static_argnums=3)
def _standardise(values: jax.Array, mask: jax.Array, stats: NormStats, dtype: np.dtype) -> jax.Array:
    """Acoustic features have outliers thousands of deviations out, so the tails are made logarithmic."""
    scaled = normalise(Masked(values, mask[..., None] & jnp.isfinite(values)), stats).values
    return (_LINEAR_WITHIN * jnp.arcsinh(scaled.clip(-1e6, 1e6) / _LINEAR_WITHIN)).astype(dtype)
