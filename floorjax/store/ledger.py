"""The one gate to the test split, and the ledger of every look at it.

A look belongs to the test recordings, not to a folder. It is kept in the user's own ledger, and copied to that of any
dataset with those recordings that can be written to, where colleagues who share the dataset find it.
"""

import contextlib
import dataclasses
import os
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_value
from floorjax.base.locks import exclusive
from floorjax.base.reading import read_stored
from floorjax.base.writing import timestamp, write_stored
from floorjax.store.prepared import PreparedDataset

FORMAT = 1
LEDGER = "ledger.json"
_PUBLISHED = ("ami", "easycom", "ego4d", "egospeak")  # corpora whose recordings have the same names for everyone
_LONGEST_TURNS = 5

Entry = dict[str, Any]


class Look(NamedTuple):
    """Something that is to be scored, and the digest of its verified lock if it has one."""

    subject: object
    lock: str | None = None


@dataclasses.dataclass(frozen=True)
class TestAccess:
    """Proof that a look at these test recordings is in the ledger."""

    recordings: tuple[str, ...]
    lock: str | None  # None for an exploratory look
    earlier_looks: int
    declared: bool = False  # the user has said how many looks were made without floorjax


def held_out(data: PreparedDataset, names: Sequence[str]) -> list[str]:
    """Those of these recordings that are in the test split."""
    return [name for name in names if data.entries[name].split == "test"]


def record_test_access(
    data: PreparedDataset, names: Sequence[str], looks: Sequence[Look], exploratory: bool = False
) -> TestAccess | None:
    """Records all of these looks if `names` touch the test split, or refuses all. Make every other check first.

    Each needs a lock, or `exploratory`. One that has no lock makes the whole access exploratory.
    """
    if not (touched := held_out(data, names)):
        return None
    unlocked = [look.subject for look in looks if not look.lock]
    if unlocked and not exploratory:
        raise FloorjaxError(
            f"{unlocked[0]}: {listed(touched)} belong to the test split. Freeze a run of your own first; predictions "
            "made elsewhere need --exploratory, and are labelled so"
        )
    new = [
        {"looks": 1, "kind": "locked" if lock else "exploratory", "subject": str(subject), "lock": lock}
        for subject, lock in looks
    ]
    earlier = _update(data, touched, new)
    lock = None if unlocked else looks[0].lock
    return TestAccess(tuple(touched), lock, count_looks(earlier), is_declared(data, touched, earlier))


def declare(data: PreparedDataset, looks: int, reason: str) -> None:
    """Records how many looks were made without floorjax, be it none."""
    if not (names := data.names("test")):
        raise FloorjaxError(f"{data.folder}: has no test recordings, so there is nothing to declare looks at")
    _update(data, names, [{"looks": looks, "kind": "declared", "subject": reason, "lock": None}])


def looks_at(data: PreparedDataset) -> list[Entry]:
    """Every recorded look at any of the dataset's test recordings, from whichever folder, oldest first."""
    return _update(data, [], [])


def count_looks(entries: Sequence[Entry]) -> int:
    """How many looks these entries stand for."""
    return sum(entry["looks"] for entry in entries)


def is_declared(data: PreparedDataset, names: Sequence[str], entries: Sequence[Entry]) -> bool:
    """Whether a declaration among the entries covers each of these recordings."""
    declared = {key for entry in entries if entry["kind"] == "declared" for key in entry["keys"]}
    return bool(declared) and all(not (own := _keys(data, [name])) or own & declared for name in names)


def state_folder() -> Path:
    """Where the user's own ledgers are."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "floorjax"


def read_ledger(folder: Path) -> list[Entry]:
    """The entries of one ledger file; none if there is none yet."""
    path = folder / LEDGER
    return read_stored(path, FORMAT)["entries"] if path.exists() else []


def append_to_ledger(folder: Path, entry: Entry) -> int:
    """Appends a timestamped entry to one ledger file, and returns how many looks came before."""
    with _opened(folder) as entries:
        earlier = count_looks(entries)
        entries.append({"time": timestamp(), **entry})
    return earlier


def _update(data: PreparedDataset, names: Sequence[str], new: Sequence[Entry]) -> list[Entry]:
    """Merges the dataset's ledger with the user's, and adds looks at `names`. Returns the entries from before."""
    keys, stamp = _keys(data, data.names("test")), {"recordings": list(names), "keys": sorted(_keys(data, names))}
    added = [{"time": timestamp(), **entry, **stamp, "id": uuid.uuid4().hex} for entry in new]
    with _opened(state_folder()) as own:
        _merge(own, beside := _with_ids(data, read_ledger(data.folder)))
        ids = {entry["id"] for entry in beside}
        earlier = sorted((x for x in own if x["id"] in ids or keys.intersection(x["keys"])), key=lambda x: x["time"])
        own += added
    if (earlier or added) and os.access(data.folder, os.W_OK):
        with contextlib.suppress(OSError), _opened(data.folder) as entries:  # the user's own ledger has them anyway
            entries[:] = _with_ids(data, entries)
            _merge(entries, [*earlier, *added])
    return earlier


def _with_ids(data: PreparedDataset, entries: Sequence[Entry]) -> list[Entry]:
    """The first release stored neither IDs nor keys, and no recordings with a declaration."""

    def completed(index: int, entry: Entry) -> Entry:
        names = [name for name in entry["recordings"] if name in data.entries] or data.names("test")
        return entry | {"keys": sorted(_keys(data, names)), "id": hash_value([index, entry, data.fingerprint])[:32]}

    return [entry if "id" in entry else completed(index, entry) for index, entry in enumerate(entries)]


def _merge(entries: list[Entry], more: Sequence[Entry]) -> None:
    known = {entry["id"] for entry in entries}
    entries += [entry for entry in more if entry["id"] not in known]


def _keys(data: PreparedDataset, names: Sequence[str]) -> set[str]:
    """What these recordings are known by, whatever the settings, the wearer or the folder. Any one key is a match.

    Each speaker's longest turns make one, which survives renaming. A published corpus's names do too.
    """
    keys: list[Any] = [name.casefold() for name in names if data.manifest.corpus in _PUBLISHED]
    for name in names:
        for speech in data.recording(name).speech.values():
            longest = speech[np.argsort(speech[:, 0] - speech[:, 1], kind="stable")[:_LONGEST_TURNS]].tolist()
            if longest:  # a few turns could be another recording's by chance
                keys.append(longest if len(longest) == _LONGEST_TURNS else [name, longest])
    return {hash_value(key)[:12] for key in keys}


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[list[Entry]]:
    """Yields a ledger's entries under a file lock, and writes them back if they changed."""
    with exclusive(folder / f".{LEDGER}.writing", folder, wait=True):
        entries = list(before := read_ledger(folder))
        yield entries
        if entries != before:
            write_stored(folder / LEDGER, FORMAT, {"entries": entries})
