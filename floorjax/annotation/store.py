"""The annotation store: a folder with one SQLite file. It holds the transcripts, so a copy works anywhere."""

import contextlib
import dataclasses
import datetime
import functools
import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from floorjax.annotation.items import KINDS, Item, Mining
from floorjax.annotation.transcript import Transcript
from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.hashing import hash_value
from floorjax.base.locks import lock_output_dir
from floorjax.base.settings import validated
from floorjax.protocol.splits import select_recordings
from floorjax.timeline.recording import natural_order

FORMAT = 1
DATABASE = "store.sqlite"
_SCHEMA = f"""
BEGIN;
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE recordings (name TEXT PRIMARY KEY, split TEXT, digest TEXT, mined_with TEXT, media TEXT, transcript TEXT);
CREATE TABLE items (
    id TEXT PRIMARY KEY, recording TEXT, wearer TEXT, kind TEXT, time_ms INTEGER, onset TEXT, facts TEXT
);
CREATE INDEX items_in_order ON items (recording, wearer, time_ms, id);
CREATE TABLE prelabels (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, item TEXT, source TEXT, body TEXT, UNIQUE (item, source)
);
CREATE TABLE calls (
    request TEXT, item TEXT, time TEXT, outcome TEXT, content TEXT, model TEXT, fingerprint TEXT,
    prompt_tokens INTEGER, completion_tokens INTEGER
);
CREATE INDEX calls_by_request ON calls (request);
CREATE TABLE decisions (
    seq INTEGER PRIMARY KEY, id TEXT UNIQUE, time TEXT, reviewer TEXT, mode TEXT, recording TEXT, subject TEXT,
    undoes TEXT, body TEXT
);
CREATE TRIGGER no_edits BEFORE UPDATE ON decisions BEGIN SELECT RAISE(ABORT, 'decisions are append-only'); END;
CREATE TRIGGER no_deletions BEFORE DELETE ON decisions BEGIN SELECT RAISE(ABORT, 'decisions are append-only'); END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_ITEMS = "SELECT id, recording, wearer, kind, time_ms, facts FROM items"


@dataclasses.dataclass(frozen=True)
class Selection:
    """Which items a command works on."""

    split: Sequence[str] = ("all",)  # splits and names of recordings
    kinds: Sequence[str] = KINDS
    sample: int | None = None  # a fixed random sample of this many, in random order

    @property
    def flags(self) -> list[str]:
        """The command-line flags that make this selection. All items need none."""
        flags = [] if "all" in self.split else [f"--split={','.join(self.split)}"]
        flags += [] if set(self.kinds) == set(KINDS) else [f"--kinds={','.join(self.kinds)}"]
        return flags + ([f"--sample={self.sample}"] if self.sample else [])


class Store:
    """An open annotation store: recordings, items, pre-labels, model calls and decisions."""

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder, self.database = folder, database
        self.transcript = functools.lru_cache(maxsize=64)(self._read_transcript)

    def query(self, statement: str, *values: object) -> list[Any]:
        """Runs one SQL statement with bound values, and returns all its rows."""
        return self.database.execute(statement, values).fetchall()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Makes a block's writes atomic, and on disk when it ends. Other processes' writes wait for it."""
        self.database.execute("BEGIN IMMEDIATE")
        with self.database:
            yield

    def get(self, key: str, default: Any = None) -> Any:
        """Reads a JSON value from the `meta` table."""
        rows = self.query("SELECT value FROM meta WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else default

    def put(self, key: str, value: Any) -> None:
        """Writes a JSON value to the `meta` table, replacing any earlier one."""
        self.query("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, json.dumps(value))

    @functools.cached_property
    def settings(self) -> Mining:
        """The mining settings that were last applied to the store."""
        return validated(Mining, self.get("mining", {}), self.folder)

    @property
    def splits(self) -> dict[str, str]:
        """Each mined recording's split, by name in natural order."""
        rows = self.query("SELECT name, split FROM recordings")
        return dict(sorted(rows, key=lambda row: natural_order(row[0])))

    @property
    def digests(self) -> dict[str, str]:
        """Each mined recording's transcript digest, by name."""
        return dict(self.query("SELECT name, digest FROM recordings"))

    def _read_transcript(self, recording: str) -> Transcript:
        return Transcript.from_json(self.query("SELECT transcript FROM recordings WHERE name = ?", recording)[0][0])

    def recordings(self, choice: Sequence[str] = ("all",)) -> list[str]:
        """The names of the mined recordings that match `choice`: splits, recording names or "all"."""
        with error_context(f"{self.folder}, among its mined recordings"):
            return select_recordings(self.splits, choice)

    def item(self, item_id: str) -> Item | None:
        """The item with this ID, or None."""
        return next(self._items("WHERE id = ?", item_id), None)

    def items_of(self, recording: str) -> list[Item]:
        """A recording's items, ordered by wearer and time."""
        return list(self._items("WHERE recording = ? ORDER BY wearer, time_ms, id", recording))

    def _items(self, condition: str, *values: object) -> Iterator[Item]:
        return (Item._make((*row[:-1], json.loads(row[-1]))) for row in self.query(f"{_ITEMS} {condition}", *values))

    def select(self, selection: Selection) -> dict[str, str | None]:
        """Maps the selected items' IDs, in order, to the ID of the run's onset for a wearer offset, or to None."""
        if unknown := [kind for kind in selection.kinds if kind not in KINDS]:
            raise FloorjaxError(f"{listed(unknown)} is not a kind of item ({listed(KINDS)})")
        statement = "SELECT id, onset, kind FROM items WHERE recording = ? ORDER BY wearer, time_ms, id"
        rows = (row for name in self.recordings(selection.split) for row in self.query(statement, name))
        selected = {item: onset for item, onset, kind in rows if kind in selection.kinds}
        if selection.sample is None:
            return selected
        return {item: selected[item] for item in self.shuffled(selected)[: selection.sample]}

    def shuffled(self, ids: Iterable[str]) -> list[str]:
        """The items in the store's fixed random order. Every sample is a start of that order."""
        return sorted(ids, key=lambda item: stable_uniform(self.settings.seed, "sample", item))

    def selected(self, ids: Sequence[str]) -> Iterator[Item]:
        """Yields the items with these IDs, skipping any that are no longer in the store."""
        return (item for item in map(self.item, ids) if item)


@contextlib.contextmanager
def open_store(folder: Path, exclusive: bool = False, mining: bool = False) -> Iterator[Store]:
    """Opens a store for the length of a `with` block.

    `exclusive` keeps out other commands that ask for it; reviewing goes on. `mining` is exclusive too, and alone
    may create the store.
    """
    path = folder / DATABASE
    if not mining and not path.is_file():
        raise FloorjaxError(f"{folder}: not an annotation store (it has no {DATABASE}); run `floorjax annotate mine`")
    with contextlib.ExitStack() as stack:
        if exclusive or mining:
            stack.enter_context(lock_output_dir(folder, {"kind": "an annotation store"}))
        try:
            # SQLite's default journal, unlike its write-ahead log, is safe on the network drives of a cluster.
            database = sqlite3.connect(path, timeout=120, isolation_level=None, check_same_thread=False)
            store = Store(folder, stack.enter_context(contextlib.closing(database)))
            with error_context(folder):
                _check(store, mining)
            yield store
        except sqlite3.Error as error:
            raise FloorjaxError(f"{path}: {error}") from error


def _check(store: Store, mining: bool) -> None:
    if mining and not store.query("SELECT 1 FROM sqlite_master"):
        store.database.executescript(_SCHEMA)
    if (found := store.query("PRAGMA user_version")[0][0]) != FORMAT:
        raise FloorjaxError(f"has format {found}, but this floorjax reads format {FORMAT}")
    if not mining and (unmined := store.get("unmined")):
        raise FloorjaxError(f"mining has not finished ({listed(unmined)}); wait for it, or run it again")


def stable_uniform(seed: int, purpose: str, name: str) -> float:
    """A random number in [0, 1) hashed from the arguments alone, so a sample stays fixed as the store grows."""
    return int(hash_value([seed, purpose, name])[:13], 16) / 16**13


def timestamp(after: str | None = None) -> str:
    """The time in UTC, which sorts as text. It is later than `after` even if the clock was put back."""
    now = datetime.datetime.now(datetime.UTC)
    if after:
        now = max(now, datetime.datetime.fromisoformat(after) + datetime.timedelta(microseconds=1))
    return now.isoformat(timespec="microseconds")
