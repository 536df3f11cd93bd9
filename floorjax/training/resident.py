"""Inputs that stay on an accelerator, where sending a wide batch would take several times as long as its step."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax

_MEMORY_SHARE = 0.25


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Lookup:
    """Stands in a batch for these rows of one of the task's tables. A row past its end reads the last one."""

    table: str = dataclasses.field(metadata={"static": True})
    rows: Any


def room() -> int:
    """The bytes of tables that each device may hold. A CPU holds none, so its memory does not grow with the corpus."""
    device = jax.local_devices()[0]
    return 0 if device.platform == "cpu" else int(_MEMORY_SHARE * (device.memory_stats() or {}).get("bytes_limit", 0))


def looked_up(batch: Any, tables: Mapping[str, jax.Array]) -> Any:
    """The batch with each Lookup replaced by its rows."""
    return jax.tree.map(
        lambda part: tables[part.table].at[part.rows].get(mode="clip") if isinstance(part, Lookup) else part,
        batch,
        is_leaf=lambda part: isinstance(part, Lookup),
    )
