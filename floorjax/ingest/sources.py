"""From a corpus's name and the user's settings to a prepared dataset."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from floorjax.base.download import cached_download
from floorjax.base.errors import FloorjaxError, error_context
from floorjax.base.progress import note
from floorjax.base.settings import Settings
from floorjax.corpora.corpus import Corpus
from floorjax.corpora.other_formats import refuse_another_format
from floorjax.corpora.registry import CORPORA, recipe_of
from floorjax.corpora.twins import check_twins, find_twins, with_twins_grouped
from floorjax.features.imported import Declaration
from floorjax.ingest.imports import import_features
from floorjax.ingest.prepare import prepare
from floorjax.protocol.settings import Protocol
from floorjax.protocol.splits import read_split
from floorjax.store.prepared import PreparedDataset


def prepare_source(
    corpus: str, source: Path | None, out: Path, split: str, changes: Mapping[str, Any]
) -> PreparedDataset:
    """Reads and prepares a corpus. `changes` are to its settings and the protocol's; an empty `split` is its own."""
    recipe, (protocol, settings) = recipe_of(corpus), _settings(corpus, changes)
    given_split = read_split(split) if split else None
    if recipe.facts.simulated:
        if source:
            raise FloorjaxError("the simulator takes --world and --seed, not a --source")
    elif not (source := source or (cached_download(*recipe.download) if recipe.download else None)):
        raise FloorjaxError(f"--corpus={corpus} needs a --source")
    elif not source.exists():
        raise FloorjaxError(f"{source}: no such file or folder")
    read = _read(corpus, source, settings)
    twins = [] if recipe.facts.has_no_twins else find_twins(read.recordings)
    read = with_twins_grouped(read, twins)
    chosen_split = given_split or recipe.split(read)
    with error_context(split or source):
        check_twins(twins, chosen_split or {})
    data = prepare(read, out, chosen_split, protocol, recipe.streams(read, settings))
    for name, folder in recipe.feature_folders(source).items():
        declared = Declaration(name=name, privileged=False, context_ms=0, origin=folder.name)
        note(import_features(data, folder, declared).title)
    return data


def _read(corpus: str, source: Path | None, settings: Settings) -> Corpus:
    try:
        read = recipe_of(corpus).read(source, settings)
        if not read.recordings:
            raise FloorjaxError(f"{source}: holds no usable recording" + "".join(f"; {line}" for line in read.notes))
    except FloorjaxError:
        if source:
            refuse_another_format(source, corpus)
        raise
    return read


def _defaults(corpus: str) -> Settings:
    """The protocol's settings and the corpus's, as two groups."""
    recipe = recipe_of(corpus)
    groups = {"protocol": Protocol(), recipe.settings_name or corpus: recipe.settings}
    fields: dict[str, Any] = {name: (type(group), group) for name, group in groups.items()}
    return pydantic.create_model("PrepareSettings", __base__=Settings, **fields)()


def _settings(corpus: str, changes: Mapping[str, Any]) -> tuple[Protocol, Settings]:
    defaults = _defaults(corpus)
    for name in changes:
        if not _has(defaults, name) and (owners := [other for other in CORPORA if _has(_defaults(other), name)]):
            raise FloorjaxError(f"settings of --corpus={owners[0]} do not apply to --corpus={corpus}")
    protocol, settings = dict(defaults.changed(changes)).values()
    return protocol, settings


def _has(settings: Settings, name: str) -> bool:
    with contextlib.suppress(FloorjaxError):
        return bool(settings.path_of(name))
    return False
