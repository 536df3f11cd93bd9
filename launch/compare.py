"""Puts runs, studies and folders of saved predictions side by side, with paired intervals against a reference.

floorjax compare --data=DATA --split=dev --runs=RUN1,RUN2 --out=DIR
floorjax compare --data=DATA --split=test --studies=STUDY --predictions="Old GRU=old/seed*" --exploratory --out=DIR

Any folder may be written NAME=FOLDER. Folders of one name are the seeds of one model.
"""

from absl import flags

import floorjax
from floorjax.launch.command import Command
from floorjax.launch.process import keep_freed_memory
from floorjax.launch.shared import ScoringFlags, show_text

command = Command(__doc__)
SCORING = ScoringFlags(command)
STUDIES = command.define(flags.DEFINE_multi_string, "studies", [], "Studies, or STUDY/runs/VARIANT for one variant.")
RUNS = command.define(flags.DEFINE_multi_string, "runs", [], "Finished runs, with commas between them.")
PREDICTIONS = command.define(flags.DEFINE_multi_string, "predictions", [], "Folders of saved predictions, likewise.")
REFERENCE = command.text("reference", "", "The model that the others are compared with; by default the first.")
ORACLES = command.names("oracles", "", "Models that read annotations, to be labelled so.")
COMMON_ROWS = command.switch("common_rows", "Score only the rows that are valid in all of them.")
DENSE_INTERVALS = command.define(
    flags.DEFINE_bool, "dense_intervals", None, "Also resample mean mAP. By default, up to 100,000 rows."
)
DRAWS = command.number("draws", 2000, "Bootstrap draws.")
SEED = command.number("seed", 0, "The bootstrap's seed.")


@command.launcher
def main() -> None:
    from floorjax.studies.entries import parse_entries

    keep_freed_memory()  # for the bootstrap's temporaries
    entries = parse_entries(",".join([*STUDIES.value, *RUNS.value, *PREDICTIONS.value]))
    report = floorjax.compare(
        SCORING.data.value,
        entries,
        SCORING.out.value,
        SCORING.split.value,
        oracles=ORACLES.value,
        calibration=SCORING.calibration.value,
        layout=SCORING.layout.value,
        reference=REFERENCE.value,
        timing=SCORING.timing.value,
        exploratory=SCORING.exploratory.value,
        common_rows=COMMON_ROWS.value,
        dense_intervals=DENSE_INTERVALS.value,
        draws=DRAWS.value,
        seed=SEED.value,
    )
    show_text(report.headlines, report.folder)


if __name__ == "__main__":
    main()
