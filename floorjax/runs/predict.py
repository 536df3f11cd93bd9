"""Forecasts whole recordings, carrying each span's state from chunk to chunk."""

import collections
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence

import jax
import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.base.progress import progress
from floorjax.input_pipeline.columns import view_names
from floorjax.input_pipeline.datasets import numpy_batches
from floorjax.input_pipeline.pipeline import InputPipeline
from floorjax.input_pipeline.windows import sequential_windows, span_windows
from floorjax.models.config import ModelConfig
from floorjax.models.objective import Batch, Params, predict, state_for
from floorjax.protocol.events import FAMILIES
from floorjax.protocol.targets import CLASSES
from floorjax.store.predictions import Forecast
from floorjax.timeline.clock import HORIZONS
from floorjax.transforms.masked import Masked, NormStats

_BATCH_BYTES = 32 << 20
_BATCH_ROWS = 4096
_CHUNK_ROWS = 256

# Changes a batch's inputs before the model sees them. It is also told the windows, and which of them start a span.
Edit = Callable[[Batch, np.ndarray, np.ndarray], Mapping[str, Masked]]


@dataclasses.dataclass(frozen=True)
class TrainedModel:
    """All that a forecast needs."""

    config: ModelConfig
    params: Params
    norm_stats: Mapping[str, NormStats]


def forecast(
    model: TrainedModel,
    pipeline: InputPipeline,
    names: Sequence[str],
    edit: Edit | None = None,
    shape: tuple[int, int] | None = None,
) -> Iterator[tuple[str, Forecast]]:
    """Yields each view's forecast once it is complete. A batch's `shape` (size, rows) does not change the result."""
    data, views, spans = pipeline.data, view_names(pipeline.data), span_windows(pipeline.data, names)
    rows_of = {view: data.entries[name].rows for name in names for view in data.entries[name].views}
    batch_size, chunk_rows = shape or _batch_shape(
        spans, sum(column.row_bytes for column in jax.tree.leaves(pipeline.columns))
    )
    windows, reset_mask = sequential_windows(spans, batch_size, chunk_rows)
    waiting = collections.Counter(views[view] for view in windows["view"][windows["length"] > 0])
    yield from ((view, _empty(model.config, rows)) for view, rows in rows_of.items() if view not in waiting)

    (params, norm_stats), state, open_views = jax.device_put((model.params, model.norm_stats)), None, {}
    batches = numpy_batches(pipeline.reader(windows, chunk_rows, pipeline.person_labels if edit else ()))
    for step, starts, batch in zip(windows, reset_mask, progress(batches, "predicting", len(windows)), strict=True):
        inputs = edit(batch, step, starts) if edit else batch.inputs
        state = state_for(model.config, inputs) if state is None else state
        prediction, state = predict(model.config, params, norm_stats, inputs, state, starts)
        exists, dense, incidence = jax.device_get(prediction)
        for slot, (index, start, length, _) in enumerate(step.tolist()):
            if not length:
                continue
            view, rows = views[index], slice(start, start + length)
            if view not in open_views:
                open_views[view] = _empty(model.config, rows_of[view])
            result = open_views[view]
            result.valid[rows] = exists[slot, :length, None]
            if result.dense is not None:
                result.dense[rows] = dense[slot, :length]
            for position, scores in enumerate(result.incidence.values()):
                scores[rows] = incidence[slot, :length, position]
            waiting[view] -= 1
            if not waiting[view]:
                yield view, _finished(view, open_views.pop(view), spans[spans["view"] == index])


def _batch_shape(spans: np.ndarray, row_bytes: int) -> tuple[int, int]:
    """Batch sizes are powers of four, so that few shapes are ever compiled, and not more than the spans can fill."""
    fillable = spans["length"].sum() / spans["length"].max() if len(spans) else 1
    batch_size = max(count for count in (1, 4, 16, 64) if count <= 2 * fillable)
    return batch_size, int(np.clip(min(_BATCH_ROWS, _BATCH_BYTES // row_bytes) // batch_size, 1, _CHUNK_ROWS))


def _empty(config: ModelConfig, rows: int) -> Forecast:
    return Forecast(
        dense=None if config.readout == "event" else np.zeros((rows, HORIZONS, len(CLASSES)), np.float32),
        valid=np.zeros((rows, HORIZONS), bool),
        incidence={family: np.zeros((rows, HORIZONS), np.float32) for family in FAMILIES if config.readout != "dense"},
    )


def _finished(view: str, result: Forecast, spans: np.ndarray) -> Forecast:
    """Marks the horizons that reach past a span's end, so that the saved validity is the protocol's."""
    for stop in spans["start"] + spans["length"]:
        for horizon in range(HORIZONS):
            result.valid[max(stop - horizon - 1, 0) : stop, horizon] = False
    if not all(
        np.isfinite(scores).all() for scores in (result.dense, *result.incidence.values()) if scores is not None
    ):
        raise FloorjaxError(f"the forecast for {view} is not finite: the model has diverged, or its inputs overflow")
    return result
