"""The built-in branches. Each reads the normalised inputs by role, and gives features for the gated residual."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from floorjax.models.layers import GRU, Dense, as_tokens
from floorjax.models.registry import register_branch
from floorjax.models.wearer_set import SetState, WearerSet, empty_set_state
from floorjax.transforms.masked import Masked

EMBEDDING = "embedding"  # among a branch's inputs: what the trunk reads


class BranchOutput(NamedTuple):
    """What a branch returns in place of plain features, if it has more to say."""

    features: Any  # (batch, time, any width), or None
    heads: Mapping[str, jax.Array] = {}  # (batch, time, ...) outputs for losses
    anyone: Any = None  # (batch, time): whether a person is in view


@register_branch("feedforward")
class FeedForward(nn.Module):
    """Adds nothing to the trunk's output, so only the gated layers after it are trained."""

    def initial_state(self, batch: int) -> tuple:
        """It remembers nothing."""
        return ()

    def __call__(self, inputs: Mapping[str, Masked], state: tuple, training: bool) -> tuple[None, tuple]:
        """No features, and the same state."""
        return None, state


@register_branch("temporal")
class Temporal(nn.Module):
    """A second GRU over the embedding."""

    width: int
    memory_rows: int = 0
    source: ClassVar[str] = EMBEDDING

    def initial_state(self, batch: int) -> jax.Array:
        """(batch, width) zeros."""
        return jnp.zeros((batch, self.width))

    @nn.compact
    def __call__(self, inputs: Mapping[str, Masked], state: jax.Array, training: bool) -> tuple[jax.Array, jax.Array]:
        """(batch, time, width) features, and the next state."""
        values = inputs[self.source].values
        frames = nn.relu(Dense(self.width, name="frame")(values.reshape(*values.shape[:2], -1)))
        return GRU(self.width, self.memory_rows, name="encoder")(frames, state)


@register_branch("pooled")
class Pooled(Temporal):
    """A GRU over vision that has no notion of persons."""

    reads: ClassVar[tuple[str, ...]] = ("vision",)
    source: ClassVar[str] = "vision"


@register_branch("person_set")
class PersonSet(nn.Module):
    """WearerSet over the tracks and the audio tokens."""

    width: int
    slots: int
    memory_rows: int = 0
    reads: ClassVar[tuple[str, ...]] = ("tracks", "audio")
    heads: ClassVar[tuple[str, ...]] = ("speaking", "addressing")

    def initial_state(self, batch: int) -> SetState:
        """Nobody has been seen."""
        return empty_set_state(batch, self.slots, self.width)

    @nn.compact
    def __call__(self, inputs: Mapping[str, Masked], state: SetState, training: bool) -> tuple[BranchOutput, SetState]:
        """The set's summary with its heads, and the next state."""
        encoder = WearerSet(self.width, self.memory_rows, name="set")
        people, state = encoder(inputs["tracks"], as_tokens(inputs["audio"]), state)
        heads = {"speaking": people.speaking, "addressing": people.addressing}
        return BranchOutput(people.summary, heads, people.anyone), state
