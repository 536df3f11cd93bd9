"""Checksummed downloads, by default into the user's cache folder."""

import os
from pathlib import Path

from floorjax.base.errors import FloorjaxError, error_context
from floorjax.base.hashing import hash_file
from floorjax.base.progress import progress
from floorjax.base.writing import atomic_file

MAX_DOWNLOAD_MIB = 1024


def cache_folder() -> Path:
    """Where downloads are kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "floorjax"


def cached_download(url: str, sha256: str) -> Path:
    """The cache's copy of a corpus's archive, which is fetched if it is absent or damaged."""
    path = cache_folder() / url.rpartition("/")[2]
    if not path.is_file() or hash_file(path) != sha256:
        with error_context(f"cannot download {url} (fetch it yourself and pass --source)"):
            download(url, sha256, path)
    return path


def download(url: str, sha256: str, path: Path) -> None:
    """Writes `path` only if the whole file arrives and has this digest."""
    import httpx  # every command asks this module for the cache folder, and few download

    try:
        with atomic_file(path) as scratch:
            with httpx.stream("GET", url, follow_redirects=True, timeout=60) as reply, scratch.open("wb") as file:
                reply.raise_for_status()
                for mebibytes, chunk in enumerate(progress(reply.iter_bytes(1 << 20), f"{path.name}, MiB")):
                    if mebibytes >= MAX_DOWNLOAD_MIB:
                        raise FloorjaxError(f"larger than the limit of {MAX_DOWNLOAD_MIB} MiB")
                    file.write(chunk)
            if (found := hash_file(scratch)) != sha256:
                raise FloorjaxError(f"its SHA-256 is {found}, not {sha256}")
    except httpx.HTTPError as error:
        raise FloorjaxError(str(error)) from error
