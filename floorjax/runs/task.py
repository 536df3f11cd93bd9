"""A floor model's training, as a task for the one trainer."""

from collections.abc import Iterator, Mapping, Sequence

import jax
import numpy as np

from floorjax.input_pipeline.batches import window_batches
from floorjax.input_pipeline.columns import Column
from floorjax.input_pipeline.windows import epoch_windows, steps_per_epoch
from floorjax.models.objective import Batch, Constants, FloorLoss, Params
from floorjax.runs.config import RunConfig
from floorjax.training import resident
from floorjax.training.hosts import own_share
from floorjax.training.loop import Task
from floorjax.transforms.masked import Masked
from floorjax.transforms.missing import with_random_blocks


def floor_task(
    config: RunConfig,
    params: Params,
    constants: Constants,
    inputs: Mapping[str, Masked],
    labels: Sequence[Column],
    spans: np.ndarray,
) -> Task:
    """Training on these spans of the columns, with no validation."""
    batching, masking, loss = config.batching, config.masking, FloorLoss(config.model)
    rows, edited = batching.context_rows + batching.window_rows, masking.modalities if masking.chance else ()
    tables = _resident({role: stream.values for role, stream in inputs.items() if role not in edited})

    def batches(epoch: int, first_step: int) -> Iterator[Batch]:
        parts = map(own_share, epoch_windows(spans, batching, config.seed, epoch, first_step))
        read = (batch for part in parts for batch in window_batches(inputs, labels, part, rows, tables))
        for step, batch in enumerate(read, first_step):
            if edited:
                rng = np.random.default_rng([config.seed, epoch, step, jax.process_index()])
                batch = batch._replace(inputs=with_random_blocks(batch.inputs, constants.norm_stats, masking, rng))
            yield batch

    weights = config.loss.model_dump(include=loss.terms)
    return Task(loss, weights, params, constants, batches, steps_per_epoch(spans, batching), tables=tables)


def _resident(columns: Mapping[str, Column]) -> dict[str, np.ndarray]:
    """Those that fit on the devices, the widest first."""
    tables, room = {}, resident.room()
    for role, column in sorted(columns.items(), key=lambda item: -item[1].row_bytes):
        if 0 < (size := column.path.stat().st_size) <= room:
            tables[role], room = column.mapped(), room - size
    return tables
