"""Finds the files from which the page plays a recording. The browser seeks in them, so nothing is decoded here."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from floorjax.annotation.store import Store
from floorjax.annotation.transcript import Span
from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.names import clean_name
from floorjax.base.reading import is_present
from floorjax.ingest.media_index import KIND_OF_SUFFIX, MediaIndex, best_named, recording_names
from floorjax.timeline.clock import MAX_DURATION_MS
from floorjax.timeline.recording import MediaFile


class Media:
    """The media of a store's recordings, in `folder` or else where it was when the dataset was prepared."""

    def __init__(self, store: Store, folder: Path | None) -> None:
        if folder and not folder.is_dir():
            raise FloorjaxError(f"{folder}: no such folder")
        remembered = store.get("media_folder")
        self.folder = folder.resolve() if folder else Path(remembered) if remembered else None
        self._listed = dict(store.query("SELECT name, media FROM recordings"))
        self._clean_names = set(map(clean_name, self._listed))
        self._found: dict[str, list[MediaFile]] = {}
        # A remembered folder may be all of someone's home, so only a folder that was asked for is searched in depth.
        self._index = MediaIndex(self.folder.glob("**/*" if folder else "*") if self.folder else ())

    def _named(self, recording: str) -> list[Path]:
        """The files named after this recording, less those of another whose name is longer."""
        return [
            path
            for path in self._index.named_after(recording)
            if next(filter(self._clean_names.__contains__, recording_names(path))) == clean_name(recording)
        ]

    def files(self, recording: str) -> list[MediaFile]:
        """The files that the corpus lists for a recording and that are there or, with none, those named after it."""
        if not self.folder or recording not in self._listed:
            return []
        if recording not in self._found:
            found = self._present(self.folder, recording) or self._named_after(self.folder, recording)
            self._found[recording] = found
        return self._found[recording]

    def _in_corpus(self, recording: str) -> list[MediaFile]:
        return [MediaFile(*entry) for entry in json.loads(self._listed[recording])]

    def _present(self, folder: Path, recording: str) -> list[MediaFile]:
        """Nothing outside the folder is served, so a link that leaves it means the one file of its name inside."""
        files = []
        for file in self._in_corpus(recording):
            link = Path(file.path)
            paths = self._index.named_like(link) if link.is_absolute() or ".." in link.parts else [folder / link]
            if len(paths) == 1 and is_present(paths[0]):
                files.append(file._replace(path=paths[0].relative_to(folder).as_posix()))
        return files

    def _named_after(self, folder: Path, recording: str) -> list[MediaFile]:
        """Of each kind, the best named file, or else the only one."""
        files, named = [], self._named(recording)
        for kind in ("audio", "video"):
            paths = [path for path in named if KIND_OF_SUFFIX[path.suffix.lower()] == kind]
            if best := paths if len(paths) == 1 else best_named(recording, paths):
                files.append(MediaFile(kind, best[0].relative_to(folder).as_posix(), 0, MAX_DURATION_MS))
        return files

    def clip(self, recording: str, window: Span) -> dict[str, Any]:
        """The page's data on a window's media: by kind, the files that cover it, and why there are none, if so."""
        (start, end), files = window, self.files(recording)
        videos = {file.path for file in files if file.kind == "video"}  # whose own sound is not listed again
        playlists: dict[str, list[dict[str, Any]]] = {}
        for index, file in enumerate(files):
            if file.start < end and start < file.end and (file.kind == "video" or file.path not in videos):
                playlists.setdefault(file.kind, []).append({"index": index, "start": file.start, "end": file.end})
        return {"media": playlists, "no_media": None if playlists else f"No media. {self._why_none(recording)}"}

    def missing(self, recordings: Iterable[str]) -> str | None:
        """A note on the recordings that have no media, or None if all have some."""
        names = [name for name in recordings if not self.files(name)]
        return f"No media for {listed(names, 3)}. {self._why_none(names[0])}" if names else None

    def _why_none(self, recording: str) -> str:
        if not self.folder:
            return f"To play clips, start with --media=FOLDER, in which a file is named like {recording}.wav or .mp4."
        if self.files(recording):
            return f"The file for this part of {recording} is not in {self.folder}."
        if rivals := [path.name for path in self._named(recording)]:
            return f"Any of {listed(rivals, 3)} could be {recording}. Name the one to play {recording}.wav or .mp4."
        example = next((file.path for file in self._in_corpus(recording)), f"{recording}.wav")
        return f"{self.folder} has no file like {example}. Give the right folder with --media."
