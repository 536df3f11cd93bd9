"""WearerSet: reads the people in view as a set."""

from typing import NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp

from floorjax.models.layers import GRU, INIT, Dense, attend, trailing_window
from floorjax.models.products import pairwise_dots
from floorjax.transforms.masked import Masked, zero_masked

QUERIES = ("floor", "address", "third_party")
GRACE_ROWS = 4  # a person stays in the set for this long after their last frame


class SetState(NamedTuple):
    """Each slot's recurrent state, and who was in view in the last rows."""

    tracks: jax.Array  # (batch, slots, width)
    seen: jax.Array  # (batch, GRACE_ROWS, slots)


class SetOutputs(NamedTuple):
    """What the set encoder gives for each row."""

    summary: jax.Array  # (batch, time, len(QUERIES) * width)
    speaking: jax.Array  # (batch, time, slots) logits
    addressing: jax.Array  # (batch, time, slots, slots + 1) logits over the other people, then the wearer
    anyone: jax.Array  # (batch, time): whether the set holds a person


def empty_set_state(batch: int, slots: int, width: int) -> SetState:
    """The state before anyone has been seen."""
    return SetState(jnp.zeros((batch, slots, width)), jnp.zeros((batch, GRACE_ROWS, slots), bool))


class WearerSet(nn.Module):
    """Encodes the tracks as a set. No weight belongs to a slot, so any number of people can be read, in any order."""

    width: int
    memory_rows: int = 0

    @nn.compact
    def __call__(self, tracks: Masked, audio: jax.Array, state: SetState) -> tuple[SetOutputs, SetState]:
        """`tracks` is (batch, time, slots, features); `audio` is the mixture's (batch, time, tokens, features)."""
        chex.assert_rank([tracks.values, tracks.mask, audio], [4, 3, 4])
        chex.assert_equal_shape_prefix([tracks.values, audio], 2)
        width, (batch, rows, slots) = self.width, tracks.mask.shape

        frames = nn.relu(Dense(width, name="frame")(jnp.concatenate([zero_masked(tracks), tracks.mask[..., None]], -1)))
        people, track_state = GRU(width, self.memory_rows, name="track_encoder")(frames, state.tracks)

        tokens = Dense(width, name="audio_token")(audio) + self.param("audio_position", INIT, (audio.shape[2], width))
        people = people + attend(Dense(width, name="audio_query")(people), tokens, tokens)

        seen = jnp.concatenate([state.seen, tracks.mask], axis=1)
        window = trailing_window(rows, GRACE_ROWS)
        present = jnp.einsum("ts,bsp->btp", window.astype(jnp.float32), seen.astype(jnp.float32)) > 0

        offscreen = jnp.broadcast_to(self.param("offscreen", INIT, (1, width)), (batch, rows, 1, width))
        members = jnp.concatenate([people, offscreen], axis=2)
        in_set = jnp.concatenate([present, jnp.ones((batch, rows, 1), bool)], axis=2)
        members = members + attend(Dense(width, name="set_query")(members), members, members, in_set)
        members = members + nn.relu(Dense(width, name="set_mix")(members))

        queries = jnp.broadcast_to(
            self.param("queries", INIT, (len(QUERIES), width)), (batch, rows, len(QUERIES), width)
        )
        summary = attend(queries * jnp.sqrt(width), members, members, in_set).reshape(batch, rows, -1)

        people = members[:, :, :slots]
        speaking, to_wearer = jnp.moveaxis(Dense(2, name="person_heads")(people), -1, 0)
        to_people = pairwise_dots(Dense(width, name="addressee_query")(people), people) / width
        addressing = jnp.concatenate([to_people, to_wearer[..., None]], axis=-1)
        outputs = SetOutputs(summary, speaking, addressing, present.any(axis=-1))
        return outputs, SetState(track_state, seen[:, -GRACE_ROWS:])
