"""Runs a Python file that the user has named: a config or a plug-in. Nothing else that is loaded can run code."""

import contextlib
import hashlib
import sys
import traceback
import types
from collections.abc import Iterator
from pathlib import Path

from floorjax.base.errors import FloorjaxError
from floorjax.base.reading import read_bytes

_last_run: dict[Path, types.ModuleType] = {}


def import_file(path: Path) -> types.ModuleType:
    """The file as a module, which can import the files beside it. It runs again only if it has changed."""
    source, path = read_bytes(path), path.resolve()
    name = f"{path.stem}-{hashlib.sha256(source).hexdigest()[:12]}".replace(".", "_")
    if (last := _last_run.get(path)) and last.__name__ == name:
        return last
    _last_run.pop(path, None)  # even a version that fails may have replaced what the last one registered
    module = sys.modules[name] = types.ModuleType(name)  # dataclasses look their module up there
    module.__file__ = str(path)
    with running_user_code(path):
        exec(compile(source, path, "exec"), module.__dict__)
    _last_run[path] = module
    return module


@contextlib.contextmanager
def running_user_code(path: Path) -> Iterator[None]:
    """While the file's code runs, it can import its neighbours, and an error in it becomes one line."""
    folder, before = path.parent, set(sys.modules)
    importable = any(Path(entry).resolve() == folder for entry in sys.path)
    sys.path.insert(0, str(folder))
    try:
        yield
    except Exception as error:
        raise FloorjaxError(describe_error(error, path)) from error
    finally:
        sys.path.remove(str(folder))
        # Another folder may have a neighbour of the same name.
        new = set() if importable else sys.modules.keys() - before
        neighbours = {
            name for name in new if (folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file()
        }
        for name in (name for name in new if name.partition(".")[0] in neighbours):
            del sys.modules[name]


def describe_error(error: Exception, *paths: Path) -> str:
    """One line on an error in a user's code, with its innermost place in any of their files."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in paths]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else ", ".join(map(str, paths))
    cause = str(error) if isinstance(error, FloorjaxError) else f"{type(error).__name__}: {error!s:.400}"
    return f"{place}: {cause}" if place else cause
