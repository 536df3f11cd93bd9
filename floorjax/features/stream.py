"""What a stream is: a named, causal 5 Hz array with a mask, that says where it came from."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field, JsonValue, PositiveInt, model_validator

from floorjax.base.settings import Settings

Kind = Literal["layers", "tokens", "vector", "tracks", "history"]


class StreamSpec(Settings):
    """Describes a stream: its name, kind, row shape, dtype and origin.

    One row has `shape`: (width,) for a vector, otherwise (layers, tokens, slots or past bins; width).

    Tracks and histories have a mask per slot or bin, which says what is in view. The other kinds have one per row,
    which says whether the input exists; a model is neither trained nor scored on rows where it does not.
    """

    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,62}$")]
    kind: Kind
    shape: tuple[PositiveInt, ...]
    dtype: Literal["float16", "bfloat16", "float32"] = "float16"
    privileged: bool  # made from speech, gaze or addressee annotations
    per_view: bool  # keyed by view, or else by recording and shared by its views
    origin: dict[str, JsonValue]  # what made it; a run refuses a stream of another origin

    @model_validator(mode="after")
    def _check_rank(self) -> "StreamSpec":
        if len(self.shape) != (rank := 1 if self.kind == "vector" else 2):
            raise ValueError(f"a row of kind {self.kind} has {rank} axes, not the shape {self.shape}")
        return self

    @property
    def mask_shape(self) -> tuple[int, ...]:
        """The shape of one row's mask: an entry per slot or past bin for tracks and histories, otherwise ()."""
        return self.shape[:1] if self.kind in ("tracks", "history") else ()

    @property
    def feature_shape(self) -> tuple[int, ...]:
        """The axes that have statistics of their own. Slots and tokens share theirs; layers differ in scale."""
        return self.shape if self.kind == "layers" else self.shape[-1:]


class Block(NamedTuple):
    """Consecutive rows of one view or recording. A key's blocks come in order, and cover all of its rows."""

    key: str
    values: np.ndarray  # (rows, *shape)
    mask: np.ndarray  # (rows, *mask_shape)
    people: tuple[str, ...] = ()  # tracks only: who is in each used slot; for labels and counterfactuals, never input
