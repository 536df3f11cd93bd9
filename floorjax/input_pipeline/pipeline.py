"""A model's inputs and labels, read from a prepared dataset."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.features.cues import ANNOTATED, detected_names
from floorjax.features.sensor_noise import SensorNoise
from floorjax.input_pipeline.annotated_cues import AnnotatedCues
from floorjax.input_pipeline.batches import BatchReader
from floorjax.input_pipeline.columns import Column, label_column, person_column, stream_columns
from floorjax.input_pipeline.datasets import batch_dataset
from floorjax.input_pipeline.windows import Batching, epoch_windows, span_windows
from floorjax.models.config import ROLES, Inputs
from floorjax.store.prepared import PreparedDataset
from floorjax.store.streams import open_stream, stream_moments, stream_names
from floorjax.transforms.masked import Masked, NormStats, norm_stats_from_moments

_EXACT = SensorNoise()


class InputPipeline:
    """The streams that fill a model's roles, as batches."""

    def __init__(self, data: PreparedDataset, inputs: Inputs, sensors: SensorNoise = _EXACT, seed: int = 0) -> None:
        """`sensors` and `seed` are for the streams that are made from the annotations on demand."""
        self.data, names = data, inputs.by_role()
        self._annotated = {
            role: AnnotatedCues(data, name, sensors, seed)
            for role, name in names.items()
            if name in ANNOTATED and name not in stream_names(data)
        }
        self.streams = {
            role: self._annotated[role].stream if role in self._annotated else open_stream(data, name)
            for role, name in names.items()
        }
        self.shapes = {role: stream.spec.shape for role, stream in self.streams.items()}
        for role, stream in self.streams.items():
            if stream.spec.kind not in ROLES[role].kinds:
                raise FloorjaxError(
                    f"{data.folder}: inputs.{role} needs a stream of kind {' or '.join(ROLES[role].kinds)}, "
                    f"but {stream.spec.name} is of kind {stream.spec.kind}"
                )

    @functools.cached_property
    def columns(self) -> dict[str, Masked]:
        """The columns of each role's values and mask, which are unpacked on first use."""
        return {
            role: Masked(
                *(made.columns() if (made := self._annotated.get(role)) else stream_columns(self.data, stream))
            )
            for role, stream in self.streams.items()
        }

    @property
    def labels(self) -> list[Column]:
        """All that training needs."""
        return [label_column(self.data), *self.person_labels]

    @property
    def person_labels(self) -> list[Column]:
        """The labels of the people in the tracks, if there are any."""
        return [person_column(self.data, self.streams["tracks"])] if "tracks" in self.streams else []

    def require_known_people(self, purpose: str) -> None:
        """Refuses tracks of detected faces, since nobody knows whose each one is."""
        tracks = self.streams["tracks"]
        if unknown := [key for key, people in tracks.people.items() if people[:1] == detected_names(1)]:
            raise FloorjaxError(
                f"{self.data.folder}: {purpose} need to know whose each track is, but {listed(unknown, 3)} have no "
                f"annotated face boxes, so {tracks.spec.name} holds detected faces there"
            )

    def norm_stats(self, names: Sequence[str]) -> dict[str, NormStats]:
        """Each role's mean and deviation, from these recordings alone."""
        norm_stats = {}
        for role, stream in self.streams.items():
            made = self._annotated.get(role)
            moments = made.moments(names) if made else stream_moments(self.data, stream, names)
            if not moments[0].any() and not stream.spec.mask_shape:
                raise FloorjaxError(f"{self.data.folder}: {stream.spec.name} is masked in every training row")
            norm_stats[role] = norm_stats_from_moments(moments if ROLES[role].normalised else np.zeros_like(moments))
        return norm_stats

    def reader(self, windows: np.ndarray, rows: int, labels: Sequence[Column] = ()) -> BatchReader:
        """Reads a batch for each step of (steps, batch) windows, each padded to `rows`."""
        return BatchReader(self.columns, labels, windows, rows)

    def dataset(self, names: Sequence[str], batching: Batching, seed: int = 0, epoch: int = 0) -> Any:
        """One shuffled epoch over these recordings as a tf.data.Dataset of Batch, exactly as training gets it."""
        windows = np.concatenate(list(epoch_windows(span_windows(self.data, names), batching, seed, epoch)))
        return batch_dataset(self.reader(windows, batching.rows, self.labels))
