"""Which recordings are for training, for choices, and for the final test."""

import json
from collections.abc import Mapping, Sequence
from importlib import resources

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_value

SPLITS = ("train", "dev", "test")
UNUSED = "unused"  # in no split; only `all` reaches it
DEV_SHARE = 5


def named_split(name: str) -> dict[str, str]:
    """Recording to split, from a file in data/splits."""
    files = {file.name.removesuffix(".json"): file for file in (resources.files("floorjax.data") / "splits").iterdir()}
    if name not in files:
        raise FloorjaxError(f"{name}: not a named split ({listed(sorted(files))})")
    return by_recording(json.loads(files[name].read_bytes()))


def by_recording(members: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Split to recordings, turned round. A recording in two splits would leak, so it is refused."""
    assigned: dict[str, str] = {}
    for split, names in members.items():
        for name in names:
            if assigned.setdefault(name, split) != split:
                raise FloorjaxError(f"recording {name} is in both {assigned[name]} and {split}")
    return assigned


def default_split(groups: Mapping[str, str]) -> dict[str, str]:
    """No test split. A fifth of the groups, and at least one, are dev, picked by a hash of their names."""
    ranked = sorted(set(groups.values()), key=hash_value)
    dev = set(ranked[: max(1, len(ranked) // DEV_SHARE)])
    return {name: "dev" if group in dev else "train" for name, group in groups.items()}
