"""A floor model's training, as a task for the one trainer."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import jax
import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.input_pipeline.batches import BatchReader
from floorjax.input_pipeline.columns import Column
from floorjax.input_pipeline.datasets import training_batches
from floorjax.input_pipeline.pipeline import InputPipeline
from floorjax.input_pipeline.windows import WINDOW, epoch_windows, steps_per_epoch
from floorjax.models.checks import errors_in_plugins
from floorjax.models.objective import Batch, Constants, FloorLoss, Params, param_shapes, unit_norm_stats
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
    """The task of training on these spans of the columns, with no validation."""
    batching, weights = config.batching, config.loss.plain()
    loss, masked = FloorLoss.of(config.model, weights), config.masking.roles(inputs)
    tables = _resident({role: stream.values for role, stream in inputs.items() if role not in masked})

    def batches(epoch: int, first_step: int) -> Iterator[Batch]:
        parts = map(own_share, epoch_windows(spans, batching, config.seed, epoch, first_step))
        readers = (BatchReader(inputs, labels, windows, batching.rows, tables) for windows in parts)
        for step, batch in enumerate(itertools.chain.from_iterable(map(training_batches, readers)), first_step):
            streams = dict(batch.inputs)
            for role in tables:
                streams[role] = streams[role]._replace(values=resident.Lookup(role, streams[role].values))
            if masked:
                rng = np.random.default_rng([config.seed, epoch, step, jax.process_index()])
                streams = with_random_blocks(streams, constants.norm_stats, config.masking, rng)
            yield batch._replace(inputs=streams)

    return Task(
        loss=loss,
        weights={term.name: weights[term.name] for term in loss.terms},
        params=params,
        constants=constants,
        batches=batches,
        steps_per_epoch=steps_per_epoch(spans, batching),
        tables=tables,
    )


def check_losses(config: RunConfig, pipeline: InputPipeline) -> None:
    """Traces any plug-in's loss on the shapes of a batch, so that a mistake in it gets one message."""
    if not (names := list(config.loss.model_extra or ())):
        return
    loss, shapes = FloorLoss.of(config.model, names), pipeline.shapes
    if idle := set(names) - {term.name for term in loss.terms}:
        raise FloorjaxError(f"config: loss.{min(idle)} needs an output that this model does not have")
    reader = pipeline.reader(np.zeros((1, 2), WINDOW), config.batching.rows, pipeline.labels)
    batch = jax.tree.map(lambda stack: stack[0], reader.read(0))
    constants = Constants(unit_norm_stats(batch.inputs), {})
    with errors_in_plugins(loss.terms):
        jax.eval_shape(loss, param_shapes(config.model, shapes), constants, batch, jax.random.key(0))


def _resident(columns: Mapping[str, Column]) -> dict[str, np.ndarray]:
    """The columns that fit on the devices, the widest first."""
    tables, room = {}, resident.room()
    for role, column in sorted(columns.items(), key=lambda item: -item[1].row_bytes):
        if 0 < (size := column.path.stat().st_size) <= room:
            tables[role], room = column.mapped(), room - size
    return tables
