"""Frozen, validated settings objects, and overrides of their fields by name."""

import difflib
import json
from collections.abc import Mapping
from typing import Any, Self, TypeVar

import pydantic
import pydantic_core

from floorjax.base.errors import FloorjaxError, listed

Shape = TypeVar("Shape")


class Settings(pydantic.BaseModel):
    """The base of every config type: immutable, hashable, and closed to unknown fields."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def flat(self, *fields: str) -> dict[str, Any]:
        """These fields as changes, to give to another config."""
        return flattened(self.model_dump(mode="json", include=set(fields)))

    @classmethod
    def completed(cls, document: Mapping[str, Any]) -> dict[str, Any]:
        """A stored document with the defaults of the fields that have been added since it was written."""
        whole = dict(document)
        for name, field in cls.model_fields.items():
            kind = field.annotation
            if name not in whole and not field.is_required():
                whole[name] = pydantic_core.to_jsonable_python(field.get_default(call_default_factory=True))
            elif isinstance(kind, type) and issubclass(kind, Settings) and isinstance(whole.get(name), Mapping):
                whole[name] = kind.completed(whole[name])
        return whole

    def path_of(self, name: str) -> str:
        """The whole dotted path of a field, from any end of it that only one field has."""
        return _resolve(name, list(flattened(self.plain())))

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with fields replaced, each named as for `path_of`.

        Text is converted to the field's type, so `changes` can come straight from the command line.
        """
        document = self.plain()
        for name, value in changes.items():
            *parents, leaf = self.path_of(name).split(".")
            holder = document
            for parent in parents:
                holder = holder[parent]
            holder[leaf] = _from_text(value, holder[leaf]) if isinstance(value, str) else value
        return validated(type(self), document, "config")


def validated(shape: type[Shape], document: Any, source: object) -> Shape:
    """`document` as an instance of `shape`, or a one-line error that names `source` and the first bad field."""
    try:
        if isinstance(shape, type) and issubclass(shape, pydantic.BaseModel):
            return shape.model_validate(document)
        return pydantic.TypeAdapter(shape).validate_python(document)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part) for part in first["loc"])
        found = f" (got {first['input']!r:.60})" if isinstance(first["input"], str | int | float) else ""
        cause = first["msg"].removeprefix("Value error, ")
        raise FloorjaxError(f"{source}: {place + ': ' if place else ''}{cause}{found}") from None


def flattened(document: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested dictionaries as one, with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in document.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    old, new = flattened(before), flattened(after)
    changed = (key for key in {**old, **new} if old.get(key) != new.get(key))
    return [f"{key} was {old.get(key)!s:.40}, now {new.get(key)!s:.40}" for key in changed]


def _resolve(name: str, paths: list[str]) -> str:
    matches = [name] if name in paths else [path for path in paths if path.endswith(f".{name}")]
    if len(matches) > 1:
        raise FloorjaxError(f"config field {name!r} is ambiguous: write one of {listed(matches)}")
    if not matches:
        near = difflib.get_close_matches(name, paths + [path.rpartition(".")[2] for path in paths], n=1)
        raise FloorjaxError(f"unknown flag or config field {name!r}" + (f"; did you mean {near[0]!r}?" if near else ""))
    return matches[0]


def _from_text(text: str, current: Any) -> Any:
    if not isinstance(current, list):
        return None if text == "null" else text
    try:
        return json.loads(text) if text.startswith("[") else [part.strip() for part in text.split(",") if part.strip()]
    except ValueError as error:
        raise FloorjaxError(f"config: {text!r} is not a JSON list: {error}") from None
