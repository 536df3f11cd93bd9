"""What an extractor is: a function from windows to rows, so one serves both files and live media."""

import abc
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from floorjax.base.threads import read_ahead
from floorjax.extraction.decoding import AUDIO, VIDEO
from floorjax.extraction.settings import ExtractorSettings
from floorjax.extraction.windows import Window
from floorjax.features.stream import Kind, StreamSpec

VERSION = 1  # of the features: raise it when the same settings come to give other values
TOKENS_MS, TOKENS = 1000, 25  # how far back the audio tokens of a pretrained encoder reach, and how many there are

# By stream: an array, None where the input is missing or, for tracks, the vector of each person in view.
Row = dict[str, Any]
PEOPLE = "people"  # in a row of face cues, and no stream: each Person by track ID


class Person(NamedTuple):
    """A face in view, as it is shown to users."""

    box: tuple[float, ...]  # x1, y1, x2, y2 in pixels of the video file
    speaking: float  # from 0 to 1
    facing: float  # the camera, from 0 to 1
    yaw: float  # in degrees, positive towards the image's right
    pitch: float  # positive upwards


class Extractor(abc.ABC):
    """Computes one or more streams. Any memory is passed in and returned, and never changed in place."""

    backbone: ClassVar[str]
    settings: ExtractorSettings
    outputs: Mapping[str, tuple[Kind, tuple[int, ...]]]  # the shape of tracks is one person's
    audio_ms = 0  # how far back it listens; 0 if it does not
    video_ms = 0
    per_view = False  # its rows depend on who the wearer is
    privileged = False

    @abc.abstractmethod
    def advance(self, windows: Sequence[Window], memory: Any) -> tuple[list[Row], Any]:
        """A row for each of these consecutive windows, and the memory after the last. The first memory is None."""

    def prefetch(self, windows: Sequence[Window]) -> None:  # noqa: B027
        """Work on these windows that another thread may do, while the batch before them is encoded."""

    def spec(self, output: str, name: str, channel: int, slots: int = 1) -> StreamSpec:
        """The StreamSpec under which `output` is stored as `name`. Its origin records this extractor's settings."""
        kind, shape = self.outputs[output]
        origin = {
            "extractor_version": VERSION,
            "backbone": self.backbone,
            "output": output,
            **self.settings.identifying(self.backbone),
        }
        return StreamSpec(
            name=name,
            kind=kind,
            shape=(slots, *shape) if kind == "tracks" else shape,
            dtype=self.settings.dtype,
            privileged=self.privileged,
            per_view=self.per_view,
            origin=origin | ({"channel": channel} if self.audio_ms else {}),
        )

    def _can_read(self, window: Window) -> bool:
        has_audio, has_video = window.last_sound is not None, window.frames[-1] is not None
        return (has_audio or not self.audio_ms) and (has_video or not self.video_ms)


class WindowExtractor(Extractor):
    """Encodes each window alone, so windows can be batched, and finished ones skipped."""

    @abc.abstractmethod
    def encode(self, windows: Sequence[Window]) -> Mapping[str, Sequence[Any] | np.ndarray]:
        """For each output, one value a window. Each window has the media that this extractor needs."""

    def advance(self, windows: Sequence[Window], memory: None) -> tuple[list[Row], None]:
        """Encodes the windows as one batch. A window that lacks its media gets None for every output."""
        rows: list[Row] = [dict.fromkeys(self.outputs) for _ in windows]
        if ready := [index for index, window in enumerate(windows) if self._can_read(window)]:
            for output, values in self.encode([windows[index] for index in ready]).items():
                for index, value in zip(ready, values, strict=True):
                    rows[index][output] = value
        return rows, None


class RecurrentExtractor(Extractor):
    """An extractor that carries state from row to row, from the start of the valid span."""

    @abc.abstractmethod
    def initial_state(self) -> Any:
        """The memory at the start of a span."""

    @abc.abstractmethod
    def step(self, window: Window, memory: Any) -> tuple[Row, Any]:
        """One row, from a window that has the media which this extractor needs, and the next memory."""

    def advance(self, windows: Sequence[Window], memory: Any) -> tuple[list[Row], Any]:
        """Steps through the windows, resetting at each span's start. One that lacks its media gets None outputs."""
        rows = []
        for window in windows:
            if memory is None or window.rows == 1:
                memory = self.initial_state()
            row, memory = self.step(window, memory) if self._can_read(window) else (dict.fromkeys(self.outputs), memory)
            rows.append(row)
        return rows, memory


def kinds_needed(extractors: Sequence[Extractor]) -> list[str]:
    """The kinds of media, audio or video or both, that these extractors read."""
    needed = {AUDIO: any(each.audio_ms for each in extractors), VIDEO: any(each.video_ms for each in extractors)}
    return [kind for kind, is_needed in needed.items() if is_needed]


def empty_window(extractors: Sequence[Extractor], channel: int) -> Window:
    """The window at the start of a span, long enough for every one of these extractors."""
    audio_ms, video_ms = np.max([(0, 0), *((each.audio_ms, each.video_ms) for each in extractors)], axis=0).tolist()
    return Window.empty(audio_ms, video_ms, channel)


def encode_rows(
    extractors: Sequence[Extractor],
    windows: Iterable[Window],
    batch_size: int,
    memories: dict[Extractor, Any] | None = None,
) -> Iterator[Row]:
    """All extractors' outputs for each window. `memories` is kept up to date, so that a later call can go on.

    The next batch is decoded while one is encoded.
    """
    windows, memories = iter(windows), {} if memories is None else memories

    def next_batch() -> list[Window]:
        batch = list(itertools.islice(windows, batch_size))
        for extractor in extractors:
            extractor.prefetch(batch)
        return batch

    for batch in read_ahead(iter(next_batch, []), 1):
        made: list[list[Row]] = [[{}] * len(batch)]
        for extractor in extractors:
            rows, memories[extractor] = extractor.advance(batch, memories.get(extractor))
            made.append(rows)
        for parts in zip(*made, strict=True):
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
