"""The flags that `forecast` and `stream` share: the model, the media and the wearer."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.progress import note
from floorjax.launch.command import Command
from floorjax.launch.process import CPU_HELP, choose_platform
from floorjax.launch.shared import add_plugin_flag

if TYPE_CHECKING:
    from floorjax.extraction.decoding import Media, Wearer
    from floorjax.runs.run import Run
    from floorjax.streaming.forecaster import Forecaster
    from floorjax.streaming.live import LiveForecaster


class Opened(NamedTuple):
    """A model that is ready for its input."""

    live: "LiveForecaster"
    media: "Media | None"  # None for raw audio
    assumption: str  # who the wearer is taken to be; empty for a model with no speech cues


class LiveFlags:
    """Defines the flags on a command, and opens what they name."""

    def __init__(self, command: Command, media_required: bool) -> None:
        self._command = command
        add_plugin_flag(command)
        self.run = command.path("run", "A frozen run; by default pretrained, the bundled model.", required=False)
        self.media = command.path("media", "An audio or video file.", required=media_required)
        self.audio = command.path("audio", "A file to hear instead of the video's own sound.", required=False)
        self.faces = command.path("faces", "Face boxes as JSON lines, in place of the detector's.", required=False)
        self.wearer_channel = command.number(
            "wearer_channel", None, "This channel, counted from 1, is the wearer's, and the rest the others'.", lowest=1
        )
        self.wearer_speech = command.path("wearer_speech", "An RTTM file with the wearer's own turns.", required=False)
        self.wearer = command.text("wearer", None, "With --wearer_speech: the wearer's name in it.")
        self.recall = command.choice("recall", "0.8", ["0.7", "0.8", "0.9"], "Which of the frozen thresholds fire.")
        self.timing = command.choice("timing", "pre", ["pre", "post"], "The timing of those thresholds.")
        self.people = command.number("people", 16, "How many people a model of person tracks remembers at a time.")
        self.cpu = command.switch("cpu", CPU_HELP)

    def open_run(self) -> "Run":
        """Checks the flags first."""
        if unknown := [name for name in self._command.overrides if not name.endswith(".model")]:
            raise FloorjaxError(f"unknown flag --{unknown[0]}; the extractors' settings are those of the run")
        if (self.audio.value or self.faces.value or self.wearer_speech.value) and not self.media.value:
            raise FloorjaxError("--audio, --faces and --wearer_speech go with --media")
        if bool(self.wearer_speech.value) != bool(self.wearer.value):
            raise FloorjaxError("--wearer_speech=FILE.rttm and --wearer=NAME go together")
        if self.wearer_speech.value and self.wearer_channel.value:
            raise FloorjaxError("give either --wearer_channel or --wearer_speech")
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # a backbone shares the GPU
        choose_platform(self.cpu.value)
        from floorjax.runs.run import BUNDLED
        from floorjax.streaming.forecaster import frozen_run

        return frozen_run(self.run.value or BUNDLED)

    def forecaster(self, run: "Run") -> "Forecaster":
        """The run's model, with the chosen thresholds."""
        from floorjax.streaming.forecaster import Forecaster

        forecaster = Forecaster.of_run(run, float(self.recall.value), self.timing.value, self.people.value)
        if unset := [family for family, threshold in forecaster.thresholds.items() if threshold is None]:
            note(f"{run.folder}: has no threshold for {listed(unset)}, for want of such events in a dev split")
        return forecaster

    def open(self, run: "Run", imported: Collection[str] = ()) -> Opened:
        """Loads the extractors, and says which wearer is assumed."""
        from floorjax.corpora.registry import facts_of
        from floorjax.streaming.live import LiveForecaster, check_deployable
        from floorjax.streaming.sources import file_media, has_video

        check_deployable(run, imported)
        path, (wearer, assumption) = self.media.value, self._wearer()
        video = bool(path) and has_video(path)
        live = LiveForecaster(
            run,
            self.forecaster(run),
            device="cpu" if self.cpu.value else "",
            models={name.removesuffix(".model"): folder for name, folder in self._command.overrides.items()},
            wearer=wearer.mode,
            video=video,
            imported=imported,
        )
        has_strip = facts_of(run.job.corpus).has_photo_strip
        media = file_media(live, path, self.audio.value, self.faces.value, has_strip, wearer) if path else None
        if live.has_speech_cues:
            note(assumption)
        return Opened(live, media, assumption if live.has_speech_cues else "")

    def _wearer(self) -> tuple["Wearer", str]:
        from floorjax.corpora.rttm import read_speaker
        from floorjax.extraction.decoding import Wearer

        if channel := self.wearer_channel.value:
            return Wearer(channel), f"The wearer is on channel {channel}, and the others are on the rest."
        if not (rttm := self.wearer_speech.value):
            return Wearer(), "The microphone is taken to be worn: the near, loud voice is the wearer's."
        speech = read_speaker(rttm, self.media.value, self.wearer.value)
        known = f"The wearer is {self.wearer.value}, whose own past speech is known from {Path(rttm).name}."
        return Wearer(speech=speech), known
