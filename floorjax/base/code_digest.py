"""A digest of a class or function that ignores the rest of its script or notebook."""

import dataclasses
import dis
import hashlib
import inspect
import types
from collections.abc import Iterator
from typing import Any


def hash_code(definition: Any) -> str:
    """Covers its bytecode and defaults, and the constants, functions and classes of its module that it uses."""
    seen: set[int] = set()

    def described(value: Any) -> Any:
        if isinstance(value, int | float | str | bytes | None):
            return value
        if isinstance(value, tuple | list):
            return [described(each) for each in value]
        if isinstance(value, dict):
            return described(list(value.items()))
        if isinstance(value, set | frozenset):
            return sorted(map(described, value), key=repr)
        if inspect.iscode(value):
            return described([value.co_code, value.co_names, value.co_consts])
        if not (inspect.isclass(value) or inspect.isfunction(value)):
            return None
        if value.__module__ != definition.__module__ or id(value) in seen:
            return value.__qualname__
        seen.add(id(value))
        return described(_class_parts(value) if inspect.isclass(value) else _function_parts(inspect.unwrap(value)))

    return hashlib.sha256(repr(described(definition)).encode()).hexdigest()


def _class_parts(cls: type) -> list:
    methods = [x for x in vars(cls).values() if inspect.isfunction(x) and x.__module__ == cls.__module__]
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return [cls.__bases__, methods, {field.name: field.default for field in fields}]


def _function_parts(function: Any) -> list:
    used = [function.__globals__.get(name) for name in _global_names(function.__code__)]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, used]


def _global_names(code: types.CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _global_names(inner)
