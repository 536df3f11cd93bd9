"""The annotations as cue streams, exact or through simulated sensors. They are made on demand, in the cache."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from floorjax.base.hashing import hash_value
from floorjax.base.progress import progress
from floorjax.features import oracle
from floorjax.features.cues import ANNOTATED, FACES, ORACLE_STREAMS, SPEECH
from floorjax.features.face_sensor import sensed_faces
from floorjax.features.sensor_noise import SensorNoise
from floorjax.features.speech_sensor import sensed_speech
from floorjax.input_pipeline.columns import CACHE, Column, filled_columns, view_names
from floorjax.store.prepared import PreparedDataset
from floorjax.store.streams import Stream, open_stream, stream_moments
from floorjax.timeline.recording import View

VERSION = 1  # raise it when the same settings come to give other values
_FIELDS = {SPEECH: {"speech"}, FACES: {"speaking", "facing", "field_of_view"}}
_WIDTH = 2  # wearer and others, or speaking and facing


class AnnotatedCues:
    """One of the streams in `cues.ANNOTATED`. Faces are in view only in recordings that have gaze annotations."""

    def __init__(self, data: PreparedDataset, name: str, noise: SensorNoise, seed: int) -> None:
        self._data, self._content, self._noise, self._seed = data, ANNOTATED[name], noise, seed
        self._source = source = open_stream(data, ORACLE_STREAMS[self._content])
        is_speech, fields = self._content == SPEECH, _FIELDS[self._content]
        self._names = [x.name for x in data.entries.values() if is_speech or (x.has_gaze and noise.field_of_view)]
        origin: dict = {"annotated": self._content, "version": VERSION}
        if self._names and noise.model_dump(include=fields) != SensorNoise().model_dump(include=fields):
            origin |= {"sensors": noise.model_dump(include={*fields, "mixed"}), "seed": seed}
        shape = (source.spec.shape[0] if self._names else 1, _WIDTH)
        changes = {"name": name, "shape": shape, "dtype": "float32", "privileged": bool(self._names), "origin": origin}
        spec = source.spec.model_copy(update=changes)
        digest, people = hash_value([spec.plain(), data.fingerprint]), source.people if self._names else {}
        self.stream = Stream(spec=spec, digest=digest, rows=source.rows, people=people, masked_rows=0)

    def moments(self, names: Sequence[str]) -> np.ndarray:
        """The exact annotations' count, sum and sum of squares in these recordings."""
        chosen = set(names) & set(self._names)
        return stream_moments(self._data, self._source, list(chosen))[..., :_WIDTH]

    def columns(self) -> tuple[Column, Column]:
        """The columns of the values and the mask. Views in which nobody is ever seen share one blank stretch."""
        data, spec = self._data, self.stream.spec
        views = [view for name in self._names for view in data.entries[name].views]
        blank = max((self.stream.rows[view] for view in self.stream.rows.keys() - views), default=0)
        starts = np.cumsum([blank, *(self.stream.rows[view] for view in views)])
        start_of = dict(zip(views, starts, strict=False))
        first_rows = np.array([start_of.get(view, 0) for view in view_names(data)])
        stem = data.folder / CACHE / f"{spec.name}-{self.stream.digest[:16]}"
        values = Column(stem.with_suffix(".values"), np.dtype(np.float32), spec.shape, first_rows)
        mask = Column(stem.with_suffix(".mask"), np.dtype(bool), spec.mask_shape, first_rows)

        def pieces() -> Iterator[tuple[bytes, ...]]:
            yield bytes(blank * values.row_bytes), bytes(blank * mask.row_bytes)
            for view in progress(data.views(self._names), spec.name, len(views)):
                yield tuple(array.tobytes() for array in self.arrays(view))

        values, mask = filled_columns([values, mask], int(starts[-1]), pieces())
        return values, mask

    def arrays(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """One view's values and mask."""
        spec, rows = self.stream.spec, view.recording.rows
        values, mask = np.zeros((rows, *spec.shape), np.float32), np.zeros((rows, *spec.mask_shape), bool)
        rng = np.random.default_rng([self._seed, zlib.crc32(f"{view.name}/{self._content}".encode())])
        speech, others = oracle.activity_tokens(view).values, slice(len(view.others))
        for span in view.recording.row_spans:
            if self._content == SPEECH:
                values[span], mask[span] = sensed_speech(speech[span], self._noise, rng), True
            elif view.others:
                values[span, others], mask[span, others] = sensed_faces(view, span, self._noise, rng)
        return values, mask
