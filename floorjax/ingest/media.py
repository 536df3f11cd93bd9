"""Finds a prepared dataset's audio and video."""

from pathlib import Path

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.progress import progress
from floorjax.base.reading import is_present
from floorjax.corpora.registry import facts_of
from floorjax.extraction.decoding import AUDIO, VIDEO, whole_file
from floorjax.ingest.media_index import MediaIndex, best_named
from floorjax.store.prepared import PreparedDataset
from floorjax.timeline.recording import MediaFile


def find_media(data: PreparedDataset, folder: Path | None) -> dict[str, list[MediaFile]]:
    """By recording, the files that are there and hold their kind. Each is opened, so a bad one stops the job early."""
    advice = "" if folder else "; if the media has moved, say where it is with --media"
    if not (folder := folder or (Path(data.manifest.media_folder) if data.manifest.media_folder else None)):
        raise FloorjaxError(f"{data.folder}: knows of no media folder; pass --media")
    if not folder.is_dir():
        raise FloorjaxError(f"{folder}: no such folder{advice}")
    facts = facts_of(data.manifest.corpus)
    if below := facts.media_subfolder:
        root = folder / below if (folder / below).is_dir() else folder
        found = {name: _listed(root, data.recording(name).media) for name in progress(data.entries, "finding media")}
    else:
        index, found = MediaIndex(folder.rglob("*")), {}
        for name in progress(data.entries, "finding media"):
            links = data.recording(name).media if facts.links_media else ()
            found[name] = _linked(folder, links, index) or _unlinked(name, links, index)
    if not any(found.values()):
        first = data.recording(next(iter(data.entries)))
        example = first.media[0].path if first.media else f"{first.name}.wav or {first.name}.mp4"
        raise FloorjaxError(f"{folder}: holds none of the media of {data.folder}, such as {example}{advice}")
    return found


def _listed(root: Path, files: tuple[MediaFile, ...]) -> list[MediaFile]:
    present = (file._replace(path=str(root / file.path)) for file in files if is_present(root / file.path))
    return [file for file in present if any(held.kind == file.kind for held in whole_file(Path(file.path)))]


def _linked(folder: Path, links: tuple[MediaFile, ...], index: MediaIndex) -> list[MediaFile]:
    """Each is where its link says, or else the one file of its name under the folder."""
    moved = []
    for link in links:
        path = Path(link.path)
        alike = index.named_like(path)
        if len(alike) > 1 and not is_present(folder / path):
            raise FloorjaxError(f"{listed(alike)}: each could be {path.name}; keep one under --media")
        moved.append(link._replace(path=str(alike[0].absolute())) if alike and not is_present(folder / path) else link)
    files = _listed(folder, tuple(moved))
    if all(file.kind == VIDEO for file in files):  # the video's own sound stands in for a sound file that is absent
        files += _listed(folder, tuple(link._replace(kind=AUDIO) for link in moved if link.kind == VIDEO))
    return files


def _unlinked(name: str, links: tuple[MediaFile, ...], index: MediaIndex) -> list[MediaFile]:
    """Where linked files start at different times, it is not known when another one does."""
    return [] if any(link.start for link in links) else _named(name, best_named(name, index.named_after(name)))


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
