"""Forecasts from an audio or video file, and writes a CSV, a page with a player and, for video, an MP4.

    floorjax forecast --media=glasses.mp4 --out=DIR
    floorjax forecast --media=call.wav --wearer_channel=1 --out=DIR
    floorjax forecast --media=meeting.wav --wearer_speech=meeting.rttm --wearer=NAME --out=DIR

With no wearer flag, the microphone is taken to be worn, so the near voice is the wearer's.
"""

from floorjax.launch.command import Command
from floorjax.launch.live_flags import LiveFlags

command = Command(__doc__, takes_overrides=True)
LIVE = LiveFlags(command, media_required=True)
OUT = command.path("out", "The folder for the results.")


@command.launcher
def main() -> None:
    run = LIVE.open_run()
    from floorjax.playback.forecast import forecast_file

    live, media, assumption = LIVE.open(run)
    assert media is not None
    print(forecast_file(run, live, LIVE.media.value, media, assumption, OUT.value, LIVE.faces.value).resolve())


if __name__ == "__main__":
    main()
