"""A frozen run behind the very extractors that made its streams: from 200 ms of media to a decision."""

import types
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.settings import validated
from floorjax.extraction.catalogue import EXTRACTORS, build
from floorjax.extraction.extractor import PEOPLE, Extractor, empty_window, kinds_needed
from floorjax.extraction.frames import Frame
from floorjax.extraction.settings import ExtractOptions, WearerMode
from floorjax.extraction.sound import RATE, row_samples
from floorjax.extraction.windows import Bin, Window
from floorjax.features import cues
from floorjax.features.stream import StreamSpec
from floorjax.runs.run import Run
from floorjax.streaming.decision import Decision
from floorjax.streaming.forecaster import ORACLE, Forecaster, State

WEARER_KNOWN = "wearer_speech_known"
_NOT_SETTINGS = ("extractor_version", "backbone", "output", "channel")
_NOTHING: Mapping[str, Any] = types.MappingProxyType({})
_WEARER_FLAGS = {"worn": "no wearer flag", "channel": "--wearer_channel", "known": "--wearer_speech"}


class LiveState(NamedTuple):
    """All that is remembered between rows."""

    window: Window
    memories: tuple[Any, ...]  # of each extractor
    forecast: State


def can_extract(spec: StreamSpec) -> bool:
    """Whether this stream, or real cues in its place, can be computed from media."""
    return "annotated" in spec.origin or ("extractor_version" in spec.origin and spec.origin["backbone"] in EXTRACTORS)


def check_deployable(run: Run, imported: Collection[str] = ()) -> None:
    """Refuses a run that reads a stream which is neither `imported` nor computable from media."""
    specs = [spec for spec in run.job.streams.values() if spec.name not in imported]
    if privileged := [spec.name for spec in specs if spec.privileged and not _is_cue(spec)]:
        raise FloorjaxError(
            f"{run.folder}: reads the privileged streams {listed(privileged)}, which are made from annotations "
            "that raw media does not have; train on streams from `floorjax extract`"
        )
    if foreign := [spec.name for spec in specs if not can_extract(spec)]:
        raise FloorjaxError(
            f"{run.folder}: stream {foreign[0]} was not made by `floorjax extract`, so it cannot be computed from "
            "media; give its rows with --features"
        )


