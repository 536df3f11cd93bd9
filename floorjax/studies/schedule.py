"""Decides which of a study's runs train at the same time.

A small model's step leaves most of a machine idle. On a GPU, alike runs therefore share each step, under vmap. On a CPU
that gains nothing, and each core trains a run of its own.
"""

import collections
import itertools
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import NamedTuple

import jax

from floorjax.base.memory import is_out_of_memory
from floorjax.base.progress import note
from floorjax.base.threads import thread_pool, usable_cores
from floorjax.input_pipeline.pipeline import InputPipeline
from floorjax.models.objective import count_params, param_shapes
from floorjax.runs.run import RESULT
from floorjax.runs.train import Fit, train_together
from floorjax.store.prepared import PreparedDataset
from floorjax.training.devices import announce_devices

MAX_THREADS = 8
_GPU_THREADS = 3  # one's compiling and scoring hide behind the others' steps
_MAX_TOGETHER, _PARAMETERS_TOGETHER = 32, 32_000_000
_SMALL_BELOW = 1_000_000  # parameters; a larger model's products keep all cores busy
_POLL_SECONDS = 0.5


class Capacity(NamedTuple):
    """How much is trained at once."""

    threads: int
    together: int  # the most runs that share a step


ONE_BY_ONE = Capacity(threads=1, together=1)


def capacity_for(parameters: int) -> Capacity:
    """On the devices at hand, for models of up to this size."""
    if jax.default_backend() == "cpu":
        threads, together = min(usable_cores(), MAX_THREADS) if parameters < _SMALL_BELOW else 1, 1
    else:
        threads, together = _GPU_THREADS, min(max(_PARAMETERS_TOGETHER // parameters, 1), _MAX_TOGETHER)
    # Sums across devices that two threads have started can wait for each other for ever.
    return Capacity(threads if jax.device_count() == 1 else 1, together)


def is_finished(folder: Path) -> bool:
    """Whether the folder holds a run that has its result."""
    return (folder / RESULT).exists()


def work_through(fits: Sequence[Fit], data: PreparedDataset, out: Path, capacity: Capacity | None = None) -> None:
    """Trains the fits that are missing, each after the one that it starts from, and checks the finished ones."""
    announce_devices()
    models = {fit.config.model for fit in fits if not is_finished(fit.folder)}
    shapes = {model: param_shapes(model, InputPipeline(data, model.inputs).shapes) for model in models}
    capacity = capacity or capacity_for(max(map(count_params, shapes.values()), default=1))
    # Models of many layers take longest, so they start first, and no thread is left alone with one at the end.
    fits = sorted(fits, key=lambda fit: -len(jax.tree.leaves(shapes.get(fit.config.model))))
    try:
        return _work_through(fits, data, out, capacity)
    except Exception as error:
        if capacity == ONE_BY_ONE or not is_out_of_memory(error):
            raise
    note("there is too little memory for several runs at once; going on with one at a time")
    _work_through(fits, data, out, ONE_BY_ONE)


def _work_through(fits: Sequence[Fit], data: PreparedDataset, out: Path, capacity: Capacity) -> None:
    """A run that another worker holds is tried again later."""
    pending = {fit.folder: fit for fit in fits}
    total, began = len(pending), time.monotonic()
    running: dict[Future[dict[Path, bool]], list[Fit]] = {}
    with thread_pool(capacity.threads) as pool:
        while pending:
            taken = {fit.folder for group in running.values() for fit in group}
            ready = (x for x in pending.values() if x.folder not in taken and Path(x.config.start_from) not in pending)
            running |= {pool.submit(train_together, group, data): group for group in _groups(ready, capacity.together)}
            before = len(pending)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                del running[future]
                for folder, trained in future.result().items():
                    del pending[folder]
                    if trained:
                        place = f"{total - len(pending)}/{total}, {time.monotonic() - began:.0f} s"
                        note(f"[{place}] {folder.relative_to(out)}")
            if len(pending) == before:
                time.sleep(_POLL_SECONDS)


def _groups(fits: Iterable[Fit], together: int) -> list[list[Fit]]:
    """Fits of one model, in groups of about one size. The models take turns, so threads compile different ones."""
    by_model = collections.defaultdict(list)
    for fit in fits:
        by_model[fit.config.model, fit.config.batching].append(fit)
    groups = []
    for own in by_model.values():
        count = -(-len(own) // together)
        groups.append([own[first::count] for first in range(count)])
    return [group for turn in itertools.zip_longest(*groups) for group in turn if group]
