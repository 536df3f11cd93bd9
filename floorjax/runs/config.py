"""Everything that decides what one training run does."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, model_validator

from floorjax.base.settings import OpenSettings, Settings
from floorjax.features.cues import ANNOTATED
from floorjax.features.sensor_noise import SensorNoise
from floorjax.input_pipeline.windows import Batching
from floorjax.models.config import ModelConfig
from floorjax.training.optimiser import Optimiser
from floorjax.transforms.missing import Masking


class LossWeights(OpenSettings):
    """The weight of each registered loss. A term that the model has no head for is left out."""

    __pydantic_extra__: dict[str, NonNegativeFloat]
    __hash__ = OpenSettings.__hash__

    dense: float = Field(1.0, ge=0, description="Who speaks in each of the next ten bins.")
    event: float = Field(0.5, ge=0, description="The competing-risk likelihood at source rows.")
    open_event: float = Field(0.25, ge=0, description="The same at later rows, while the event is open.")
    addressed_event: float = Field(0.0, ge=0, description="Both again, for the events behind the headline rate.")
    speaker: float = Field(0.0, ge=0, description="Which of the people in view are speaking.")
    addressee: float = Field(0.0, ge=0, description="Whom each speaker in view addresses.")
    wearer_addressed: float = Field(0.0, ge=0, description="Whether the wearer is addressed; see model.addressed_head.")


class RunConfig(Settings):
    """One model, and how it is trained."""

    seed: int = Field(0, ge=0, lt=2**32, description="Of the weights, the windows and dropout.")
    model: ModelConfig = ModelConfig()
    loss: LossWeights = Field(LossWeights(), description="The weight of a plug-in's loss.")
    optimiser: Optimiser = Optimiser()
    batching: Batching = Batching()
    masking: Masking = Masking()
    sensors: SensorNoise = SensorNoise()
    selection: Literal["dev", "last", "fixed-budget"] = Field(
        "dev",
        description="Keep the best epoch on dev; the last, with thresholds from dev; or the last of training on train "
        "and dev together, with no thresholds.",
    )
    start_from: str = Field("", description="A run, or pretrained, whose layers are kept where they fit.")
    freeze_start: bool = Field(False, description="Train only the layers that are not kept from it.")
    checkpoint_seconds: float = Field(0.0, ge=0, description="The least time between checkpoints.")

    @model_validator(mode="after")
    def _check_sensors(self) -> "RunConfig":
        if self.sensors != SensorNoise() and ANNOTATED.keys().isdisjoint(self.model.inputs.by_role().values()):
            raise ValueError(f"sensors corrupt only {' and '.join(ANNOTATED)}, which this model does not read")
        return self
