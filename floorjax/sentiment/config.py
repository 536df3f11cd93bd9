"""The settings of the sentiment study."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from floorjax.base.settings import Settings
from floorjax.stats.bootstrap import Bootstrap
from floorjax.training.optimiser import Optimiser

Fusion = Literal["concat", "gate", "attention"]


class Network(Settings):
    """The sizes, dropout and input precision of the fusion models."""

    embed_width: int = Field(32, ge=2, le=1024)  # of each modality
    width: int = Field(32, ge=1, le=1024)  # of each direction of the BiGRU
    dropout: float = Field(0.1, ge=0, lt=1)
    bfloat16: bool = True  # inputs are held, and projected, in bfloat16


class Training(Settings):
    """The batch size, masking augmentation, loss weight and optimiser."""

    batch_size: int = Field(0, ge=0)  # 0 chooses by the number of clips
    masked_share: float = Field(0.4, ge=0, le=1)  # a training block covers a uniform share of its clip, up to this
    intensity_weight: float = Field(1.0, ge=0)  # of the L1 loss, beside the cross-entropy's 1
    optimiser: Optimiser = Optimiser(epochs=12, learning_rate=3e-3, weight_decay=0.5)

    def clips_a_step(self, clips: int) -> int:
        """The batch size for a training set of this many clips.

        By default 32, and down to 8 for a small set, which would otherwise get too few steps to learn.
        """
        return min(self.batch_size or min(max(clips // 64, 8), 32), clips)


class Stress(Settings):
    """The conditions for scoring: missing rates in percent, the largest shift in positions, and the blocks' seed."""

    percents: tuple[Annotated[int, Field(ge=1, le=100)], ...] = Field((10, 20, 30), min_length=1)
    max_shift: int = Field(10, ge=1, le=100)
    draw_seed: int = Field(0, ge=0)

    @field_validator("percents")
    @classmethod
    def _in_order(cls, percents: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(percents)))


class StudyConfig(Settings):
    """All settings of a study, which trains each of `models` with each of `seeds`."""

    # The first is the reference: the others are compared with it, and it is the one trained on resampled input.
    models: tuple[Fusion, ...] = Field(("concat", "gate", "attention"), min_length=1)
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...] = Field((42, 3407, 2026), min_length=1)
    network: Network = Network()
    training: Training = Training()
    stress: Stress = Stress()
    bootstrap: Bootstrap = Bootstrap()

    @field_validator("models", "seeds")
    @classmethod
    def _refuse_repeats(cls, entries: tuple) -> tuple:
        if len(set(entries)) < len(entries):
            raise ValueError("an entry is repeated")
        return entries
