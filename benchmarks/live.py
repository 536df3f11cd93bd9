"""Streams a media file over and over, and prints the time a decision takes and the memory in use.

    python benchmarks/live.py --media=FILE --minutes=60 [--run=RUN] [--wearer_channel=N]

A decision's time covers decoding, resampling, features, the model and its JSON line.
"""

import itertools
import json
import time

import numpy as np
import psutil

from floorjax.base.progress import progress
from floorjax.launch.command import Command
from floorjax.launch.live_flags import LiveFlags
from floorjax.streaming.sources import media_decisions
from floorjax.timeline.clock import ROW_MS

MINUTE_ROWS = 60_000 // ROW_MS

command = Command(__doc__)
LIVE = LiveFlags(command, media_required=True)
MINUTES = command.number("minutes", 5, "How much media to stream.", lowest=1)


@command.launcher
def main() -> None:
    (live, media, _), process = LIVE.open(LIVE.open_run()), psutil.Process()
    bins = (each for _ in itertools.count() for each in media.bins(live.kinds, live.channel))
    decisions = media_decisions(live, bins, LIVE.media.value)
    took_ms, resident_mib = np.full((MINUTES.value, MINUTE_ROWS), np.nan), []
    cpu_before = time.process_time()
    for minute in progress(took_ms, "minutes"):
        for row in range(MINUTE_ROWS):
            began = time.perf_counter()
            next(decisions).line()
            minute[row] = 1000 * (time.perf_counter() - began)
        resident_mib.append(round(process.memory_info().rss / 2**20, 1))
    p50, p95 = np.percentile(took_ms, [50, 95])
    times = {"real_time_factor": took_ms.mean() / ROW_MS, "p50_ms": p50, "p95_ms": p95, "first_ms": took_ms[0, 0]}
    times["cpu_seconds_a_second"] = (time.process_time() - cpu_before) / (60 * MINUTES.value)
    print(json.dumps({name: round(value, 4) for name, value in times.items()} | {"mib_by_minute": resident_mib}))


if __name__ == "__main__":
    main()
