"""Runs a Python file that the user has named: a config or a plug-in. Nothing else that is loaded can run code."""

import sys
import traceback
import types
from pathlib import Path

from floorjax.base.errors import FloorjaxError
from floorjax.base.hashing import hash_file
from floorjax.base.reading import read_bytes


def import_file(path: Path) -> types.ModuleType:
    """The file as a module, which can import the files beside it. It runs again only if it has changed."""
    source, path = read_bytes(path), path.resolve()
    if (name := f"{path.stem}-{hash_file(path)[:12]}".replace(".", "_")) in sys.modules:
        return sys.modules[name]
    module = sys.modules[name] = types.ModuleType(name)  # dataclasses look their module up there
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))
    try:
        exec(compile(source, path, "exec"), module.__dict__)
    except Exception as error:
        del sys.modules[name]
        raise FloorjaxError(describe_error(error, path)) from error
    finally:
        sys.path.remove(str(path.parent))
    return module


def describe_error(error: Exception, *paths: Path) -> str:
    """One line on an error in a user's code, with its innermost place in any of their files."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in paths]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else ", ".join(map(str, paths))
    cause = str(error) if isinstance(error, FloorjaxError) else f"{type(error).__name__}: {error!s:.400}"
    return f"{place}: {cause}" if place else cause
