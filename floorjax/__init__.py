"""floorjax: anticipating who takes the floor in group conversation. docs/python.md describes these names."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from floorjax.api import (
        compare,
        evaluate,
        freeze,
        load_config,
        load_dataset,
        load_plugin,
        load_run,
        make_dataset,
        paper,
        predict,
        prepare,
        study,
        train,
    )
    from floorjax.base.errors import FloorjaxError
    from floorjax.models.branches import BranchOutput
    from floorjax.models.registry import register_branch, register_loss, register_trunk
    from floorjax.runs.config import RunConfig
    from floorjax.studies.config import StudyConfig, Variant

__all__ = [
    "BranchOutput",
    "FloorjaxError",
    "RunConfig",
    "StudyConfig",
    "Variant",
    "compare",
    "evaluate",
    "freeze",
    "load_config",
    "load_dataset",
    "load_plugin",
    "load_run",
    "make_dataset",
    "paper",
    "predict",
    "prepare",
    "register_branch",
    "register_loss",
    "register_trunk",
    "study",
    "train",
]
_HOMES = {
    "BranchOutput": "models.branches",
    "FloorjaxError": "base.errors",
    "RunConfig": "runs.config",
    **dict.fromkeys(("StudyConfig", "Variant"), "studies.config"),
    **dict.fromkeys(("register_branch", "register_loss", "register_trunk"), "models.registry"),
}


def __getattr__(name: str) -> Any:
    """Imports a public name on its first use, so that importing floorjax is instant."""
    if name not in __all__:
        raise AttributeError(f"module 'floorjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"floorjax.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
