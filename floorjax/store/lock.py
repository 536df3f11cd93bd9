"""The lock: hashes, taken before the test, of everything that could be tuned to it."""

from collections.abc import Sequence
from pathlib import Path

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_file, hash_folder, hash_value
from floorjax.base.reading import read_stored
from floorjax.base.writing import timestamp, write_stored

FORMAT = 1
LOCK = "lock.json"
STUDY_RECORD = "study.json"


def study_around(folder: Path) -> Path | None:
    """The finished study that has this run's folder as <kind>/<variant>/<seed>."""
    return next((study for study in folder.resolve().parents[2:3] if (study / STUDY_RECORD).exists()), None)


def write_lock(folder: Path, parts: Sequence[Path]) -> str:
    """Locks these files and folders inside `folder`, and returns the lock's digest. A lock is never replaced."""
    if not (folder / LOCK).exists() and not _frozen_study_around(folder):
        hashes = {part.relative_to(folder).as_posix(): _hash(part) for part in parts}
        write_stored(folder / LOCK, FORMAT, {"time": timestamp(), "digest": hash_value(hashes), "hashes": hashes})
    return verify_lock(folder, parts)


def verify_lock(folder: Path, parts: Sequence[Path]) -> str:
    """Returns the lock's digest. Raises FloorjaxError if there is no lock, or a part changed after the freeze.

    Inside a frozen study, the study's lock is the only one that counts.
    """
    if study := _frozen_study_around(folder):
        covered = [study / name for name in read_stored(study / LOCK, FORMAT).get("hashes", {})]
        if not {part.resolve() for part in parts} <= {part.resolve() for part in covered}:
            raise FloorjaxError(f"{folder}: is not a final model of the frozen study {study}, so it cannot be tested")
        folder, parts = study, covered
    if not (folder / LOCK).exists():
        raise FloorjaxError(
            f"{folder}: is not frozen; run `floorjax freeze --run={study_around(folder) or folder}` first"
        )
    lock = read_stored(folder / LOCK, FORMAT)
    now = {part.relative_to(folder).as_posix(): _hash(part) for part in parts}
    locked = lock.get("hashes", {})
    changed = [name for name in {**locked, **now} if locked.get(name) != now.get(name)]
    if changed or hash_value(now) != lock.get("digest"):
        raise FloorjaxError(f"{folder}: {listed(changed or [LOCK])} changed after the freeze, so the lock is void")
    return hash_value(now)


def _frozen_study_around(folder: Path) -> Path | None:
    return study if (study := study_around(folder)) and (study / LOCK).exists() else None


def _hash(path: Path) -> str:
    if not path.exists():
        raise FloorjaxError(f"{path}: is missing")
    return hash_folder(path) if path.is_dir() else hash_file(path)
