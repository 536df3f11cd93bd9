"""What a floor model reads, and how it is built."""

import dataclasses
import re
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from floorjax.base.settings import OpenSettings, Settings
from floorjax.features.stream import Kind

Objective = Literal["lstr-mce", "miniroad-mce", "independent-bce", "four-state-ce"]
NO_BRANCH = "none"


@dataclasses.dataclass(frozen=True)
class Role:
    """How a model uses one of its inputs."""

    kinds: tuple[Kind, ...]  # of the streams that can fill it, the usual one first
    # Its mask has one flag for each slot or past bin, which says what is in view, and not whether the row exists.
    # Such an input is no part of the embedding.
    per_slot: bool = False
    can_drop: bool = True  # block masking and the missing-modalities study may take it away
    normalised: bool = True


class Inputs(Settings):
    """The stream that fills each role; an empty name leaves the role out. This is the one table of roles."""

    state: Annotated[str, Role(("layers", "vector", "tokens"), can_drop=False)] = Field(
        "state", description="The stream of the global state, such as Omni's layers."
    )
    audio: Annotated[str, Role(("tokens", "layers", "vector"))] = Field("", description="The stream of audio tokens.")
    vision: Annotated[str, Role(("vector", "layers", "tokens"))] = Field(
        "", description="The stream of vision with no notion of persons."
    )
    tracks: Annotated[str, Role(("tracks",), per_slot=True)] = Field(
        "", description="The stream with one track for each person in view."
    )
    # It is left as it is, so that no speech stays zero.
    history: Annotated[str, Role(("history",), per_slot=True, can_drop=False, normalised=False)] = Field(
        "", description="The stream of an oracle history of the last 2 s."
    )

    def by_role(self) -> dict[str, str]:
        """The stream's name for each role that is filled."""
        return {role: name for role, name in self.plain().items() if name}


ROLES: dict[str, Role] = {name: field.metadata[0] for name, field in Inputs.model_fields.items()}


class ModelConfig(Settings):
    """The architecture: an embedding of the inputs, a trunk, an optional gated branch, and the readouts."""

    inputs: Inputs = Inputs()
    fusion: Literal["concat-mlp", "last-layer"] = Field(
        "concat-mlp", description="Whether all of the state's stacked layers are read, or its last."
    )
    token_width: int = Field(0, ge=0, description="Audio tokens are projected to this width; 0 leaves them raw.")
    embed_width: int = Field(0, ge=0, description="The embedding's width; 0 means the trunk's.")
    width: int = Field(64, ge=1, description="The trunk's width.")
    trunk: str = Field("gru", description="What reads the embedding over time: mlp, gru, transformer or a plug-in.")
    trunk_options: OpenSettings = Field(OpenSettings(), description="Other fields of the trunk's module.")
    memory_rows: int = Field(0, ge=0, description="The longest time constant that a GRU trunk starts with, in rows.")
    dropout: float = Field(0.0, ge=0, lt=1, description="The share of units that training drops.")
    bfloat16: bool = Field(
        False, description="Round the wide layers' products to bfloat16 in training, where the device has it."
    )
    history_channels: Literal["speech", "speech+zero", "speech+addressee"] = Field(
        "speech", description="What is read of the history."
    )

    branch: str = Field(
        NO_BRANCH,
        description="A residual behind a gate that starts at zero: none, feedforward, temporal, pooled, person_set or "
        "a plug-in.",
    )
    branch_options: OpenSettings = Field(OpenSettings(), description="Other fields of the branch's module.")
    branch_width: int = Field(16, ge=1, description="The branch's width.")
    branch_memory_rows: int = Field(0, ge=0, description="As memory_rows, for the branch's GRU.")
    branch_hidden: int = Field(32, ge=1, description="The branch's last hidden layer; studies resize it to match arms.")
    track_features: int = Field(0, ge=0, description="Read only so many of each track's first features; 0 reads all.")
    addressed_head: bool = Field(False, description="The branch also says whether the wearer is being addressed.")
    branch_needs_people: bool = Field(False, description="The person set adds nothing while nobody is in view.")

    readout: Literal["dense", "event", "both"] = Field(
        "both", description="Forecast speech in each future bin, the hazards of floor events, or both."
    )
    readout_width: int = Field(64, ge=0, description="A hidden layer before the heads; 0 reads the trunk directly.")
    dense_head: Literal["linear", "per-horizon"] = Field("linear", description="MiniROAD's head is per-horizon.")
    objective: Objective = Field("four-state-ce", description="The dense head's loss.")

    @field_validator("trunk", "branch", mode="before")
    @classmethod
    def _refuse_look_ahead(cls, kind: Any) -> Any:
        if re.match(r"bi[-_]?(gru|lstm|rnn|directional)", str(kind).lower()):
            raise ValueError("a bidirectional layer reads the future, so a floor model cannot have one")
        return kind

    @model_validator(mode="after")
    def _check_inputs(self) -> "ModelConfig":
        if not (self.inputs.state or self.inputs.audio):
            raise ValueError("inputs.state or inputs.audio must name a stream")
        if self.addressed_head and self.branch == NO_BRANCH:
            raise ValueError("addressed_head needs a branch, such as model.branch=feedforward")
        if self.inputs.tracks == "annotated_faces" and not self.track_features:
            raise ValueError("annotated_faces has only speaking and facing, so set model.track_features to 1 or 2")
        return self
