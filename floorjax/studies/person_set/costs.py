"""What a trained model costs to run on this machine."""

import functools
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from floorjax.base.progress import progress
from floorjax.base.tables import Cell, Number, Table
from floorjax.base.threads import thread_pool, usable_cores
from floorjax.models.objective import blank_inputs, predict, state_for
from floorjax.report.paper.source import Column, PaperTable, Row
from floorjax.runs.predict import forecast
from floorjax.runs.run import Run
from floorjax.store.prepared import PreparedDataset
from floorjax.studies.results import Results

_DECISIONS = 200
# By key: the heading in the report, and in a paper.
_HEADINGS = {
    "parameters": ("trainable parameters", "Params"),
    "p50": ("P50 (ms)", "P50 (ms)"),
    "p95": ("P95 (ms)", "P95 (ms)"),
    "throughput": ("rows a second", "Rows a second"),
    "decision_memory": ("peak memory (MiB)", "Decision (MiB)"),
    "training_memory": ("training peak memory (MiB)", "Training (MiB)"),
}


class Costs(NamedTuple):
    """One model's time and memory."""

    p50_ms: float  # of one decision, from features on the host to a forecast on the host
    p95_ms: float
    rows_per_second: float  # offline, in batches, reading included
    peak_mib: float  # of one decision: weights, state, inputs, outputs and the compiler's temporaries


def cost_tables(results: Results) -> tuple[Table, PaperTable]:
    """Each variant's size, time and memory. Times differ from call to call, so they stay out of the summary."""
    members = {variant: results.members(variant, results.config.seeds[0])[0] for variant in results.variants}
    by_model = {run.config.model: (run, names) for run, names in members.values()}
    with thread_pool(usable_cores()) as pool:
        steps = list(pool.map(lambda member: _compiled_step(member[0], results.data), by_model.values()))
    measured = {
        run.config.model: _measure(step, run, results.data, names)
        for step, (run, names) in zip(progress(steps, "timing"), by_model.values(), strict=True)
    }
    cells: dict[str, list[Cell]] = {}
    for variant, (run, _) in members.items():
        p50, p95, rate, memory = measured[run.config.model]
        cells[variant] = [
            run.result.trainable_parameters,
            *(Number(milliseconds, scale=1, digits=2) for milliseconds in (p50, p95)),
            round(rate),
            Number(memory, scale=1, digits=2),
            Number(run.result.peak_device_bytes, scale=2**-20),
        ]
    device = jax.devices()[0].device_kind
    caption = (
        "Times and the first peak are for one decision from ready features; throughput is offline, in batches. The "
        "training peak is what the run held on one device: weights, optimiser, batches and temporaries. Trained on "
        f"{len(run.result.devices)} x {run.result.devices[0]}, and timed on {device}."
    )
    rows = [[results.comparison.shown(variant), *own] for variant, own in cells.items()]
    usual = ("parameters", "p95", "decision_memory", "training_memory")
    return Table("costs", "Size and speed", ["model", *(x for x, _ in _HEADINGS.values())], rows, caption), PaperTable(
        name="costs",
        caption=f"Trainable parameters, time a decision and peak memory on {device.replace('cpu', 'a CPU')}.",
        stub="Model",
        columns=[Column(key=key, heading=heading, shown=key in usual) for key, (_, heading) in _HEADINGS.items()],
        rows=[Row.of(variant, dict(zip(_HEADINGS, own, strict=True)), model=True) for variant, own in cells.items()],
    )


def _first_arguments(run: Run, data: PreparedDataset) -> tuple[Any, ...]:
    """Those of `predict` for one blank row."""
    model, inputs = run.model, blank_inputs(run.pipeline(data).shapes)
    return *jax.device_put((model.params, model.norm_stats)), inputs, state_for(model.config, inputs), np.zeros(1, bool)


def _compiled_step(run: Run, data: PreparedDataset) -> jax.stages.Compiled:
    return jax.jit(functools.partial(predict, run.config.model)).lower(*_first_arguments(run, data)).compile()


def _measure(step: jax.stages.Compiled, run: Run, data: PreparedDataset, names: Sequence[str]) -> Costs:
    """Times single decisions, and the offline forecast of these recordings."""
    model, pipeline, seconds = run.model, run.pipeline(data), []
    *weights, inputs, state, reset_mask = _first_arguments(run, data)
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
