"""SHA-256 digests of values, files and folders."""

import hashlib
import json
from pathlib import Path
from typing import Any


def hash_value(value: Any) -> str:
    """The digest of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def hash_file(path: Path) -> str:
    """The hex SHA-256 of a file's content."""
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def hash_folder(folder: Path) -> str:
    """A digest of the relative path and content of every file under a folder, except dotfiles."""
    files = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    return hash_value({path.relative_to(folder).as_posix(): hash_file(path) for path in files})
