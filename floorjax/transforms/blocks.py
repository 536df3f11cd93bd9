"""Contiguous stretches of missing input. They are drawn on the host, between steps."""

import numpy as np
import numpy.typing as npt


def draw_blocks(
    rng: np.random.Generator, valid: np.ndarray, share: npt.ArrayLike, blocks: npt.ArrayLike = 1
) -> np.ndarray:
    """(..., time): true on `share` of each sequence's valid positions, in `blocks` stretches of near-equal length.

    `share` and `blocks` are numbers, or arrays with an entry for each sequence. A count that is not whole is rounded up
    or down at random, so that short sequences lose the right share on average. A stretch steps over invalid positions,
    and two stretches can touch but never overlap.
    """
    rows = valid.reshape(-1, valid.shape[-1])
    shares, counts = (np.broadcast_to(x, valid.shape[:-1]).reshape(-1, 1) for x in (share, blocks))
    if not ((shares >= 0) & (shares <= 1) & (counts >= 1)).all():
        raise ValueError("share must lie between 0 and 1, and blocks must be at least 1")
    available = rows.sum(axis=1, keepdims=True)
    covered = np.floor(shares * available + rng.random(available.shape)).astype(int).clip(max=available)

    # In the order of the valid positions, a block starts after some of the kept ones and all of the earlier blocks.
    index = np.arange(counts.max(initial=1))
    kept = rng.integers(available - covered + 1, size=(len(rows), len(index)))
    kept_before = np.sort(np.where(index < counts, kept, available - covered), axis=1)
    edges = np.zeros((len(rows), rows.shape[1] + 1), np.int32)
    for blocks_before, change in ((index, 1), (index + 1, -1)):
        ranks = kept_before + covered * np.minimum(blocks_before, counts) // counts
        np.add.at(edges, (np.arange(len(rows))[:, None], ranks), change)
    inside = np.take_along_axis(edges.cumsum(axis=1) > 0, rows.cumsum(axis=1) - 1, axis=1)
    return (inside & rows).reshape(valid.shape)
