"""Recordings as plain files: JSON, with boxes in .npy files beside it."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from floorjax.base.errors import error_context
from floorjax.base.reading import read_array, read_stored
from floorjax.base.writing import write_stored
from floorjax.timeline.recording import Gaze, MediaFile, Recording, Utterance

FORMAT = 1
_BOX_FIELDS = ("faces", "heads")


def write_timeline(folder: Path, recording: Recording) -> None:
    """Saves a recording in `folder` as <name>.json, with any face and head boxes in .npy files."""
    document = {field.name: getattr(recording, field.name) for field in dataclasses.fields(recording)}
    boxes = {field: document.pop(field) for field in _BOX_FIELDS}
    document["boxes"] = [field for field, records in boxes.items() if records is not None]
    write_stored(folder / f"{recording.name}.json", FORMAT, document, indent=None)
    for field in document["boxes"]:
        np.save(folder / f"{recording.name}.{field}.npy", boxes[field])


def read_timeline(folder: Path, name: str) -> Recording:
    """Loads the recording that `write_timeline` saved under this name."""
    path = folder / f"{name}.json"
    document = read_stored(path, FORMAT)
    with error_context(f"{path}: damaged", KeyError, TypeError, ValueError):
        for field in document.pop("boxes"):
            document[field] = np.array(read_array(folder / f"{name}.{field}.npy"))
        restored: dict[str, Any] = {
            "wearers": tuple(document["wearers"]),
            "utterances": tuple(
                Utterance(
                    speaker=speaker,
                    start=start,
                    end=end,
                    text=text,
                    target=None if target is None else tuple(target),
                    act=act,
                )
                for speaker, start, end, text, target, act in document["utterances"]
            ),
            "gaze": tuple(map(Gaze._make, document["gaze"])),
            "media": tuple(map(MediaFile._make, document["media"])),
            "image_size": document["image_size"] and tuple(document["image_size"]),
        }
        return Recording(**document | restored)
