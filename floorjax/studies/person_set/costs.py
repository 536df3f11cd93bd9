"""What a trained model costs to run on this machine."""

import functools
import time
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from floorjax.models.objective import blank_inputs, predict, state_for
from floorjax.runs.predict import forecast
from floorjax.runs.run import Run
from floorjax.store.prepared import PreparedDataset

_DECISIONS = 200


class Costs(NamedTuple):
    """One model's time and memory."""

    p50_ms: float  # of one decision, from features on the host to a forecast on the host
    p95_ms: float
    rows_per_second: float  # offline, in batches, reading included
    peak_mib: float  # of one decision: weights, state, inputs, outputs and the compiler's temporaries


def measure_costs(run: Run, data: PreparedDataset, names: Sequence[str]) -> Costs:
    """Times single decisions, and the offline forecast of these recordings."""
    model, pipeline = run.model, run.pipeline(data)
    weights, inputs, reset_mask = (
        jax.device_put((model.params, model.norm_stats)),
        blank_inputs(pipeline.shapes),
        np.zeros(1, bool),
    )
    state = state_for(model.config, inputs)
    step = jax.jit(functools.partial(predict, model.config)).lower(*weights, inputs, state, reset_mask).compile()
    seconds = []
    for _ in range(_DECISIONS):
        began = time.perf_counter()
        prediction, state = step(*weights, inputs, state, reset_mask)
        jax.device_get(prediction)
        seconds.append(time.perf_counter() - began)
    next(forecast(model, pipeline, names))  # compiles, if nothing has yet
    began = time.perf_counter()
    rows = sum(len(own.valid) for _, own in forecast(model, pipeline, names))
    rate = rows / (time.perf_counter() - began)
    memory = step.memory_analysis()
    peak = sum(getattr(memory, f"{part}_size_in_bytes", np.nan) for part in ("argument", "output", "temp"))
    p50, p95 = 1000 * np.percentile(seconds, [50, 95])
    return Costs(p50, p95, rate, peak / 2**20)
