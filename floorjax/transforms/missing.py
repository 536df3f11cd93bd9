"""Stretches of a floor model's inputs that go missing, in training or as a stress test. Both run on the host."""

from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np
from pydantic import Field

from floorjax.base.settings import Settings
from floorjax.models.config import ROLES
from floorjax.transforms.blocks import draw_blocks
from floorjax.transforms.masked import Masked, NormStats

DROPPABLE = tuple(name for name, role in ROLES.items() if role.can_drop)


class Masking(Settings):
    """Block masking in training. Each window, with some chance, loses one stretch of each modality that is read."""

    chance: float = Field(0.0, ge=0, le=1, description="The chance that a window loses a stretch of an input.")
    max_share: float = Field(0.5, gt=0, le=1, description="That stretch's share of the window is uniform up to this.")
    modalities: tuple[Literal[DROPPABLE], ...] = Field(DROPPABLE, description="The inputs that can lose one.")  # type: ignore[valid-type]

    def roles(self, present: Collection[str]) -> list[str]:
        """Those of a model's inputs that are masked."""
        return [role for role in self.modalities if self.chance and role in present]


def dropped(stream: Masked, rows: np.ndarray, stats: NormStats) -> Masked:
    """Without the (batch, time) `rows`, which stay valid: people vanish, and other features become their mean."""
    if stream.mask.ndim > rows.ndim:
        return Masked(stream.values, stream.mask & ~rows[..., None])
    values = stream.values.copy()
    values[rows] = stats.loc
    return Masked(values, stream.mask)


def with_random_blocks(
    inputs: Mapping[str, Masked], norm_stats: Mapping[str, NormStats], config: Masking, rng: np.random.Generator
) -> dict[str, Masked]:
    """The inputs with a random stretch dropped from some windows."""
    changed, valid = dict(inputs), inputs["state" if "state" in inputs else "audio"].mask
    for role in config.roles(inputs):
        shares = rng.uniform(0, config.max_share, len(valid)) * (rng.random(len(valid)) < config.chance)
        changed[role] = dropped(inputs[role], draw_blocks(rng, valid, shares), norm_stats[role])
    return changed
