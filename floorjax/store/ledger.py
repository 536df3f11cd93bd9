"""The one gate to the test split, and the ledger of every look at it."""

import dataclasses
import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.locks import exclusive
from floorjax.base.reading import read_stored
from floorjax.base.writing import write_stored
from floorjax.store.prepared import PreparedDataset

FORMAT = 1
LEDGER = "ledger.json"


@dataclasses.dataclass(frozen=True)
class TestAccess:
    """Proof that a look at these test recordings is in the ledger."""

    recordings: tuple[str, ...]
    lock: str | None  # None for an exploratory look
    earlier_looks: int


def held_out(data: PreparedDataset, names: Sequence[str]) -> list[str]:
    """Those of these recordings that are in the test split."""
    return [name for name in names if data.entries[name].split == "test"]


def record_test_access(
    data: PreparedDataset, names: Sequence[str], source: object, lock: str | None = None, exploratory: bool = False
) -> TestAccess | None:
    """Records a look if `names` touch the test split. It needs a verified lock's digest, or to be exploratory."""
    if not (touched := held_out(data, names)):
        return None
    if not lock and not exploratory:
        raise FloorjaxError(
            f"{source}: {listed(touched)} belong to the test split. Freeze a run of your own first; predictions made "
            "elsewhere need --exploratory, and are labelled so"
        )
    entry = {"looks": 1, "kind": "locked" if lock else "exploratory", "subject": str(source), "lock": lock}
    return TestAccess(tuple(touched), lock, append_to_ledger(data.folder, {**entry, "recordings": touched}))


def declare(data: PreparedDataset, looks: int, reason: str) -> None:
    """Records looks that were made without floorjax."""
    append_to_ledger(
        data.folder, {"looks": looks, "kind": "declared", "subject": reason, "lock": None, "recordings": []}
    )


def read_ledger(folder: Path) -> list[dict[str, Any]]:
    """The recorded looks at a dataset's test split, oldest first; none if there is no ledger yet."""
    path = folder / LEDGER
    return read_stored(path, FORMAT)["entries"] if path.exists() else []


def append_to_ledger(folder: Path, entry: dict[str, Any]) -> int:
    """Appends a timestamped entry under a file lock, and returns how many looks came before."""
    with exclusive(folder / f".{LEDGER}.writing", folder, wait=True):
        entries = read_ledger(folder)
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        write_stored(folder / LEDGER, FORMAT, {"entries": [*entries, {"time": now, **entry}]})
    return sum(earlier["looks"] for earlier in entries)
