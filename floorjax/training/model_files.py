"""A finished model on disk: its parameters and its inputs' normalisation. Floor and sentiment models share it."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from floorjax.training.checkpoints import restore_tree, save_tree
from floorjax.transforms.masked import NormStats

MODEL = "model"
_STATS, _STAT_KEYS = "scalings", ("centre", "spread")  # the names in format 1


def save_model(folder: Path, params: Any, norm_stats: Mapping[str, NormStats]) -> None:
    """Writes `folder`/model."""
    shutil.rmtree(folder / MODEL, ignore_errors=True)  # left by a command that was killed just after saving it
    stats = {name: dict(zip(_STAT_KEYS, own, strict=True)) for name, own in norm_stats.items()}
    save_tree(folder / MODEL, {"params": params, _STATS: stats})


def restore_model(
    folder: Path, param_shapes: Any, feature_shapes: Mapping[str, tuple[int, ...]]
) -> tuple[Any, dict[str, NormStats]]:
    """The parameters, and each input's statistics."""
    like = {
        "params": jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), param_shapes),
        _STATS: {name: {key: np.empty(x, np.float32) for key in _STAT_KEYS} for name, x in feature_shapes.items()},
    }
    saved = restore_tree(folder / MODEL, like)
    return saved["params"], {name: NormStats(*(own[key] for key in _STAT_KEYS)) for name, own in saved[_STATS].items()}
