"""Trunks, branches and losses by name. The built-in ones are registered just as a user's are."""

import dataclasses
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from floorjax.base.code_digest import hash_code
from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_file

TRUNK, BRANCH, LOSS = "trunk", "branch", "loss"
Definition = TypeVar("Definition", bound=Callable[..., Any])


@dataclasses.dataclass(frozen=True)
class Part:
    """A registered Flax module class or loss function."""

    kind: str
    name: str
    definition: Any
    file: Path | None  # where a plug-in is defined, if that is a file
    digests: tuple[str, ...]  # of a plug-in's code, the one to record first; none for a built-in part
    needs: str = ""  # for a loss: the output without which it is left out


_parts: dict[tuple[str, str], Part] = {}


def register_trunk(name: str) -> Callable[[Definition], Definition]:
    """Decorates a Flax module, which `model.trunk=name` then selects. docs/plugins.md has its interface."""
    return _registering(TRUNK, name)


def register_branch(name: str) -> Callable[[Definition], Definition]:
    """Decorates a Flax module, which `model.branch=name` then selects. docs/plugins.md has its interface."""
    return _registering(BRANCH, name)


def register_loss(name: str, needs: str = "") -> Callable[[Definition], Definition]:
    """Decorates a function from (outputs, labels, model config) to (losses, mask), which `loss.<name>` weighs.

    Both results are (batch, time, ...). The loss is left out of a model that lacks the output `needs`.
    """
    return _registering(LOSS, name, needs)


def registered(kind: str) -> dict[str, Part]:
    """The parts of this kind, by name."""
    # Importing them registers the built-in parts.
    from floorjax.losses import terms  # noqa: F401
    from floorjax.models import branches, transformer, trunks  # noqa: F401

    return {name: part for (its_kind, name), part in _parts.items() if its_kind == kind}


def find_part(kind: str, name: str) -> Part:
    """The part of this kind and name."""
    if name not in (parts := registered(kind)):
        raise FloorjaxError(
            f"there is no {kind} {name!r}, only {listed(parts, 20)}; if it is your own, pass its file with --plugin"
        )
    return parts[name]


def _registering(kind: str, name: str, needs: str = "") -> Callable[[Definition], Definition]:
    if not isinstance(name, str) or not name.replace("-", "_").isidentifier():
        raise FloorjaxError(f'write @register_{kind}("name"), with a name of letters, digits and underscores')

    def register(definition: Definition) -> Definition:
        if definition.__module__.startswith("floorjax."):
            _parts[kind, name] = Part(kind, name, definition, None, (), needs)
            return definition
        path = Path(getattr(inspect.getmodule(definition), "__file__", ""))
        file = path.resolve() if path.is_file() else None
        # The same file or notebook may define it again, as it is edited.
        if name == "none" or ((taken := registered(kind).get(name)) and (not taken.digests or taken.file != file)):
            raise FloorjaxError(f"the {kind} name {name!r} is taken; choose another")
        _parts[kind, name] = Part(kind, name, definition, file, _digests(definition, file), needs)
        return definition

    return register


def _digests(definition: Any, file: Path | None) -> tuple[str, ...]:
    """A plug-in is known by its whole file. In a script or notebook, whose other lines change, by its own code."""
    code = hash_code(definition)
    if file is None:
        return (code,)
    return (code, hash_file(file)) if definition.__module__ == "__main__" else (hash_file(file), code)
