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
    from floorjax.runs.subjects import run_subject
    from floorjax.store.prepared import Prepared
    from floorjax.studies.conduct import score_on_test
    from floorjax.studies.evaluate import evaluate
    from floorjax.studies.study import Study, is_study

    data = Prepared(DATA.value)
    if is_study(RUN.value):
        show_text(score_on_test(Study(RUN.value), data, OUT.value), OUT.value)
        return
    names = data.select(["test"])
    headline, labels = evaluate(run_subject(Run(RUN.value), data, names, "pre"), data, names, "pre", OUT.value)
    show([headline], labels, OUT.value)


if __name__ == "__main__":
    main()
