"""The parts of a study's config that depend on its data, or on what its folder already holds."""

from collections.abc import Mapping
from typing import Any

from floorjax.base.errors import listed
from floorjax.base.progress import note
from floorjax.base.settings import flattened
from floorjax.features import cues
from floorjax.store.prepared import PreparedDataset
from floorjax.store.streams import open_stream, stream_names
from floorjax.studies.config import StudyConfig
from floorjax.studies.folds import annotated

SPEECH_ONLY = "speech_only_set"
_LEAST_GROUPS = 3  # to cross-fit: one to score, one to select on and one to train on


def for_data(config: StudyConfig, data: PreparedDataset) -> StudyConfig:
    """Decides `folds=auto`, and leaves out the speech-only set unless the tracks have separate cues."""
    if config.folds == "auto":
        groups = {data.entries[name].group for name in annotated(config, data, "train", "dev")}
        few = len(annotated(config, data, "dev")) <= 1 and len(groups) >= _LEAST_GROUPS
        config = config.changed({"folds": "cross_fit" if few and config.base.selection != "fixed-budget" else "dev"})
    variant = next((variant for variant in config.variants if variant.name == SPEECH_ONLY), None)
    if not variant or SPEECH_ONLY in (*config.only, config.headline):
        return config
    tracks = config.base.changed(variant.changes).model.inputs.tracks
    stored = tracks in stream_names(data)
    content = cues.content_of(open_stream(data, tracks).spec) if stored else cues.ANNOTATED.get(tracks)
    return config if content == cues.FACES else config.without([SPEECH_ONLY])


def as_stored(config: StudyConfig, job: Mapping[str, Any]) -> StudyConfig:
    """Keeps what the folder's study began with, wherever the shipped defaults have changed since."""
    if config.folds == "auto":
        config = config.changed({"folds": job["folds"]})
    if "teach_every_arm" in job:
        return config
    stored, now = flattened(StudyConfig.completed(job)), flattened(config.plain())
    paths = ["match_every_arm", "teach_every_arm"]
    if config.analysis == "egospeak":
        paths.append("base.optimiser.epochs")
    if kept := {path: stored[path] for path in paths if stored[path] != now[path]}:
        note(f"this study was begun by floorjax 0.1.0, and keeps {listed(f'{x}={y}' for x, y in kept.items())}")
    return config.changed(kept)
