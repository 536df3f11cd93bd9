"""From columns on disk to a floor model's batches."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import jax
import numpy as np

from floorjax.input_pipeline.columns import Column
from floorjax.input_pipeline.datasets import read_batches
from floorjax.models.objective import Batch
from floorjax.training import resident
from floorjax.transforms.masked import Masked


def window_batches(
    inputs: Mapping[str, Masked], labels: Sequence[Column], windows: np.ndarray, rows: int, tables: Collection[str] = ()
) -> Iterator[Batch]:
    """One for each step of (steps, batch) windows. `inputs` are columns by role; roles in `tables` are looked up."""
    sent = {role: stream._replace(values=None) if role in tables else stream for role, stream in inputs.items()}
    columns, structure = jax.tree.flatten((sent, labels))
    place = np.arange(rows)
    for step, arrays in zip(windows, read_batches(columns, windows, rows), strict=True):
        streams, records = jax.tree.unflatten(structure, arrays)
        for role in tables:
            places = inputs[role].values.places(step, rows).astype(np.int32)
            streams[role] = Masked(resident.Lookup(role, places), streams[role].mask)
        yield Batch(
            inputs={role: streams[role] for role in inputs},
            loss_mask=(place >= step["context"][:, None]) & (place < step["length"][:, None]),
            labels={name: array[name] for array in records for name in array.dtype.names},
        )
