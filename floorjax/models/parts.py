"""A config's trunk and branch, looked up in the registry and built with the fields that they declare."""

import dataclasses
import typing
from typing import Any, NamedTuple

import flax.linen as nn

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.settings import OpenSettings, validated
from floorjax.models.config import NO_BRANCH, ModelConfig
from floorjax.models.registry import BRANCH, TRUNK, Part, find_part


class Parts(NamedTuple):
    """What a config's names stand for now. It is part of each compiled function's key, since plug-ins can change."""

    trunk: Part
    branch: Part | None

    @property
    def branch_reads(self) -> tuple[str, ...]:
        """The input roles that the branch needs. Vision that it reads stays out of the embedding."""
        return tuple(getattr(self.branch.definition, "reads", ())) if self.branch else ()

    @property
    def plugins(self) -> list[Part]:
        """Those that are a user's own."""
        return [part for part in self if part and part.digests]


def parts_of(config: ModelConfig) -> Parts:
    """Refuses names that are not registered, and inputs that do not suit the branch."""
    branch = None if config.branch == NO_BRANCH else find_part(BRANCH, config.branch)
    parts = Parts(find_part(TRUNK, config.trunk), branch)
    if lacking := [role for role in parts.branch_reads if role not in config.inputs.by_role()]:
        raise FloorjaxError(f"config: inputs.{lacking[0]} must name a stream (branch is {config.branch})")
    if config.inputs.tracks and "tracks" not in parts.branch_reads:
        raise FloorjaxError(f"config: branch={config.branch} does not read inputs.tracks; person_set does")
    return parts


def build_trunk(config: ModelConfig, **more: Any) -> nn.Module:
    """The trunk's module. `more` is offered to it too."""
    offered = {"width": config.width, "memory_rows": config.memory_rows, "dropout": config.dropout}
    return _build(find_part(TRUNK, config.trunk), config.trunk_options, offered | more)


def build_branch(config: ModelConfig, slots: int, **more: Any) -> nn.Module:
    """The branch's module, for tracks of so many slots. `more` is offered to it too."""
    offered = {"width": config.branch_width, "memory_rows": config.branch_memory_rows, "dropout": config.dropout}
    return _build(find_part(BRANCH, config.branch), config.branch_options, offered | {"slots": slots} | more)


def _build(part: Part, options: OpenSettings, offered: dict[str, Any]) -> nn.Module:
    if not (isinstance(part.definition, type) and issubclass(part.definition, nn.Module)):
        raise FloorjaxError(f"the {part.kind} {part.name} must be a subclass of flax.linen.Module")
    types = {field.name: field.type for field in dataclasses.fields(part.definition)}
    own = [name for name in types if name not in {*offered, "name", "parent", "projection"}]
    fields = {name: value for name, value in offered.items() if name in types}
    for name, value in options.plain().items():
        if name not in own:
            raise FloorjaxError(f"config: the {part.kind} {part.name} has no option {name} (it has {listed(own)})")
        kind = types[name] if types[name] in (int, float, bool, str) else typing.Any
        checked = validated(kind, value, f"config: {part.kind}_options.{name}")  # type: ignore[arg-type]
        fields[name] = tuple(checked) if isinstance(checked, list) else checked
    return part.definition(**fields)
