"""Changes to person tracks that test what a frozen model relies on. They run on the host, between steps.

Tracks have values (batch, time, slots, width) and a mask (batch, time, slots).
"""

import chex
import numpy as np

from floorjax.transforms.masked import Masked

CONDITIONS = ("removed", "zeroed", "time_shifted", "wrong_person")


def removed(tracks: Masked) -> Masked:
    """The tracks with every person masked, as if nobody were visible."""
    return Masked(tracks.values, np.zeros_like(tracks.mask))


def zeroed(tracks: Masked, loc: np.ndarray) -> Masked:
    """The tracks with every feature set to the training mean `loc`, which is zero to the model. Masks stay."""
    return Masked(np.broadcast_to(loc.astype(tracks.values.dtype), tracks.values.shape), tracks.mask)


def delayed(tracks: Masked, waiting: Masked) -> tuple[Masked, Masked]:
    """Delays tracks through the queue `waiting`, whose length is the delay. Returns the output and the next queue."""
    rows = tracks.mask.shape[1]
    values, mask = (np.concatenate(pair, axis=1) for pair in zip(waiting, tracks, strict=True))
    return Masked(values[:, :rows], mask[:, :rows]), Masked(values[:, rows:], mask[:, rows:])


def wrong_person(tracks: Masked, holds_floor: np.ndarray, id_rank: np.ndarray) -> Masked:
    """Gives a visible floor holder the track of the next visible person by ID, cyclically, or masks them if alone."""
    chex.assert_equal_shape([tracks.mask, holds_floor, id_rank])
    slots = tracks.mask.shape[-1]
    replaced, candidates = holds_floor & tracks.mask, tracks.mask & ~holds_floor
    holder_rank = (id_rank * holds_floor).sum(axis=-1, keepdims=True)
    donor = np.where(candidates, (id_rank - holder_rank) % slots, slots).argmin(axis=-1)
    copies = np.take_along_axis(tracks.values, donor[..., None, None], axis=2)
    alone = ~candidates.any(axis=-1, keepdims=True)
    return Masked(np.where(replaced[..., None], copies, tracks.values), tracks.mask & ~(replaced & alone))
