"""Reads a floor model's batches from columns on disk, as NumPy arrays."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence

import jax
import numpy as np

from floorjax.input_pipeline.columns import Column
from floorjax.input_pipeline.reading import read_windows
from floorjax.models.objective import Batch
from floorjax.transforms.masked import Masked

_ELEMENT_BYTES = 2 << 20


@dataclasses.dataclass(frozen=True)
class BatchReader:
    """One batch for each step of the windows."""

    inputs: Mapping[str, Masked]  # the columns of each role's values and mask
    labels: Sequence[Column]
    windows: np.ndarray  # (steps, batch)
    rows: int  # each window is padded to this length, with zeros
    resident: Collection[str] = ()  # roles that stay on the device; in place of their values come their row numbers

    @property
    def steps_at_once(self) -> int:
        """Small batches are read and handed over together, since each hand-over has a fixed cost."""
        sent = {role: stream.mask if role in self.resident else stream for role, stream in self.inputs.items()}
        row_bytes = sum(column.row_bytes for column in jax.tree.leaves((sent, self.labels)))
        return max(1, _ELEMENT_BYTES // (self.windows.shape[1] * self.rows * row_bytes))

    def read(self, first_step: int) -> Batch:
        """The next `steps_at_once` batches, or those that are left, as (steps, batch, rows, ...) arrays."""
        windows, place = self.windows[first_step : first_step + self.steps_at_once], np.arange(self.rows)

        def values(role: str, column: Column) -> np.ndarray:
            if role in self.resident:
                return column.places(windows, self.rows).astype(np.int32)
            return read_windows(column, windows, self.rows)

        records = [read_windows(column, windows, self.rows) for column in self.labels]
        return Batch(
            inputs={
                role: Masked(values(role, stream.values), read_windows(stream.mask, windows, self.rows))
                for role, stream in self.inputs.items()
            },
            loss_mask=(place >= windows["context"][..., None]) & (place < windows["length"][..., None]),
            labels={name: np.ascontiguousarray(array[name]) for array in records for name in array.dtype.names or ()},
        )
