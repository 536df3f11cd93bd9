"""Forecasts live, and prints one JSON line for every 200 ms of input.

    floorjax stream --media=FILE [--wearer_channel=N | --wearer_speech=FILE.rttm --wearer=NAME]
    arecord -t raw -f S16_LE -r 16000 | floorjax stream --pcm=s16le --rate=16000 --channels=1
    floorjax stream --run=RUN --features=ROWS.jsonl [--media=FILE]

With no wearer flag, the microphone is taken to be worn.
If a backbone's folder has moved since the extraction, say where it is now: --omni.model=FOLDER.
"""

import contextlib
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from floorjax.base.errors import FloorjaxError
from floorjax.base.progress import note
from floorjax.launch.command import Command
from floorjax.launch.live_flags import LiveFlags

if TYPE_CHECKING:
    from floorjax.streaming.decision import Decision

command = Command(__doc__, takes_overrides=True)
LIVE = LiveFlags(command, media_required=False)
PCM = command.choice("pcm", None, ["s16le", "s32le", "f32le"], "Read raw audio of this format from standard input.")
RATE = command.number("rate", None, "With --pcm: samples a second.")
CHANNELS = command.number("channels", None, "With --pcm: how many are interleaved.")
FEATURES = command.path("features", "Feature rows as JSON lines; - is standard input.", required=False)
DESCRIBE = command.switch(
    "describe", "Print the header of this run's feature rows; with --media, of the imported ones."
)
REALTIME = command.switch("realtime", "Hold each line back until its time, as if the input were live.")
_STANDARD_INPUT = "standard input"


@command.launcher
def main() -> None:
    _check_flags()
    run, with_media = LIVE.open_run(), bool(LIVE.media.value or PCM.value)
    from floorjax.streaming import sources

    if DESCRIBE.value:
        return print(sources.header_of(run, with_media).model_dump_json())
    with contextlib.ExitStack() as stack:
        rows = None
        if FEATURES.value == Path("-"):
            rows = sources.read_feature_rows(run, sys.stdin.buffer, _STANDARD_INPUT, with_media)
        elif FEATURES.value:
            file = stack.enter_context(FEATURES.value.open("rb"))
            rows = sources.read_feature_rows(run, file, FEATURES.value, with_media)
        if rows and not with_media:
            forecaster = LIVE.forecaster(run)
            return _print(sources.row_decisions(forecaster, rows), forecaster.labels)
        live, media, _ = LIVE.open(run, rows.streams if rows else ())
        if media:
            bins = media.bins(live.kinds, live.channel)
        else:
            layout = PCM.value, RATE.value, CHANNELS.value, LIVE.wearer_channel.value or 0
            bins = sources.pcm_bins(live, sys.stdin.buffer, *layout)
        if rows:
            return _print(sources.joint_decisions(live, bins, rows), live.labels)
        _print(sources.media_decisions(live, bins, LIVE.media.value or _STANDARD_INPUT), live.labels)


def _check_flags() -> None:
    media = [flag for flag in (LIVE.media, PCM) if flag.value]
    if len(media) > 1 or (FEATURES.value and DESCRIBE.value) or not (media or FEATURES.value or DESCRIBE.value):
        raise FloorjaxError("give one of --media, --pcm, --features and --describe; --features may also go with media")
    if len({flag.value is None for flag in (PCM, RATE, CHANNELS)}) > 1:
        raise FloorjaxError("--pcm, --rate and --channels go together, since raw audio does not say what it is")
    if PCM.value and FEATURES.value == Path("-"):
        raise FloorjaxError("--pcm and --features=- cannot both read standard input")
    if not media and (stray := [*command.overrides, *(["wearer_channel"] if LIVE.wearer_channel.value else [])]):
        raise FloorjaxError(f"unknown flag --{stray[0]} without --media or --pcm")


def _print(decisions: Iterable["Decision"], labels: Sequence[str]) -> None:
    began, rows, masked = time.monotonic(), 0, 0
    for decision in decisions:
        if REALTIME.value:
            time.sleep(max(began + decision.time_ms / 1000 - time.monotonic(), 0))
        print(decision.line(labels), flush=True)
        rows, masked = rows + 1, masked + (not decision.valid)
    if not rows:
        raise FloorjaxError(f"{LIVE.media.value or FEATURES.value or _STANDARD_INPUT}: holds no whole row of 200 ms")
    if masked:
        note(f"{masked:,} of {rows:,} rows lacked an input, and have no forecast")


if __name__ == "__main__":
    main()