class LiveForecaster:
    """Forecasts from media. Construction loads the backbones and runs them once."""

    def __init__(
        self,
        run: Run,
        forecaster: Forecaster | None = None,
        device: str = "",
        models: Mapping[str, str] = _NOTHING,
        wearer: WearerMode = "worn",
        video: bool = True,
        imported: Collection[str] = (),
    ) -> None:
        """
        Args:
            models: by extractor, the new place of a model's folder that has moved since the extraction.
            wearer: how speech cues find the wearer. Each Bin then has its `wearer_channel` or `wearer_speech`.
            video: false leaves the face cues out of a model that can do without them.
            imported: the streams whose rows are given to `step`.
        """
        check_deployable(run, imported)
        specs = {role: spec for role, spec in run.job.streams.items() if spec.name not in imported}
        if idle := set(models) - {spec.origin["backbone"] for spec in specs.values() if "model" in spec.origin}:
            raise FloorjaxError(f"{run.folder}: uses no pretrained model for {listed(sorted(idle))}")
        _check_wearer(run, specs.values(), wearer)
        channels = (spec.origin["channel"] for spec in specs.values() if "channel" in spec.origin)
        self.channel = validated(int, next(channels, 0), run.folder)
        self._names = {spec.name for spec in specs.values()}
        if not video and run.cue_roles.get("tracks"):
            specs.pop("tracks", None)
        built: dict[tuple[str, ExtractOptions], Extractor] = {}
        self._sources: list[tuple[StreamSpec, Extractor, str]] = []
        for role, spec in specs.items():
            name, output, options = _recipe(spec, models, wearer)
            extractor = built[name, options] = built.get((name, options)) or build(name, options, device)
            made = extractor.spec(output, spec.name, self.channel)
            if extractor.backbone in models:  # the revision, which is a digest of the files, vouches for the new place
                made = made.model_copy(update={"origin": made.origin | {"model": spec.origin["model"]}})
            run.check_stream(role, made, "this floorjax's extractor")
            self._sources.append((spec, extractor, output))
        self._extractors, backbones = list(built.values()), {name for name, _ in built}
        self.kinds, self.needs_faces = kinds_needed(self._extractors), "tracks" in backbones
        self.has_speech_cues, self.has_face_cues = cues.SPEECH_CUES in backbones, cues.FACE_CUES in backbones
        self.forecaster = forecaster or Forecaster.of_run(run)
        oracle = any(spec.privileged for spec in run.job.streams.values() if spec.name in imported)
        self.labels = [label for label in self.forecaster.labels if label != ORACLE or oracle]
        self.labels += [WEARER_KNOWN] if wearer == "known" else []
        self._warm_up(imported)

    def start(self, time_ms: int = 0) -> LiveState:
        """The state at the start of a stream, or after a break in it."""
        window = empty_window(self._extractors, self.channel)
        return LiveState(window, (None,) * len(self._extractors), self.forecaster.start(time_ms))

    def step(self, state: LiveState, media: Bin, imported: Mapping[str, Any] = _NOTHING) -> tuple[Decision, LiveState]:
        """One decision, and the next state. `imported` has this row of each imported stream, as `Forecaster` wants."""
        if twice := self._names & imported.keys():
            raise FloorjaxError(f"{listed(sorted(twice))} is computed from the media, so a row must not have it")
        window, made, memories = state.window.after(media), {}, []
        for extractor, memory in zip(self._extractors, state.memories, strict=True):
            (made[extractor],), memory = extractor.advance([window], memory)
            memories.append(memory)
        row = dict.fromkeys(self._names) | {spec.name: _fitted(spec, made[own][x]) for spec, own, x in self._sources}
        decision, forecast = self.forecaster.step(state.forecast, {**row, **imported})
        for extractor, outputs in made.items():
            if extractor.backbone == cues.FACE_CUES:
                decision = decision._replace(people=outputs.get(PEOPLE, {}))
            elif extractor.backbone == cues.SPEECH_CUES and outputs["audio"] is not None:
                decision = decision._replace(speech=outputs["audio"][:, :2].mean(axis=0))  # as it was heard
        return decision, LiveState(window, tuple(memories), forecast)

    def _warm_up(self, imported: Collection[str]) -> None:
        """The odd rate makes the resampler load now too, and the row with no boxes the face detector."""
        frame, rate = Frame.from_rgb(np.zeros((90, 160, 3), np.uint8)), 3 * RATE
        sound = np.zeros((row_samples(rate), max(self.channel, 2)), np.float32)
        blank = Bin(sound, rate, frame, frame, wearer_channel=1, wearer_speech=np.zeros(cues.STEPS))
        for faces in ({"": (0, 0, 9, 9)}, None) if self.has_face_cues else ({"": (0, 0, 9, 9)},):
            self.step(self.start(), blank._replace(faces=faces), dict.fromkeys(imported))


def _is_cue(spec: StreamSpec) -> bool:
    return "annotated" in spec.origin or spec.origin.get("backbone") == cues.SPEECH_CUES


def _check_wearer(run: Run, specs: Collection[StreamSpec], wearer: WearerMode) -> None:
    learnt = {str(spec.origin["wearer"]) for spec in specs if "wearer" in spec.origin}
    if learnt - {wearer}:
        raise FloorjaxError(f"{run.folder}: learnt from speech cues that need {_WEARER_FLAGS[min(learnt - {wearer})]}")
    if wearer != "worn" and not learnt and all(spec.origin.get("annotated") != cues.SPEECH for spec in specs):
        raise FloorjaxError(f"{run.folder}: reads no speech cues, so {_WEARER_FLAGS[wearer]} does not apply")


def _recipe(spec: StreamSpec, models: Mapping[str, str], wearer: WearerMode) -> tuple[str, str, ExtractOptions]:
    """The extractor that gives this stream, the output of it, and its settings."""
    if content := spec.origin.get("annotated"):
        name, output = cues.EXTRACTED[str(content)]
        return name, output, ExtractOptions().with_wearer(wearer if content == cues.SPEECH else "worn")
    name = str(spec.origin["backbone"])
    settings = {key: value for key, value in spec.origin.items() if key not in _NOT_SETTINGS}
    settings |= {"model": models[name]} if name in models else {}
    options = validated(ExtractOptions, {name: settings}, f"the origin of stream {spec.name}")
    return name, str(spec.origin["output"]), options


def _fitted(spec: StreamSpec, value: Any) -> Any:
    """Annotated faces have only the first of the real cues' features."""
    return {who: vector[: spec.shape[1]] for who, vector in value.items()} if isinstance(value, dict) else value
