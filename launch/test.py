"""Scores a frozen run or study on the test split, at its saved thresholds. The look goes into the data's ledger.

floorjax test --run=RUN --data=DATA --out=DIR
"""

from floorjax.launch.command import Command
from floorjax.launch.shared import show, show_text

command = Command(__doc__)
RUN = command.path("run", "A frozen run or study.")
DATA = command.path("data", "A prepared dataset with a test split.")
OUT = command.path("out", "The folder for the report.")


@command.launcher
def main() -> None:
    from floorjax.runs.run import Run
    from floorjax.scoring.evaluate import evaluate
    from floorjax.scoring.prediction_sets import run_predictions
    from floorjax.store.prepared import PreparedDataset
    from floorjax.studies.run_study import score_on_test
    from floorjax.studies.study import Study, is_study

    data = PreparedDataset(DATA.value)
    if is_study(RUN.value):
        show_text(score_on_test(Study(RUN.value), data, OUT.value), OUT.value)
        return
    names = data.select(["test"])
    headline, caveats = evaluate(run_predictions(Run(RUN.value), data, names, "pre"), data, names, "pre", OUT.value)
    show([headline], caveats, OUT.value)


if __name__ == "__main__":
    main()
