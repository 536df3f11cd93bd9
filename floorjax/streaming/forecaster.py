"""A trained model, one row of features at a time."""

import types
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.corpora.registry import facts_of
from floorjax.evaluation.operating import RECALLS
from floorjax.features.stream import StreamSpec
from floorjax.models import floor
from floorjax.models.config import ModelConfig
from floorjax.models.objective import predict, state_for
from floorjax.models.products import transposed
from floorjax.protocol.events import FAMILIES
from floorjax.protocol.settings import PROTOCOL_IDS, Timing
from floorjax.runs.predict import TrainedModel
from floorjax.runs.run import Run
from floorjax.store.lock import verify_lock
from floorjax.store.predictions import Forecast
from floorjax.store.streams import value_dtype
from floorjax.streaming.decision import Decision
from floorjax.streaming.slots import Seating, seat
from floorjax.timeline.clock import HORIZONS, ROW_MS
from floorjax.transforms.masked import Masked

PEOPLE, MAX_PEOPLE = 16, 256
ORACLE, SIMULATED = "oracle", "simulated"
_SAME_SPAN = np.zeros(1, bool)
_NO_THRESHOLDS: Mapping[str, float | None] = types.MappingProxyType({})


class State(NamedTuple):
    """All that is remembered between rows. It never grows, and a step does not change the one that it is given."""

    time_ms: int
    memory: floor.State
    seating: Seating


def frozen_run(folder: Path | str) -> Run:
    """The run in `folder`, or `pretrained`, once its lock is verified."""
    run = Run(Path(folder))
    verify_lock(run.folder, run.locked_parts)
    return run


class Forecaster:
    """Forecasts from feature rows. Construction compiles the step, so the first row is as quick as any other."""

    def __init__(
        self,
        model: TrainedModel,
        specs: Mapping[str, StreamSpec],
        thresholds: Mapping[str, float | None] = _NO_THRESHOLDS,
        people: int = PEOPLE,
        labels: Sequence[str] = (),
    ) -> None:
        """`specs` is by role and `thresholds` by family. `people` is how many are remembered at a time."""
        if not 1 <= people <= MAX_PEOPLE:
            raise FloorjaxError(f"the number of people must be from 1 to {MAX_PEOPLE}, not {people}")
        self.specs, self.labels, self.people = specs, labels, people
        self.thresholds = {family: thresholds.get(family) for family in FAMILIES}
        self._config, self._names = model.config, {spec.name for spec in specs.values()}
        self._weights = jax.device_put((transposed(model.params), model.norm_stats))

        def advance(weights: Any, inputs: Mapping[str, Masked], memory: floor.State) -> tuple[jax.Array, floor.State]:
            params = transposed(weights[0])
            prediction, memory = predict(model.config, params, weights[1], inputs, memory, _SAME_SPAN)
            # One array comes back from the device quicker than three.
            return jnp.concatenate([part.ravel() for part in jax.tree.leaves(prediction)], dtype=jnp.float32), memory

        self._advance = jax.jit(advance)
        blank = {role: self._input(spec, None, {}) for role, spec in specs.items()}
        self._empty = state_for(model.config, blank)
        memory = self._advance(self._weights, blank, self._empty)[1]
        self._slot_axes = _slot_axes(model.config, people + 1)
        jax.block_until_ready(self._advance(self._weights, blank, _vacated(memory, self._slot_axes, [0])))

    @classmethod
    def of_run(cls, run: Run | Path | str, recall: float = 0.8, timing: Timing = "pre", people: int = PEOPLE) -> Self:
        """The forecaster of a frozen run. `recall` and `timing` choose among its saved thresholds."""
        keys = {float(value): key for key, value in RECALLS.items()}
        if recall not in keys or timing not in PROTOCOL_IDS:
            choices = f"recall {listed(map(str, keys))} and timing {listed(PROTOCOL_IDS)}"
            raise FloorjaxError(f"thresholds are saved for {choices}, not for {recall!r} and {timing!r}")
        run = run if isinstance(run, Run) else frozen_run(run)
        saved = run.result.thresholds.get(timing, {})
        thresholds = {family: by_recall[keys[recall]].value for family, by_recall in saved.items()}
        applies = {ORACLE: bool(run.privileged), SIMULATED: facts_of(run.job.corpus).simulated}
        labels = [label for label, true in applies.items() if true]
        return cls(run.model, run.job.streams, thresholds, people, labels)

    def start(self, time_ms: int = 0) -> State:
        """The state at the start of a stream, or after a break in it."""
        return State(time_ms, self._empty, {})

    def step(self, state: State, row: Mapping[str, Any]) -> tuple[Decision, State]:
        """One decision, and the next state. `row` has each stream by name: an array, or None if it is missing.

        Tracks are a mapping from each person in view to a vector; a history is a list of vectors and Nones.
        """
        if row.keys() != self._names:
            raise FloorjaxError(f"a row needs the streams {listed(sorted(self._names))}, but has {listed(row)}")
        memory, seating = state.memory, state.seating
        if tracks := self.specs.get("tracks"):
            if not isinstance(in_view := row[tracks.name], Mapping | None):
                raise FloorjaxError(f"{tracks.name} must map each person in view to {tracks.shape[1]} numbers")
            seating, reused = seat(seating, in_view or {}, self.people)
            memory = _vacated(memory, self._slot_axes, reused) if reused else memory
        inputs = {role: self._input(spec, row[spec.name], seating) for role, spec in self.specs.items()}
        packed, memory = self._advance(self._weights, inputs, memory)
        time_ms = state.time_ms + ROW_MS
        return self._decision(time_ms, np.asarray(packed)), State(time_ms, memory, seating)

    def _input(self, spec: StreamSpec, given: Any, seating: Seating) -> Masked:
        """With a batch and a time axis. Tracks get one more slot than there are people; see `_vacated`."""
        if not spec.mask_shape:
            values = np.zeros(spec.shape, np.float32) if given is None else _numbers(spec, given, spec.shape)
            return Masked(values[None, None], np.array([[given is not None]]))
        count = self.people + 1 if spec.kind == "tracks" else spec.shape[0]
        values, mask = np.zeros((1, 1, count, spec.shape[1]), np.float32), np.zeros((1, 1, count), bool)
        if spec.kind == "tracks":
            vectors = {seating[person]: vector for person, vector in (given or {}).items()}
        elif given is None or (isinstance(given, Sequence | np.ndarray) and len(given) == count):
            vectors = {} if given is None else {age: each for age, each in enumerate(given) if each is not None}
        else:
            raise FloorjaxError(f"{spec.name} must list {count} bins, oldest first")
        for place, vector in vectors.items():
            values[0, 0, place], mask[0, 0, place] = _numbers(spec, vector, spec.shape[1:]), True
        return Masked(values, mask)

    def _decision(self, time_ms: int, packed: np.ndarray) -> Decision:
        if not packed[0]:
            return Decision(time_ms, False, None, {}, dict.fromkeys(FAMILIES))
        if not np.isfinite(packed).all():
            raise FloorjaxError(f"the forecast at {time_ms} ms is not finite: its inputs overflow the model")
        readout, incidence = self._config.readout, packed[-len(FAMILIES) * HORIZONS :].reshape(-1, 1, HORIZONS)
        dense = None if readout == "event" else packed[1 : 1 + 3 * HORIZONS].reshape(1, HORIZONS, 3)
        forecast = Forecast(
            dense, packed[:1], {} if readout == "dense" else dict(zip(FAMILIES, incidence, strict=True))
        )
        scores = {family: forecast.event_scores(family, slice(1))[0] for family in FAMILIES}
        fires = {
            family: None if threshold is None else float(scores[family][-1]) >= threshold
            for family, threshold in self.thresholds.items()
        }
        return Decision(time_ms, True, None if dense is None else dense[0], scores, fires)


