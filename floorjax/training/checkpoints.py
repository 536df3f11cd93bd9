"""Orbax checkpoints of NumPy trees. They hold one replica, so they restore on any number of devices and hosts."""

import contextlib
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from floorjax.base.errors import FloorjaxError, full_disk, raise_if_disk_full

_KEPT = 2
_OVERHEAD_BYTES = 1 << 20
_ITEM = "default"  # the folder inside a step's in which Orbax's manager saves a lone tree
_ONE_AT_A_TIME = threading.Lock()  # Orbax numbers its operations with one counter for the whole process


def save_tree(folder: Path, tree: Any) -> None:
    """Saves one tree. Orbax writes to a scratch folder and renames it, so `folder` is whole if it exists."""
    with _writing(folder, tree), _checkpointer() as checkpointer:
        checkpointer.save(folder.absolute(), args=ocp.args.PyTreeSave(tree))


def restore_tree(folder: Path, like: Any) -> Any:
    """The saved tree, in the structure of `like`."""
    try:
        with _ONE_AT_A_TIME, _checkpointer() as checkpointer:
            return checkpointer.restore(folder.absolute(), args=ocp.args.PyTreeRestore(like))
    except Exception as error:
        raise FloorjaxError(f"{folder}: the checkpoint is missing or damaged ({error!s:.150})") from error


def saved_steps(folder: Path) -> list[int]:
    """The steps that have a whole checkpoint in the folder, oldest first."""
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdigit())


def save_step(folder: Path, step: int, tree: Any) -> None:
    """Saves a training checkpoint. Orbax keeps the last two."""
    options = ocp.CheckpointManagerOptions(
        max_to_keep=_KEPT, create=False, enable_async_checkpointing=False, multiprocessing_options=_alone()
    )
    with _writing(folder / str(step), tree), ocp.CheckpointManager(folder.absolute(), options=options) as manager:
        manager.save(step, args=ocp.args.PyTreeSave(tree), force=True)


def restore_step(folder: Path, step: int, like: Any) -> Any:
    """A training checkpoint. In format 1 of the first release, the tree is the step's folder itself."""
    path = folder / str(step)
    return restore_tree(path / _ITEM if (path / _ITEM).is_dir() else path, like)


def _alone() -> ocp.options.MultiprocessingOptions:
    """This process acts without waiting for any other."""
    return ocp.options.MultiprocessingOptions(primary_host=jax.process_index(), active_processes={jax.process_index()})


def _checkpointer() -> ocp.Checkpointer:
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=_alone())
    return ocp.Checkpointer(handler, multiprocessing_options=_alone())


@contextlib.contextmanager
def _writing(folder: Path, tree: Any) -> Iterator[None]:
    """Clears what a kill left, and turns Orbax's failures into one message."""
    for left_by_a_kill in folder.parent.glob("*.orbax-checkpoint-tmp*"):
        shutil.rmtree(left_by_a_kill)
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Checked first, because a write that fails inside Orbax leaves threads that print tracebacks.
    disk, needed = shutil.disk_usage(folder.parent), sum(np.asarray(leaf).nbytes for leaf in jax.tree.leaves(tree))
    if disk.total and disk.free < needed + _OVERHEAD_BYTES:  # some mounts report no sizes
        raise full_disk(folder)
    try:
        with _ONE_AT_A_TIME:
            yield
    except Exception as error:  # Orbax and TensorStore raise many types, plain Exception among them
        raise_if_disk_full(error, folder)
        raise FloorjaxError(f"{folder}: the checkpoint could not be written ({error!s:.300})") from error
