"""A frozen run behind the very extractors that made its streams: from 200 ms of media to a decision."""

import types
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.settings import validated
from floorjax.extraction.catalogue import EXTRACTORS, build
from floorjax.extraction.extractor import Extractor, empty_window, kinds_needed
from floorjax.extraction.frames import Frame
from floorjax.extraction.settings import ExtractOptions
from floorjax.extraction.sound import RATE, row_samples
from floorjax.extraction.windows import Bin, Window
from floorjax.features.stream import StreamSpec
from floorjax.runs.run import Run
from floorjax.streaming.decision import Decision
from floorjax.streaming.forecaster import Forecaster, State

_NOT_SETTINGS = ("extractor_version", "backbone", "output", "channel")
_AS_RECORDED: Mapping[str, str] = types.MappingProxyType({})


class LiveState(NamedTuple):
    window: Window
    forecast: State


def check_deployable(run: Run) -> None:
    if run.privileged:
        raise FloorjaxError(
            f"{run.folder}: reads the privileged streams {listed(run.privileged)}, which are made from annotations "
            "that raw media does not have; train on streams from `floorjax extract`"
        )
    for spec in run.job.streams.values():
        if "extractor_version" not in spec.origin or spec.origin.get("backbone") not in EXTRACTORS:
            raise FloorjaxError(
                f"{run.folder}: stream {spec.name} was not made by `floorjax extract`, so it cannot be computed from "
                "media; give its rows with --features"
            )


class LiveForecaster:
    """Construction loads the backbones and runs them once."""

    def __init__(
        self, run: Run, forecaster: Forecaster | None = None, device: str = "", models: Mapping[str, str] = _AS_RECORDED
    ) -> None:
        """`models` gives, by extractor, the new place of a model's folder that has moved since the extraction."""
        check_deployable(run)
        specs = run.job.streams
        if idle := set(models) - {spec.origin["backbone"] for spec in specs.values() if "model" in spec.origin}:
            raise FloorjaxError(f"{run.folder}: uses no pretrained model for {listed(sorted(idle))}")
        channels = (spec.origin["channel"] for spec in specs.values() if "channel" in spec.origin)
        self.channel = validated(int, next(channels, 0), run.folder)
        built: dict[tuple[str, ExtractOptions], Extractor] = {}
        self._sources: dict[str, tuple[Extractor, str]] = {}
        for role, spec in specs.items():
            if (recipe := _recipe(spec, models)) not in built:
                built[recipe] = build(*recipe, device)
            extractor, output = self._sources[spec.name] = built[recipe], str(spec.origin["output"])
            made = extractor.spec(output, spec.name, self.channel)
            if extractor.backbone in models:  # the revision, which is a digest of the files, vouches for the new place
                made = made.model_copy(update={"origin": made.origin | {"model": spec.origin["model"]}})
            run.check_stream(role, made, "this floorjax's extractor")
        self._extractors = list(built.values())
        self.kinds, self.needs_faces = kinds_needed(self._extractors), "tracks" in specs
        self.forecaster = forecaster or Forecaster.of_run(run)
        # The odd rate makes the resampler load now too.
        frame, rate = Frame.from_rgb(np.zeros((90, 160, 3), np.uint8)), 3 * RATE
        self.step(self.start(), Bin(np.zeros(row_samples(rate), np.float32), rate, frame, frame, {"": (0, 0, 9, 9)}))

    def start(self, time_ms: int = 0) -> LiveState:
        """The state at the start of a stream, or after a break in it."""
        return LiveState(empty_window(self._extractors, self.channel), self.forecaster.start(time_ms))

    def step(self, state: LiveState, media: Bin) -> tuple[Decision, LiveState]:
        window = state.window.after(media)
        made = {extractor: extractor.rows([window])[0] for extractor in self._extractors}
        row = {name: made[extractor][output] for name, (extractor, output) in self._sources.items()}
        decision, forecast = self.forecaster.step(state.forecast, row)
        return decision, LiveState(window, forecast)


def _recipe(spec: StreamSpec, models: Mapping[str, str]) -> tuple[str, ExtractOptions]:
    name = str(spec.origin["backbone"])
    settings = {key: value for key, value in spec.origin.items() if key not in _NOT_SETTINGS}
    settings |= {"model": models[name]} if name in models else {}
    return name, validated(ExtractOptions, {name: settings}, f"the origin of stream {spec.name}")
