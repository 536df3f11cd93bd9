"""Orbax checkpoints of NumPy trees. They hold one replica, so they restore on any number of devices."""

import shutil
from pathlib import Path
from typing import Any

import orbax.checkpoint as ocp

from floorjax.base.errors import FloorjaxError

_KEPT = 2


def save_tree(folder: Path, tree: Any) -> None:
    """Orbax writes to a scratch folder and renames it, so `folder` is whole if it exists."""
    with ocp.Checkpointer(ocp.PyTreeCheckpointHandler()) as checkpointer:
        checkpointer.save(folder.absolute(), args=ocp.args.PyTreeSave(tree))


def restore_tree(folder: Path, like: Any) -> Any:
    try:
        with ocp.Checkpointer(ocp.PyTreeCheckpointHandler()) as checkpointer:
            return checkpointer.restore(folder.absolute(), args=ocp.args.PyTreeRestore(like))
    except Exception as error:  # Orbax and TensorStore raise many types, plain Exception among them
        raise FloorjaxError(f"{folder}: the checkpoint is missing or damaged ({error!s:.150})") from error


def saved_steps(folder: Path) -> list[int]:
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdigit())


def save_step(folder: Path, step: int, tree: Any) -> None:
    save_tree(folder / str(step), tree)
    for old in saved_steps(folder)[:-_KEPT]:
        shutil.rmtree(folder / str(old))