def _numbers(spec: StreamSpec, given: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Rounded as the stored stream is, so that the model sees what it was trained and scored on."""
    try:
        values = np.asarray(given)
    except ValueError:
        raise FloorjaxError(f"{spec.name} must be numbers of the shape {shape}, not lists of uneven length") from None
    if values.shape != shape or values.dtype.kind not in "fiuV":
        raise FloorjaxError(f"{spec.name} must be numbers of the shape {shape}, not {values.dtype} {values.shape}")
    with np.errstate(over="ignore"):
        values = values.astype(value_dtype(spec), copy=False).astype(np.float32, copy=False)
    if not np.isfinite(values).all():
        raise FloorjaxError(f"{spec.name} is not finite as {spec.dtype}")
    return values


def _slot_axes(config: ModelConfig, slots: int) -> floor.State:
    """For each array of the state, which of its axes runs over the track slots, or -1."""
    states = (jax.eval_shape(lambda count=count: floor.empty_state(config, 1, count)) for count in (slots, slots + 1))

    def axis(one: Any, other: Any) -> int:
        return next((axis for axis, size in enumerate(one.shape) if size != other.shape[axis]), -1)

    return jax.tree.map(axis, *states)


def _vacated(memory: floor.State, slot_axes: floor.State, slots: Sequence[int]) -> floor.State:
    """Gives these slots the memory of the last one, which nobody ever takes.

    A track encoder runs on empty slots too, so this, and not zero, is what training has shown it before a newcomer.
    """

    def vacate(array: jax.Array, axis: int) -> jax.Array:
        if axis < 0:
            return array
        order = np.arange(array.shape[axis])
        order[list(slots)] = order[-1]
        return jax.device_put(np.take(np.asarray(array), order, axis))

    return jax.tree.map(vacate, memory, slot_axes)
