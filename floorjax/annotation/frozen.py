"""The annotation protocol: mining settings, vocabulary, prompts and model IDs, fixed on training recordings."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from floorjax.annotation.items import Mining
from floorjax.annotation.store import Store, timestamp
from floorjax.annotation.vocabulary import vocabulary
from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_value
from floorjax.base.reading import read_stored
from floorjax.base.settings import differences, validated
from floorjax.base.writing import write_stored

FORMAT = 1
PROTOCOL = "protocol.json"
LABELLERS = ("rules", "model", "imported")


class ServedModel(NamedTuple):
    """The model that a service says it used. The weights behind a name can change, and then the fingerprint does."""

    name: str | None
    fingerprint: str | None

    def __str__(self) -> str:
        return f"{self.name} ({self.fingerprint or 'no fingerprint'})"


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
            "served_models": _labelling_models(store),
            "developed_on": labelled,
            "time": timestamp(),
        }
        write_stored(store.folder / PROTOCOL, FORMAT, {**parts, "digest": hash_value(parts)[:16]})
    return read_protocol(store)


def blocking_freeze(store: Store, recordings: Iterable[str]) -> list[str]:
    """Those of the recordings in which a label would end the store's chance to be frozen, if it still has one."""
    splits = store.splits
    held_out = [name for name in recordings if splits[name] != "train"]
    if not held_out or read_protocol(store) or "train" not in splits.values():
        return []
    return held_out if all(splits[name] == "train" for name in _labelled(store)) else []


def require_freezable(store: Store, recordings: Iterable[str]) -> None:
    """Refuses to label recordings after which the store could no longer be frozen."""
    if held_out := blocking_freeze(store, recordings):
        raise FloorjaxError(
            f"{store.folder}: could never be frozen once held-out recordings ({listed(held_out, 3)}) have labels; "
            "label --split=train and run `floorjax annotate freeze` first, or pass --never_freeze"
        )


def served_models(store: Store) -> list[ServedModel]:
    """The served models that the protocol was frozen with. There are none if the store is not frozen."""
    return [ServedModel(*each) for each in read_protocol(store).get("served_models", ())]


def changed_models(store: Store) -> list[ServedModel]:
    """The served models that have given labels although the protocol was frozen with others."""
    required = served_models(store)
    return [model for model in _labelling_models(store) if required and model not in required]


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


def _labelling_models(store: Store) -> list[ServedModel]:
    rows = store.query("SELECT DISTINCT model, fingerprint FROM calls WHERE outcome = 'label'")
    return [ServedModel(*row) for row in rows]


def _labelled(store: Store) -> list[str]:
    rows = store.query(
        "SELECT recording FROM items WHERE id IN (SELECT item FROM prelabels) "
        "UNION SELECT recording FROM decisions ORDER BY 1"
    )
    return [name for (name,) in rows]
