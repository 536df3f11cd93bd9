"""Changes to person tracks that test what a frozen model relies on. They run on the host, between steps.

Tracks have values (batch, time, slots, width) and a mask (batch, time, slots).
"""

import chex
import numpy as np

from floorjax.transforms.masked import Masked

CONDITIONS = ("removed", "zeroed", "time_shifted", "wrong_person")


def removed(tracks: Masked) -> Masked:
    """No person is visible."""
    return Masked(tracks.values, np.zeros_like(tracks.mask))


def zeroed(tracks: Masked, loc: np.ndarray) -> Masked:
    """Masks stay. Features become the training mean, which is zero to the model."""
    return Masked(np.broadcast_to(loc.astype(tracks.values.dtype), tracks.values.shape), tracks.mask)


def delayed(tracks: Masked, waiting: Masked) -> tuple[Masked, Masked]:
    """Tracks pushed through a queue: the rows that come out, and those still waiting. Its length is the delay."""
    rows = tracks.mask.shape[1]
    values, mask = (np.concatenate(pair, axis=1) for pair in zip(waiting, tracks, strict=True))
    return Masked(values[:, :rows], mask[:, :rows]), Masked(values[:, rows:], mask[:, rows:])


def wrong_person(tracks: Masked, holds_floor: np.ndarray, id_rank: np.ndarray) -> Masked:
    """The floor holder, if visible, copies the next visible person by ID, cyclically, or is removed if alone."""
    chex.assert_equal_shape([tracks.mask, holds_floor, id_rank])
    slots = tracks.mask.shape[-1]
    replaced, candidates = holds_floor & tracks.mask, tracks.mask & ~holds_floor
    holder_rank = (id_rank * holds_floor).sum(axis=-1, keepdims=True)
    donor = np.where(candidates, (id_rank - holder_rank) % slots, slots).argmin(axis=-1)
    copies = np.take_along_axis(tracks.values, donor[..., None, None], axis=2)
    alone = ~candidates.any(axis=-1, keepdims=True)
    return Masked(np.where(replaced[..., None], copies, tracks.values), tracks.mask & ~(replaced & alone))
