"""Frozen, validated settings objects, and overrides of their fields by name."""

import contextlib
import difflib
import functools
import json
from collections.abc import Iterator, Mapping
from importlib import resources
from typing import Any, Literal, NamedTuple, Self, TypeVar, get_args, get_origin

import pydantic
import pydantic_core

from floorjax.base.errors import FloorjaxError, listed

Shape = TypeVar("Shape")


class FieldHelp(NamedTuple):
    """One field, as `--help` lists it."""

    path: str
    value: Any
    meaning: str


class Settings(pydantic.BaseModel):
    """The base of every config type: immutable, hashable, and closed to unknown fields."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def plain(self) -> dict[str, Any]:
        """The settings as nested dictionaries that JSON can hold."""
        return self.model_dump(mode="json")

    def flat(self, *fields: str) -> dict[str, Any]:
        """These fields as changes, to give to another config."""
        return flattened(self.model_dump(mode="json", include=set(fields)))

    @classmethod
    def completed(cls, document: Mapping[str, Any]) -> dict[str, Any]:
        """A stored document with the defaults of the fields that have been added since it was written."""
        whole = dict(document)
        for name, field in cls.model_fields.items():
            if name not in whole and not field.is_required():
                whole[name] = pydantic_core.to_jsonable_python(field.get_default(call_default_factory=True))
            elif name in whole:
                whole[name] = _completed(field.annotation, whole[name])
        return whole

    def identifying(self, path: str) -> dict[str, Any]:
        """`plain` for hashes, without the fields that were added after this group's release and have their default.

        Adding a field then changes no fingerprint. `path` is the group's name in data/released_fields.json.
        """
        fields, document = type(self).model_fields, self.plain()
        first = next((paths for paths in _released_fields() if any(f"{path}.{name}" in paths for name in fields)), None)
        added = [name for name in fields if first and f"{path}.{name}" not in first]
        unset = [name for name in added if getattr(self, name) == fields[name].get_default(call_default_factory=True)]
        return {name: value for name, value in document.items() if name not in unset}

    def path_of(self, name: str) -> str:
        """The whole dotted path of a field, from any end of it that only one field has."""
        paths = list(flattened(self.plain()))
        group, _, key = name.rpartition(".")
        groups = [path for path, part in self._parts() if isinstance(part, OpenSettings)]
        if not _ending_in(name, paths) and len(opened := _ending_in(group, groups)) == 1:
            return f"{opened[0]}.{key}"
        return _resolve(name, paths)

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
            holder[leaf] = _from_text(value, holder.get(leaf)) if isinstance(value, str) else value
        return validated(type(self), document, "config")

    def overridden(self, overrides: Mapping[str, Any]) -> Self:
        """A copy with a user's flags applied. That is `changed`, unless a config has more to do."""
        return self.changed(overrides)

    def field_help(self) -> Iterator[FieldHelp]:
        """Every field with its value and its meaning, in the order of their definition."""
        for name, field in type(self).model_fields.items():
            value, meaning = getattr(self, name), field.description or ""
            if get_origin(field.annotation) is Literal:
                meaning += f" One of {', '.join(get_args(field.annotation))}."
            if isinstance(value, Settings):
                yield from (each._replace(path=f"{name}.{each.path}") for each in value.field_help())
            if isinstance(value, OpenSettings):
                yield FieldHelp(f"{name}.NAME", value.model_extra or "", meaning)
            elif not isinstance(value, Settings):
                yield FieldHelp(name, value, meaning)

    def _parts(self, prefix: str = "") -> Iterator[tuple[str, "Settings"]]:
        for name, value in self:
            if isinstance(value, Settings):
                yield prefix + name, value
                yield from value._parts(f"{prefix}{name}.")


class OpenSettings(Settings):
    """A group that also takes names which only a plug-in knows."""

    model_config = pydantic.ConfigDict(extra="allow")

    @pydantic.model_validator(mode="before")
    @classmethod
    def _parse_numbers(cls, document: Any) -> Any:
        """So that a flag's "2" and a config file's 2 make the same job."""
        return {key: _as_json(value) for key, value in document.items()} if isinstance(document, dict) else document

    def __hash__(self) -> int:
        return hash(json.dumps(self.plain(), sort_keys=True))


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
    """A phrase for each dotted key whose value differs between two documents. It starts with the key."""
    old, new = flattened(before), flattened(after)
    changed = (key for key in {**old, **new} if old.get(key) != new.get(key))
    return [f"{key} was {old.get(key)!s:.40}, now {new.get(key)!s:.40}" for key in changed]


def _completed(kind: Any, value: Any) -> Any:
    """Completes the settings in a field's value, also inside its lists and dictionaries."""
    if isinstance(kind, type) and issubclass(kind, Settings) and isinstance(value, Mapping):
        return kind.completed(value)
    if get_origin(kind) is tuple and isinstance(value, list):
        return [_completed(get_args(kind)[0], item) for item in value]
    if get_origin(kind) is dict and isinstance(value, Mapping):
        return {key: _completed(get_args(kind)[1], item) for key, item in value.items()}
    return value


def _ending_in(name: str, paths: list[str]) -> list[str]:
    return [name] if name in paths else [path for path in paths if path.endswith(f".{name}")]


def _resolve(name: str, paths: list[str]) -> str:
    matches = _ending_in(name, paths)
    if len(matches) > 1:  # a short name stays with the fields that had it first
        by_release = ([path for path in matches if path in fields] for fields in _released_fields())
        matches = next(filter(None, by_release), matches)
    if len(matches) > 1:
        raise FloorjaxError(f"config field {name!r} is ambiguous: write one of {listed(matches)}")
    if not matches:
        near = difflib.get_close_matches(name, paths + [path.rpartition(".")[2] for path in paths], n=1)
        raise FloorjaxError(f"unknown flag or config field {name!r}" + (f"; did you mean {near[0]!r}?" if near else ""))
    return matches[0]


@functools.cache
def _released_fields() -> list[list[str]]:
    """The paths of the config fields that each release added, oldest first."""
    return list(json.loads((resources.files("floorjax.data") / "released_fields.json").read_bytes()).values())


def _as_json(value: Any) -> Any:
    with contextlib.suppress(ValueError):
        return json.loads(value) if isinstance(value, str) else value
    return value


def _from_text(text: str, current: Any) -> Any:
    if not isinstance(current, list):
        return None if text == "null" else text
    try:
        return json.loads(text) if text.startswith("[") else [part.strip() for part in text.split(",") if part.strip()]
    except ValueError as error:
        raise FloorjaxError(f"config: {text!r} is not a JSON list: {error}") from None
