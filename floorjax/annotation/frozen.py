"""The annotation protocol: mining settings, vocabulary, prompts and model IDs, fixed on training recordings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from floorjax.annotation.items import Mining
from floorjax.annotation.store import Store, timestamp
from floorjax.annotation.vocabulary import vocabulary
from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_value
from floorjax.base.progress import note
from floorjax.base.reading import read_stored
from floorjax.base.settings import differences, validated
from floorjax.base.writing import write_stored

FORMAT = 1
PROTOCOL = "protocol.json"
LABELLERS = ("rules", "model", "imported")


def freeze(store: Store) -> dict[str, Any]:
    """Writes the store's annotation protocol and returns it. A frozen one is never replaced."""
    if not read_protocol(store):
        store.recordings(["train"])
        splits, labelled = store.splits, _labelled(store)
        if held_out := [name for name in labelled if splits[name] != "train"]:
            raise FloorjaxError(
                f"{store.folder}: {listed(held_out)} have labels but are not training recordings, so the protocol may "
                "have been fitted to them; freeze a store in which only --split=train is labelled"
            )
        parts = {
            "mining": store.settings.plain(),
            "vocabulary": hash_value(vocabulary()),
            **{labeller: store.get(labeller) for labeller in LABELLERS},
            "served_models": store.query("SELECT DISTINCT model, fingerprint FROM calls WHERE outcome = 'label'"),
            "developed_on": labelled,
            "time": timestamp(),
        }
        write_stored(store.folder / PROTOCOL, FORMAT, {**parts, "digest": hash_value(parts)[:16]})
    return read_protocol(store)


def note_held_out(store: Store, split: Sequence[str]) -> None:
    """Warns if `split` has held-out recordings, whose labels would rule out freezing the store."""
    splits = store.splits
    if not read_protocol(store) and (held_out := [name for name in store.recordings(split) if splits[name] != "train"]):
        note(f"Not training recordings: {listed(held_out, 3)}. Once they have labels, this store cannot be frozen.")


def read_protocol(store: Store) -> dict[str, Any]:
    """The store's verified protocol, or an empty dict if the store is not frozen."""
    return _verified(store.folder / PROTOCOL) if (store.folder / PROTOCOL).exists() else {}


def adopt(store: Store, path: Path) -> None:
    """Puts a store under a protocol that was frozen in another."""
    protocol = _verified(path)
    if protocol != read_protocol(store):
        if read_protocol(store) or _labelled(store):
            raise FloorjaxError(f"{store.folder}: already has a protocol or labels; choose a new store for {path}")
        write_stored(store.folder / PROTOCOL, FORMAT, protocol)


def mining_settings(store: Store) -> Mining:
    """The frozen protocol's mining settings or, with no protocol, the store's own."""
    protocol = read_protocol(store)
    return validated(Mining, protocol["mining"], store.folder / PROTOCOL) if protocol else store.settings


def require(store: Store, part: str, description: dict[str, Any]) -> None:
    """Refuses mining settings or a pre-labeller that a frozen protocol does not have."""
    if not (protocol := read_protocol(store)):
        return
    if protocol[part] is None:
        raise FloorjaxError(f"{store.folder}: its frozen protocol has no {part} pre-labels")
    if changes := differences(protocol[part], description):
        raise FloorjaxError(f"{store.folder}: its protocol is frozen ({listed(changes, 3)})")


def _verified(path: Path) -> dict[str, Any]:
    protocol = read_stored(path, FORMAT)
    if hash_value({key: part for key, part in protocol.items() if key != "digest"})[:16] != protocol.get("digest"):
        raise FloorjaxError(f"{path}: is not a protocol as `floorjax annotate freeze` wrote it")
    if protocol["vocabulary"] != hash_value(vocabulary()):
        raise FloorjaxError(f"{path}: was frozen with another vocabulary than this floorjax has")
    return protocol


def _labelled(store: Store) -> list[str]:
    rows = store.query(
        "SELECT recording FROM items WHERE id IN (SELECT item FROM prelabels) "
        "UNION SELECT recording FROM decisions ORDER BY 1"
    )
    return [name for (name,) in rows]
