"""Mines a prepared dataset into a store. The dataset is only read."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from floorjax.annotation import frozen
from floorjax.annotation.items import Mining
from floorjax.annotation.mining.candidates import find_items
from floorjax.annotation.store import Store
from floorjax.annotation.transcript import Transcript
from floorjax.base.errors import FloorjaxError
from floorjax.base.hashing import hash_value
from floorjax.base.progress import note, progress
from floorjax.store.prepared import PreparedDataset


def mine(
    store: Store,
    data: PreparedDataset,
    names: Sequence[str],
    changes: Mapping[str, object],
    protocol: Path | None = None,
) -> None:
    """Mines the named recordings into the store. `changes` to its settings apply to those already in it too."""
    if protocol:
        frozen.adopt(store, protocol)
    settings = frozen.mining_settings(store).changed(changes)
    frozen.require(store, "mining", settings.plain())
    if (corpus := store.get("corpus", data.manifest.corpus)) != data.manifest.corpus:
        raise FloorjaxError(f"{store.folder}: holds {corpus} items; choose a new store for {data.manifest.corpus}")
    digests = store.digests
    for name in progress([name for name in names if name in digests], "comparing transcripts"):
        check_unchanged(data, name, digests[name], store.folder)
    with store.transaction():
        store.put("corpus", corpus)
        store.put("media_folder", data.manifest.media_folder)
        store.put("mining", settings.plain())
        store.put("unmined", list(dict.fromkeys([*names, *digests])))
    store.settings = settings
    wanted, kept = set(names), 0
    for name in progress(store.get("unmined"), "mining"):
        with store.transaction():
            if name in wanted:
                _add_recording(store, data, name)
            kept += _mine_recording(store, name, settings)
    store.put("unmined", [])
    if kept:
        note(f"{kept} items that these settings would change have decisions, and keep the facts that were reviewed.")


def check_unchanged(data: PreparedDataset, name: str, digest: str, source: Path) -> None:
    """Refuses a recording whose transcript digest differs from the one that `source` was made from."""
    if Transcript.of(data.recording(name)).digest != digest:
        raise FloorjaxError(
            f"{source}: was made from other speech, spans or wearers for {name} than {data.folder} has, "
            "so its items do not apply; use the dataset that was mined, or a new store"
        )


def _add_recording(store: Store, data: PreparedDataset, name: str) -> None:
    recording = data.recording(name)
    transcript = Transcript.of(recording)
    store.query(
        "INSERT INTO recordings VALUES (?, ?, ?, NULL, ?, ?) "
        "ON CONFLICT (name) DO UPDATE SET split = excluded.split, media = excluded.media",
        *(name, data.entries[name].split, transcript.digest, json.dumps(recording.media), transcript.to_json()),
    )


def _mine_recording(store: Store, name: str, settings: Mining) -> int:
    """Returns how many reviewed items were kept as they are, though the settings would change or drop them."""
    stamp = hash_value(settings.plain())
    if store.query("SELECT 1 FROM recordings WHERE name = ? AND mined_with = ?", name, stamp):
        return 0
    rows = {
        item.id: (*item[:-1], item.onset, json.dumps(item.facts, separators=(",", ":")))
        for item in find_items(name, store.transcript(name), settings)
    }
    reviewed = store.query("SELECT * FROM items WHERE recording = ? AND id IN (SELECT subject FROM decisions)", name)
    store.query("DELETE FROM items WHERE recording = ?", name)
    merged = rows | {row[0]: row for row in reviewed}
    store.database.executemany("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?)", merged.values())
    store.query("UPDATE recordings SET mined_with = ? WHERE name = ?", stamp, name)
    return sum(rows.get(row[0]) != row for row in reviewed)
