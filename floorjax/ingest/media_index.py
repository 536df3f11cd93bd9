"""Looks up audio and video files by name, for extraction and for the review page. Nothing is decoded."""

import collections
from collections.abc import Iterable, Iterator
from pathlib import Path

from floorjax.base.names import clean_name
from floorjax.base.reading import is_present
from floorjax.timeline.recording import AUDIO_SUFFIXES, VIDEO_SUFFIXES

KIND_OF_SUFFIX = dict.fromkeys(AUDIO_SUFFIXES, "audio") | dict.fromkeys(VIDEO_SUFFIXES, "video")
_MIXES = (".mix-headset", ".mix-lapel")  # AMI's names for all microphones together, the better first


class MediaIndex:
    """The media files among `paths`."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_name: dict[str, list[Path]] = collections.defaultdict(list)
        for path in sorted(paths):
            if path.suffix.lower() in KIND_OF_SUFFIX and is_present(path):
                for name in recording_names(path):
                    self._by_name[name].append(path)

    def named_after(self, recording: str) -> list[Path]:
        """The files with the recording's name, with or without inner suffixes."""
        return self._by_name.get(clean_name(recording), [])

    def named_like(self, link: Path) -> list[Path]:
        """The files that have the link's file name, in any folder."""
        return [path for path in self.named_after(link.stem) if _file_name(path) == _file_name(link)]


def recording_names(path: Path) -> Iterator[str]:
    """What a file may be named after, longest first: IS1008a.Mix-Headset and IS1008a for IS1008a.Mix-Headset.wav."""
    name = clean_name(path.stem)
    while name:
        yield name
        name = name.rpartition(".")[0]


def best_named(recording: str, paths: list[Path]) -> list[Path]:
    """Of files named after a recording, those with its plain name, or else those of a mix of all its microphones."""
    inner = {path: clean_name(path.stem).removeprefix(clean_name(recording)).lower() for path in paths}
    return next(filter(None, ([path for path in paths if inner[path] == wanted] for wanted in ("", *_MIXES))), [])


def _file_name(path: Path) -> str:
    return clean_name(path.stem) + path.suffix
