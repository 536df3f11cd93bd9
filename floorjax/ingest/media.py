"""Finds a prepared dataset's audio and video."""

import collections
from pathlib import Path

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.progress import progress
from floorjax.base.reading import is_present
from floorjax.corpora.registry import facts_of
from floorjax.extraction.decoding import AUDIO, VIDEO, whole_file
from floorjax.store.prepared import PreparedDataset
from floorjax.timeline.recording import AUDIO_SUFFIXES, VIDEO_SUFFIXES, MediaFile


def find_media(data: PreparedDataset, folder: Path | None) -> dict[str, list[MediaFile]]:
    """By recording, the files that are there and hold their kind. Each is opened, so a bad one stops the job early."""
    if not (folder := folder or (Path(data.manifest.media_folder) if data.manifest.media_folder else None)):
        raise FloorjaxError(f"{data.folder}: knows of no media folder; pass --media")
    if not folder.is_dir():
        raise FloorjaxError(f"{folder}: no such folder")
    if below := facts_of(data.manifest.corpus).media_subfolder:
        root = folder / below if (folder / below).is_dir() else folder
        found = {name: _listed(root, data.recording(name).media) for name in progress(data.entries, "finding media")}
    else:
        by_stem = collections.defaultdict(list)
        for path in sorted(folder.rglob("*")):
            if path.suffix.lower() in AUDIO_SUFFIXES + VIDEO_SUFFIXES and is_present(path):
                by_stem[path.stem].append(path)
        found = {name: _named(name, by_stem[name]) for name in progress(data.entries, "finding media")}
    if not any(found.values()):
        first = data.recording(next(iter(data.entries)))
        example = first.media[0].path if first.media else f"{first.name}.wav or {first.name}.mp4"
        raise FloorjaxError(f"{folder}: holds none of the media of {data.folder}, such as {example}")
    return found


def _listed(root: Path, files: tuple[MediaFile, ...]) -> list[MediaFile]:
    present = (file._replace(path=str(root / file.path)) for file in files if is_present(root / file.path))
    return [file for file in present if any(held.kind == file.kind for held in whole_file(Path(file.path)))]


def _named(name: str, paths: list[Path]) -> list[MediaFile]:
    """A video's sound track serves where there is no audio file."""
    files = [file for path in paths for file in whole_file(path)]
    videos, sounds = ([file for file in files if file.kind == kind] for kind in (VIDEO, AUDIO))
    sounds = [file for file in sounds if file.path not in {video.path for video in videos}] or sounds
    for choices in (videos, sounds):
        if len(choices) > 1:
            paths_found = listed(file.path for file in choices)
            raise FloorjaxError(f"{paths_found}: each could be the {choices[0].kind} of {name}; keep one under --media")
    return [*sounds, *videos]
