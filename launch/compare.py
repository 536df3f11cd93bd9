"""Puts runs and folders of saved predictions side by side, with paired intervals against the first.

floorjax compare --data=DATA --split=dev --runs=RUN1,RUN2 --out=DIR
floorjax compare --data=DATA --split=test --predictions=DIR1,DIR2 --exploratory --out=DIR
"""

from pathlib import Path

from absl import flags

from floorjax.launch.command import Command
from floorjax.launch.shared import ScoringFlags, show

command = Command(__doc__)
SCORING = ScoringFlags(command)
RUNS = command.define(flags.DEFINE_multi_string, "runs", [], "Finished runs, with commas between them.")
PREDICTIONS = command.define(flags.DEFINE_multi_string, "predictions", [], "Folders of saved predictions, likewise.")
COMMON_ROWS = command.switch("common_rows", "Score only the rows that are valid in all of them.")
DENSE_INTERVALS = command.define(
    flags.DEFINE_bool, "dense_intervals", None, "Also resample mean mAP. By default, up to 100,000 rows."
)
DRAWS = command.number("draws", 2000, "Bootstrap draws.")
SEED = command.number("seed", 0, "The bootstrap's seed.")


@command.launcher
def main() -> None:
    from floorjax.scoring.compare import compare
    from floorjax.stats.bootstrap import Bootstrap

    data, names = SCORING.recordings()
    prediction_sets = [
        SCORING.predictions(Path(folder).expanduser(), data, names, is_run=flag is RUNS)
        for flag in (RUNS, PREDICTIONS)
        for given in flag.value
        for folder in filter(None, given.split(","))
    ]
    bootstrap = Bootstrap().changed({"draws": DRAWS.value, "seed": SEED.value})
    options = SCORING.exploratory.value, COMMON_ROWS.value, DENSE_INTERVALS.value
    show(
        *compare(prediction_sets, data, names, SCORING.timing.value, SCORING.out.value, bootstrap, *options),
        SCORING.out.value,
    )


if __name__ == "__main__":
    main()
