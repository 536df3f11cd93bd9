"""Forecasts live from a frozen run, and prints one JSON line for every 200 ms of input.

    floorjax stream --run=RUN --media=FILE
    arecord -t raw -f S16_LE -r 16000 | floorjax stream --run=RUN --pcm=s16le --rate=16000 --channels=1
    floorjax stream --run=RUN --features=ROWS.jsonl

If a backbone's folder has moved since the extraction, say where it is now: --omni.model=FOLDER.
"""

import contextlib
import os
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.progress import note
from floorjax.launch.command import Command
from floorjax.launch.shared import CPU_HELP, choose_platform

if TYPE_CHECKING:
    from floorjax.streaming.decision import Decision

command = Command(__doc__, takes_overrides=True)
RUN = command.path("run", "A frozen run.")
MEDIA = command.path("media", "An audio or video file.", required=False)
AUDIO = command.path("audio", "With --media: a file to hear instead of the video's own sound.", required=False)
FACES = command.path("faces", "With --media: face boxes as JSON lines, for a model of person tracks.", required=False)
PCM = command.choice("pcm", None, ["s16le", "s32le", "f32le"], "Read raw audio of this format from standard input.")
RATE = command.number("rate", None, "With --pcm: samples a second.")
CHANNELS = command.number("channels", None, "With --pcm: how many are interleaved.")
FEATURES = command.path("features", "Feature rows as JSON lines; - is standard input.", required=False)
DESCRIBE = command.switch("describe", "Print the header that this run's feature rows start with.")
RECALL = command.choice("recall", "0.8", ["0.7", "0.8", "0.9"], "Which of the frozen thresholds fire.")
TIMING = command.choice("timing", "pre", ["pre", "post"], "The timing that those thresholds were fitted under.")
PEOPLE = command.number("people", 16, "How many people a model of person tracks remembers at a time.")
REALTIME = command.switch("realtime", "Hold each line back until its time, as if the input were live.")
CPU = command.switch("cpu", CPU_HELP)


@command.launcher
def main() -> None:
    _check_flags()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # a backbone shares the GPU
    choose_platform(CPU.value)
    from floorjax.streaming import sources
    from floorjax.streaming.forecaster import Forecaster, frozen_run
    from floorjax.streaming.live import LiveForecaster, check_deployable

    run = frozen_run(RUN.value)
    if DESCRIBE.value:
        return print(sources.header_of(run).model_dump_json())
    if not FEATURES.value:
        check_deployable(run)
    forecaster = Forecaster.of_run(run, float(RECALL.value), TIMING.value, PEOPLE.value)
    if unset := [family for family, threshold in forecaster.thresholds.items() if threshold is None]:
        note(f"{run.folder}: has no threshold for {listed(unset)}, for want of such events in a dev split")
    if FEATURES.value:
        piped = FEATURES.value == Path("-")
        with contextlib.nullcontext(sys.stdin.buffer) if piped else FEATURES.value.open("rb") as file:
            decisions = sources.row_decisions(run, forecaster, file, "standard input" if piped else FEATURES.value)
            return _print(decisions, forecaster.labels)
    models = {name.removesuffix(".model"): folder for name, folder in command.overrides.items()}
    live = LiveForecaster(run, forecaster, "cpu" if CPU.value else "", models)
    if PCM.value:
        bins = sources.pcm_bins(live, sys.stdin.buffer, PCM.value, RATE.value, CHANNELS.value)
    else:
        bins = sources.file_bins(live, MEDIA.value, AUDIO.value, FACES.value, has_strip=run.job.corpus == "easycom")
    _print(sources.media_decisions(live, bins), forecaster.labels)


def _check_flags() -> None:
    if unknown := [name for name in command.overrides if FEATURES.value or not name.endswith(".model")]:
        raise FloorjaxError(f"unknown flag --{unknown[0]}; the extractors' settings are those of the run")
    if sum(bool(flag.value) for flag in (MEDIA, PCM, FEATURES, DESCRIBE)) != 1:
        raise FloorjaxError("give one of --media, --pcm, --features and --describe")
    if len({flag.value is None for flag in (PCM, RATE, CHANNELS)}) > 1:
        raise FloorjaxError("--pcm, --rate and --channels go together, since raw audio does not say what it is")
    if (AUDIO.value or FACES.value) and not MEDIA.value:
        raise FloorjaxError("--audio and --faces go with --media")


def _print(decisions: Iterable["Decision"], labels: Sequence[str]) -> None:
    began, rows, masked = time.monotonic(), 0, 0
    for decision in decisions:
        if REALTIME.value:
            time.sleep(max(began + decision.time_ms / 1000 - time.monotonic(), 0))
        print(decision.line(labels), flush=True)
        rows, masked = rows + 1, masked + (not decision.valid)
    if not rows:
        raise FloorjaxError(f"{MEDIA.value or FEATURES.value or 'standard input'}: holds no whole row of 200 ms")
    if masked:
        note(f"{masked:,} of {rows:,} rows lacked an input, and have no forecast")


if __name__ == "__main__":
    main()
