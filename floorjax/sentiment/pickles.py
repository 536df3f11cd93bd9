"""Loads a pickle of arrays and plain containers, and nothing else.

No name in the file is ever imported. Even NumPy's constructors are replaced, because a forged dtype can make them
take bytes for object pointers; arrays are rebuilt here from checked parts instead.
"""

import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from floorjax.base.errors import FloorjaxError, error_context


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.code, self.byte_order = code, "="

    def __setstate__(self, state: tuple) -> None:
        self.byte_order = state[1]


class PickledArray:
    """An array's parts, which are not decoded until `np.asarray` asks for them."""

    def __init__(self, *parts: Any) -> None:
        self.parts = parts

    def __setstate__(self, state: tuple) -> None:
        _, shape, kind, fortran, content = state
        self.parts = (content, kind, shape, "F" if fortran else "C")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        content, kind, shape, order, *axis_order = self.parts
        code = f"{kind.byte_order}{kind.code}" if isinstance(kind, _Dtype) else ""
        if not re.fullmatch(r"[<>=|][biufSUO]\d+", code):
            raise ValueError("an array must hold plain numbers or text")
        if code[1] == "O":
            return np.array(list(content), dtype)
        flat = np.frombuffer(content.encode("latin1") if isinstance(content, str) else content, code)
        array = flat.reshape(shape).transpose(*axis_order) if order == "K" else flat.reshape(shape, order=order)
        return np.asarray(array, dtype)


def _scalar(kind: _Dtype, content: bytes) -> Any:
    return np.asarray(PickledArray(content, kind, (), "C")).item() if content else ""


_ALLOWED: dict[str, Callable[..., Any]] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": PickledArray,
    "numpy.core.multiarray._reconstruct": PickledArray,
    "numpy.core.numeric._frombuffer": PickledArray,
    "numpy.core.multiarray.scalar": _scalar,
    "_codecs.encode": lambda text, _: text.encode("latin1"),  # how protocol 2 writes bytes
    "builtins.bytes": lambda: b"",
    "builtins.dict": dict,
    "builtins.list": list,
    "builtins.set": set,
    "collections.OrderedDict": dict,
    "collections.defaultdict": lambda *_: {},
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Callable[..., Any]:
        wanted = f"{module}.{name}".replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        if wanted not in _ALLOWED:
            raise FloorjaxError(
                f"refused, because loading it would run {wanted!r:.80}; only NumPy arrays, dicts, lists, numbers and "
                "text are admitted"
            )
        # A pickle can set attributes on what it is given, so it gets a wrapper of its own.
        return lambda *arguments: _ALLOWED[wanted](*arguments)


def load_pickle(path: Path) -> Any:
    """Loads a pickle of arrays and plain containers without running its code. Arrays are `PickledArray`s."""
    with path.open("rb") as file, error_context(path):
        try:
            return _Unpickler(file, encoding="latin1").load()
        except FloorjaxError:
            raise
        except Exception as error:  # a damaged pickle can raise any type
            raise FloorjaxError(f"not a whole pickle ({error!r:.100})") from error
