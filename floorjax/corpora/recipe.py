"""Every fact about a corpus that the rest of floorjax needs. Each corpus's file defines one, as RECIPE."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from floorjax.base.settings import Settings
from floorjax.corpora.corpus import Corpus
from floorjax.features.stream import Block, StreamSpec
from floorjax.protocol.splits import with_dev


def own_split(corpus: Corpus) -> Mapping[str, str] | None:
    """The split that the corpus's files give, with a share of train as dev if they name none."""
    if not corpus.own_split or "dev" in corpus.own_split.values():
        return corpus.own_split or None
    return with_dev(corpus.own_split, {recording.name: recording.group for recording in corpus.recordings})


@dataclasses.dataclass(frozen=True)
class Facts:
    """What extraction and the shipped configs need to know of a prepared corpus."""

    annotations_only: bool = False  # it comes with no features, so the configs read its oracle streams
    partly_annotated: bool = False  # a few recordings have gaze and addressees, and the many others can pre-train
    simulated: bool = False
    miniroad_state: str = ""  # the stream that MiniROADA reads as RGB, if it is not the usual state
    media_subfolder: str = ""  # where its reader names every media file: the folder that those names start from
    has_no_twins: bool = False  # its layout has one recording of each conversation, whatever the microphones
    links_media: bool = False  # its files name their media, which may be called anything and start at any time
    has_photo_strip: bool = False  # its videos have something left of the 16:9 camera image


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How a corpus is read and prepared."""

    read: Callable[[Any, Any], Corpus]  # from its source's path and its settings
    facts: Facts = dataclasses.field(default_factory=Facts)
    settings: Settings = dataclasses.field(default_factory=Settings)  # the defaults; each field is a flag of `prepare`
    settings_name: str = ""  # their group in a flag's whole path; by default the corpus's name
    download: tuple[str, str] | None = None  # the address and SHA-256 of its source
    split: Callable[[Corpus], Mapping[str, str] | None] = own_split  # None gives the default: a fifth is dev
    streams: Callable[[Corpus, Any], Iterable[tuple[StreamSpec, Iterable[Block]]]] = lambda corpus, settings: ()
    feature_folders: Callable[[Any], Mapping[str, Path]] = lambda source: {}  # of .npy files to import, by stream
