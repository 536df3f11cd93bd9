"""Training across processes. The leader alone locks, validates and writes; the others only take steps."""

import os
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from floorjax.base.errors import FloorjaxError, error_context


def join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Joins the other processes that the flags name or, inside `srun` with several tasks, that Slurm does."""
    given = [value is not None for value in (coordinator, processes, process_id)]
    under_slurm = int(os.environ.get("SLURM_STEP_NUM_TASKS", "1")) > 1
    if not any(given) and not under_slurm:
        return
    if not all(given) and not under_slurm:
        raise FloorjaxError("--coordinator, --processes and --process_id go together")
    with error_context("cannot join the other processes", ValueError, RuntimeError):
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            coordinator_bind_address=coordinator,  # JAX's default listens on every interface
            cluster_detection_method="deactivate" if all(given) else "slurm",
        )


def is_leader() -> bool:
    """Whether this is process 0."""
    return jax.process_index() == 0


def from_leader(tree: Any) -> Any:
    """The leader's values, in every process. All of them wait here for each other."""
    return multihost_utils.broadcast_one_to_all(tree) if jax.process_count() > 1 else tree


def own_share(steps: np.ndarray) -> np.ndarray:
    """This process's columns of (steps, examples). Examples are padded with zeros to fill every device alike."""
    padding = np.zeros((len(steps), -steps.shape[1] % jax.device_count()), steps.dtype)
    return np.split(np.concatenate([steps, padding], axis=1), jax.process_count(), axis=1)[jax.process_index()]
