"""The model that a study selected, or its refit, on disk.

job.json        the settings and the input files' digests
manifest.json   which model and seed, its epoch, its inputs' widths, versions and devices; written last
model/          its weights and normalisation (Orbax)
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import jax
import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.base.locks import JOB_FILE, read_job
from floorjax.base.reading import read_stored
from floorjax.base.settings import Settings, validated
from floorjax.base.writing import write_stored
from floorjax.sentiment.clips import MODALITIES, Clips, standardised
from floorjax.sentiment.conditions import Condition
from floorjax.sentiment.config import Fusion, StudyConfig
from floorjax.sentiment.model import outputs
from floorjax.sentiment.network import Params, initial_params
from floorjax.store.lock import verify_lock
from floorjax.training.devices import versions
from floorjax.training.model_files import MODEL, restore_model
from floorjax.transforms.masked import NormStats

FORMAT = 1
MANIFEST = "manifest.json"


class Job(Settings):
    """What job.json holds."""

    kind: Literal["sentiment study", "sentiment refit"]
    config: StudyConfig
    aligned: str  # SHA-256
    unaligned: str | None = None
    study_lock: str | None = None  # of the study that a refit comes from


class Manifest(Settings):
    """What manifest.json holds."""

    model: Fusion
    seed: int
    epoch: int
    parameters: int
    widths: dict[str, int]
    training_clips: int
    versions: dict[str, str]
    devices: tuple[str, ...]


def write_manifest(folder: Path, model: Fusion, seed: int, epoch: int, parameters: int, clips: Clips) -> None:
    """Records which model the folder holds, which also marks it as finished."""
    manifest = Manifest(
        model=model,
        seed=seed,
        epoch=epoch,
        parameters=parameters,
        widths=clips.widths,
        training_clips=len(clips),
        versions=versions(),
        devices=tuple(device.device_kind for device in jax.devices()),
    )
    write_stored(folder / MANIFEST, FORMAT, manifest.plain())


class SelectedModel:
    """A finished sentiment study's model, or its refit."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        document = read_job(folder)
        if document.get("kind") not in ("sentiment study", "sentiment refit"):
            raise FloorjaxError(f"{folder}: holds {document.get('kind')}, not a sentiment study or its refit")
        if not (folder / MANIFEST).exists():
            raise FloorjaxError(f"{folder}: has not finished; run the same `floorjax {document['kind']}` to resume it")
        self.job = validated(Job, document, folder)
        self.manifest = validated(Manifest, read_stored(folder / MANIFEST, FORMAT), folder / MANIFEST)
        self.locked_parts = [folder / JOB_FILE, folder / MANIFEST, folder / MODEL]

    def lock(self) -> str:
        """The lock's digest, if there is a lock and nothing has changed since."""
        return verify_lock(self.folder, self.locked_parts)

    def restore(self) -> tuple[Params, dict[str, NormStats]]:
        """The parameters, and each modality's normalisation."""
        fusion, network, widths = self.manifest.model, self.job.config.network, self.manifest.widths
        shapes = initial_params.eval_shape(fusion, network, tuple(widths[name] for name in MODALITIES), np.uint32(0))
        return restore_model(self.folder, shapes, {name: (width,) for name, width in widths.items()})

    def outputs(self, clips: Clips, conditions: Iterable[Condition], source: Path) -> np.ndarray:
        """(conditions, clips, OUTPUTS) of clips as they were read from `source`."""
        if clips.widths != (widths := self.manifest.widths):
            raise FloorjaxError(f"{source}: has the widths {clips.widths}, but {self.folder} learnt from {widths}")
        params, norm_stats = self.restore()
        clips = standardised(clips, norm_stats, self.job.config.network.bfloat16)
        return outputs(self.manifest.model, self.job.config.network, params, clips, conditions)
