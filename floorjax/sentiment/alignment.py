"""The two alignment controls: audio and vision shifted against the text, or cut into equal windows instead of words."""

from collections import Counter

import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.sentiment.clips import Clips
from floorjax.sentiment.files import FeatureFile
from floorjax.transforms.masked import Masked


def shifted_sources(clips: Clips, shift: int) -> np.ndarray:
    """(clips, positions): where each position takes its audio and vision from when they come `shift` positions late.

    What is pushed past the last word comes back at the first. Nothing is lost, so only the alignment is tested.
    """
    first, count = (column[:, None] for column in clips.spoken)
    position = np.arange(clips.inside.shape[1])
    moves = (position >= first) & (position < first + count)
    return np.where(moves, first + (position - first - shift) % np.maximum(count, 1), position).astype(np.int32)


def equal_windows(frames: Masked, windows: int) -> Masked:
    """The means of (frames, width) over equal windows, to which a frame on an edge belongs on both sides."""
    count, window, frame = len(frames.mask), np.arange(windows)[:, None], np.arange(len(frames.mask))
    member = ((frame >= window * count // windows) & (frame * windows < (window + 1) * count)).astype(float)
    usable = frames.mask[:, None] & np.isfinite(frames.values)
    totals, counts = member @ np.where(usable, frames.values, 0), member @ usable
    return Masked(np.where(counts > 0, totals / np.maximum(counts, 1), np.nan), counts.any(axis=1))


def resampled(clips: Clips, unaligned: FeatureFile, split: str) -> Clips:
    """The same clips, text and labels, with one equal window of unaligned audio and vision for each word position."""
    rows, streams = _matching_rows(clips.ids, unaligned, split), {}
    for modality in ("audio", "vision"):
        frames, lengths = unaligned.frames(split, modality)
        if np.array_equal(frames.values, clips.streams[modality].values, equal_nan=True) and frames.mask.any():
            raise FloorjaxError(f"{unaligned.path}: its {modality} is the aligned file's, so it is no unaligned file")
        values = np.zeros((*clips.inside.shape, frames.values.shape[2]), np.float32)
        mask = np.zeros(values.shape[:2], bool)
        for index, (row, first, count) in enumerate(zip(rows, *clips.spoken, strict=True)):
            own, words = (row, slice(lengths[row])), (index, slice(first, first + count))
            if count:
                values[words], mask[words] = equal_windows(Masked(frames.values[own], frames.mask[own]), count)
        streams[modality] = Masked(values, mask)
    return clips.with_streams(streams)


def _matching_rows(ids: np.ndarray, unaligned: FeatureFile, split: str) -> list[int]:
    theirs = unaligned.ids(split)
    if np.array_equal(ids, theirs):
        return list(range(len(ids)))
    counts, row_of = Counter(theirs), {name: row for row, name in enumerate(theirs)}
    if unmatched := [name for name in ids if counts[name] != 1]:
        raise FloorjaxError(f"{unaligned.path}: its {split} split lacks, or repeats, the clips {listed(unmatched, 3)}")
    return [row_of[name] for name in ids]
