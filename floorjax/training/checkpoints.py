"""Orbax checkpoints of NumPy trees. They hold one replica, so they restore on any number of devices and hosts."""

import errno
import os
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from floorjax.base.errors import FloorjaxError

_KEPT = 2
_OVERHEAD_BYTES = 1 << 20


def _checkpointer() -> ocp.Checkpointer:
    """One that acts alone, without waiting for any other process."""
    alone = ocp.options.MultiprocessingOptions(primary_host=jax.process_index(), active_processes={jax.process_index()})
    return ocp.Checkpointer(ocp.PyTreeCheckpointHandler(multiprocessing_options=alone), multiprocessing_options=alone)


def save_tree(folder: Path, tree: Any) -> None:
    """Orbax writes to a scratch folder and renames it, so `folder` is whole if it exists."""
    for left_by_a_kill in folder.parent.glob("*.orbax-checkpoint-tmp*"):
        shutil.rmtree(left_by_a_kill)
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Checked first, because a write that fails inside Orbax leaves threads that print tracebacks.
    disk, needed = shutil.disk_usage(folder.parent), sum(np.asarray(leaf).nbytes for leaf in jax.tree.leaves(tree))
    if disk.total and disk.free < needed + _OVERHEAD_BYTES:  # some mounts report no sizes
        raise full
    try:
        with _checkpointer() as checkpointer:
            checkpointer.save(folder.absolute(), args=ocp.args.PyTreeSave(tree))
    except Exception as error:  # Orbax and TensorStore raise many types, plain Exception among them
        if os.strerror(errno.ENOSPC) in str(error):
            raise full from error
        raise FloorjaxError(f"{folder}: the checkpoint could not be written ({error!s:.300})") from error


def restore_tree(folder: Path, like: Any) -> Any:
    try:
        with _checkpointer() as checkpointer:
            return checkpointer.restore(folder.absolute(), args=ocp.args.PyTreeRestore(like))
    except Exception as error:
        raise FloorjaxError(f"{folder}: the checkpoint is missing or damaged ({error!s:.150})") from error


def saved_steps(folder: Path) -> list[int]:
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdigit())


def save_step(folder: Path, step: int, tree: Any) -> None:
    save_tree(folder / str(step), tree)
    for old in saved_steps(folder)[:-_KEPT]:
        shutil.rmtree(folder / str(old))
