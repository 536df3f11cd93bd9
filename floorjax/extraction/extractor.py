"""What an extractor is: a function from windows to rows, with no memory, so one serves both files and live media."""

import abc
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from floorjax.extraction.decoding import AUDIO, VIDEO
from floorjax.extraction.settings import ExtractorSettings
from floorjax.extraction.windows import Window
from floorjax.features.stream import Kind, StreamSpec

VERSION = 1  # of the features: raise it when the same settings come to give other values
TOKENS_MS, TOKENS = 1000, 25  # how far back the audio tokens of a pretrained encoder reach, and how many there are

# By stream: an array, None where the input is missing or, for tracks, the vector of each person in view.
Row = dict[str, Any]


class Extractor(abc.ABC):
    backbone: ClassVar[str]
    settings: ExtractorSettings
    outputs: Mapping[str, tuple[Kind, tuple[int, ...]]]  # the shape of tracks is one person's
    audio_ms = 0  # how far back it listens; 0 if it does not
    video_ms = 0

    @abc.abstractmethod
    def encode(self, windows: Sequence[Window]) -> Mapping[str, Sequence[Any] | np.ndarray]:
        """For each output, one value a window. Each window has the media that this extractor needs."""

    def rows(self, windows: Sequence[Window]) -> list[Row]:
        rows: list[Row] = [dict.fromkeys(self.outputs) for _ in windows]
        if ready := [index for index, window in enumerate(windows) if self._can_read(window)]:
            for output, values in self.encode([windows[index] for index in ready]).items():
                for index, value in zip(ready, values, strict=True):
                    rows[index][output] = value
        return rows

    def spec(self, output: str, name: str, channel: int, slots: int = 1) -> StreamSpec:
        kind, shape = self.outputs[output]
        origin = {"extractor_version": VERSION, "backbone": self.backbone, "output": output, **self.settings.plain()}
        return StreamSpec(
            name=name,
            kind=kind,
            shape=(slots, *shape) if kind == "tracks" else shape,
            dtype=self.settings.dtype,
            privileged=False,
            per_view=False,
            origin=origin | ({"channel": channel} if self.audio_ms else {}),
        )

    def _can_read(self, window: Window) -> bool:
        heard, seen = window.last_sound is not None, window.frames[-1] is not None
        return (heard or not self.audio_ms) and (seen or not self.video_ms)


def kinds_needed(extractors: Sequence[Extractor]) -> list[str]:
    hears, sees = any(each.audio_ms for each in extractors), any(each.video_ms for each in extractors)
    return [AUDIO] * hears + [VIDEO] * sees


def empty_window(extractors: Sequence[Extractor], channel: int) -> Window:
    return Window.empty(max(each.audio_ms for each in extractors), max(each.video_ms for each in extractors), channel)


def encode_rows(extractors: Sequence[Extractor], windows: Iterable[Window], batch_size: int) -> Iterator[Row]:
    windows = iter(windows)
    while batch := list(itertools.islice(windows, batch_size)):
        for parts in zip(*(extractor.rows(batch) for extractor in extractors), strict=True):
            yield {output: value for part in parts for output, value in part.items()}


def stacked(spec: StreamSpec, column: Sequence[Any], people: Sequence[str] = ()) -> tuple[np.ndarray, np.ndarray]:
    """One stream's rows as float32 values and their mask. `people` says whose each slot is."""
    values, mask = np.zeros((len(column), *spec.shape), np.float32), np.zeros((len(column), *spec.mask_shape), bool)
    for row, value in enumerate(column):
        if spec.kind == "tracks":
            for person, vector in (value or {}).items():
                slot = people.index(person)
                values[row, slot], mask[row, slot] = vector, True
        elif value is not None:
            values[row], mask[row] = value, True
    return values, mask
