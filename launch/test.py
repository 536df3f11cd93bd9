"""Scores a frozen run or study on the test split, at its saved thresholds. The look goes into the ledger.

floorjax test --run=RUN --data=DATA --out=DIR
"""

import floorjax
from floorjax.launch.command import Command
from floorjax.launch.shared import add_plugin_flag, show_text

command = Command(__doc__)
RUN = command.path("run", "A frozen run or study.")
DATA = command.path("data", "A prepared dataset with a test split.")
OUT = command.path("out", "The folder for the report.")
add_plugin_flag(command)


@command.launcher
def main() -> None:
    from floorjax.base.locks import JOB_FILE
    from floorjax.studies.run_study import score_on_test
    from floorjax.studies.study import Study, is_study

    data = floorjax.load_dataset(DATA.value)
    if (RUN.value / JOB_FILE).exists() and is_study(RUN.value):
        show_text(score_on_test(Study(RUN.value), data, OUT.value), OUT.value)
    else:
        show_text(str(floorjax.evaluate(data, "test", run=RUN.value, out=OUT.value)), OUT.value)


if __name__ == "__main__":
    main()
