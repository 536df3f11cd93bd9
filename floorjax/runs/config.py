"""Everything that decides what one training run does."""

from typing import Literal

from pydantic import Field, model_validator

from floorjax.base.settings import Settings
from floorjax.features.cues import ANNOTATED
from floorjax.features.sensor_noise import SensorNoise
from floorjax.input_pipeline.windows import Batching
from floorjax.models.config import ModelConfig
from floorjax.training.optimiser import Optimiser
from floorjax.transforms.missing import Masking


class LossWeights(Settings):
    """A term that the model has no head for is ignored."""

    dense: float = Field(1.0, ge=0)
    event: float = Field(0.5, ge=0)  # the competing-risk likelihood at source rows
    open_event: float = Field(0.25, ge=0)  # the same at later rows, while the event is open: latency reads those
    addressed_event: float = Field(0.0, ge=0)  # both again, for the response events that the headline rate is about
    speaker: float = Field(0.0, ge=0)
    addressee: float = Field(0.0, ge=0)


class RunConfig(Settings):
    seed: int = Field(0, ge=0, lt=2**32)
    model: ModelConfig = ModelConfig()
    loss: LossWeights = LossWeights()
    optimiser: Optimiser = Optimiser()
    batching: Batching = Batching()
    masking: Masking = Masking()
    sensors: SensorNoise = SensorNoise()
    # dev: the best epoch on dev. last: the last epoch, with thresholds from dev. fixed-budget: the last epoch of
    # training on train and dev together, with no thresholds.
    selection: Literal["dev", "last", "fixed-budget"] = "dev"
    start_from: str = ""  # a run, or `pretrained`, whose layers and normalisation are kept where they fit
    freeze_start: bool = False  # train only what that run lacks
    checkpoint_seconds: float = Field(0.0, ge=0)  # the least time between checkpoints

    @model_validator(mode="after")
    def _check_consistent(self) -> "RunConfig":
        if self.model.recurrent and self.batching.window_rows + self.batching.context_rows == 1:
            raise ValueError("a recurrent model cannot learn from single rows; raise batching.window_rows")
        if self.sensors != SensorNoise() and ANNOTATED.keys().isdisjoint(self.model.inputs.by_role().values()):
            raise ValueError(
                f"sensors corrupt only the streams {' and '.join(ANNOTATED)}, which this model does not read"
            )
        return self
