"""Training across processes. The leader alone locks, validates and writes; the others only take steps."""

import os
import re
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from floorjax.base.errors import FloorjaxError, error_context

_PORTS = range(61440, 65536)  # above those that Linux hands out


def join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Joins the other processes that the flags name or, inside `srun` with several tasks, that Slurm does."""
    given = [value is not None for value in (coordinator, processes, process_id)]
    under_slurm = int(os.environ.get("SLURM_STEP_NUM_TASKS", "1")) > 1
    if not any(given) and not under_slurm:
        return
    if not all(given) and not under_slurm:
        raise FloorjaxError("--coordinator, --processes and --process_id go together")
    with error_context("cannot join the other processes", ValueError, RuntimeError):
        coordinator = coordinator or os.environ.get("JAX_COORDINATOR_ADDRESS") or _slurm_coordinator()
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            local_device_ids=_gpus_of_this_task(),
            # JAX's default listens on every interface.
            coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", coordinator),
            cluster_detection_method="deactivate" if all(given) else "slurm",
        )


def _slurm_coordinator() -> str:
    """The step's first node, from a list such as gpu[03-05,09],big1, and a port that depends on the job and step."""
    first = re.sub(r"\[(\d+)[^]]*]", r"\1", os.environ["SLURM_STEP_NODELIST"]).partition(",")[0]
    number = 16 * int(os.environ["SLURM_JOB_ID"]) + int(os.environ.get("SLURM_STEP_ID", "0"))
    return f"{first}:{os.environ.get('JAX_COORDINATOR_PORT') or _PORTS[number % len(_PORTS)]}"


def _gpus_of_this_task() -> list[int] | None:
    """Where a task sees only its own GPUs, they count from 0, and JAX's choice of number SLURM_LOCALID is absent."""
    visible = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]
    is_bound = len(visible) == 1 or "SLURM_GPUS_PER_TASK" in os.environ
    return list(range(len(visible))) if visible and is_bound else None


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
