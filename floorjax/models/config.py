"""What a floor model reads, and how it is built."""

from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from floorjax.base.settings import Settings

Objective = Literal["lstr-mce", "miniroad-mce", "independent-bce", "four-state-ce"]


class Inputs(Settings):
    """The stream that fills each role. An empty name leaves the role out."""

    state: str = "state"
    audio: str = ""
    vision: str = ""
    tracks: str = ""
    history: str = ""

    def by_role(self) -> dict[str, str]:
        return {role: name for role, name in self.plain().items() if name}


class ModelConfig(Settings):
    inputs: Inputs = Inputs()
    fusion: Literal["concat-mlp", "last-layer"] = "concat-mlp"
    token_width: int = Field(0, ge=0)  # audio tokens are projected to this before they are joined; 0 joins them raw
    embed_width: int = Field(0, ge=0)  # 0 means `width`
    width: int = Field(64, ge=1)
    trunk: Literal["mlp", "gru"] = "gru"
    memory_rows: int = Field(0, ge=0)  # the longest time constant that a GRU trunk starts with
    dropout: float = Field(0.0, ge=0, lt=1)
    bfloat16: bool = False  # rounds the wide layers' products in training; weights and forecasts stay float32
    history_channels: Literal["speech", "speech+zero", "speech+addressee"] = "speech"

    # A residual behind a gate that starts at zero.
    branch: Literal["none", "feedforward", "temporal", "pooled", "person_set"] = "none"
    branch_width: int = Field(16, ge=1)
    branch_memory_rows: int = Field(0, ge=0)  # as `memory_rows`, for the branch's GRU
    branch_hidden: int = Field(32, ge=1)  # the last hidden layer; studies resize it to match parameter counts
    track_features: int = Field(0, ge=0)  # the person set reads only so many of each track's first; 0 reads all
    branch_needs_people: bool = False  # the person set adds nothing while nobody is in view

    readout: Literal["dense", "event", "both"] = "both"
    readout_width: int = Field(64, ge=0)  # 0 reads the trunk directly
    dense_head: Literal["linear", "per-horizon"] = "linear"  # MiniROAD's is per-horizon
    objective: Objective = "four-state-ce"

    @field_validator("trunk", "branch", mode="before")
    @classmethod
    def _refuse_look_ahead(cls, kind: Any) -> Any:
        if str(kind).lower().startswith("bi"):
            raise ValueError("a bidirectional layer reads the future, so a floor model cannot have one")
        return kind

    @model_validator(mode="after")
    def _check_inputs(self) -> "ModelConfig":
        needed = {"pooled": ["vision"], "person_set": ["tracks", "audio"]}.get(self.branch, [])
        if lacking := [
            role for role in (*needed, "audio" if self.inputs.audio else "state") if role not in self.inputs.by_role()
        ]:
            raise ValueError(f"inputs.{lacking[0]} must name a stream (branch is {self.branch})")
        if self.inputs.tracks == "annotated_faces" and not self.track_features:
            raise ValueError("annotated_faces has only speaking and facing, so set model.track_features to 1 or 2")
        if self.inputs.tracks and self.branch != "person_set":
            raise ValueError("only branch=person_set reads inputs.tracks")
        return self

    @property
    def recurrent(self) -> bool:
        return self.trunk == "gru" or self.branch in ("temporal", "pooled", "person_set")
