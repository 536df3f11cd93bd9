"""Scores a run or a folder of saved predictions, and writes summary.json, metrics.csv and report.html.

floorjax evaluate --data=DATA --split=dev --run=RUN --out=DIR
floorjax evaluate --data=DATA --split=test --predictions=DIR --exploratory --out=DIR
floorjax evaluate --data=DATA --split=dev --run=RUN --events=FILE.jsonl --out=DIR
"""

import functools

from floorjax.base.errors import FloorjaxError
from floorjax.launch.command import Command
from floorjax.launch.shared import ScoringFlags, show

command = Command(__doc__)
SCORING = ScoringFlags(command)
RUN = command.path("run", "A finished run.", required=False)
PREDICTIONS = command.path("predictions", "A folder with pred/ and, optionally, valid/.", required=False)
EVENTS = command.path("events", "Score the human-confirmed events in this annotation export.", required=False)


@command.launcher
def main() -> None:
    from floorjax.annotation.scoring.confirmed import Confirmed
    from floorjax.annotation.scoring.evaluate import evaluate_confirmed
    from floorjax.scoring.evaluate import evaluate

    if bool(RUN.value) == bool(PREDICTIONS.value):
        raise FloorjaxError("give either --run or --predictions")
    data, names = SCORING.recordings()
    score = functools.partial(evaluate_confirmed, Confirmed(EVENTS.value, data, names)) if EVENTS.value else evaluate
    predictions = SCORING.predictions(RUN.value or PREDICTIONS.value, data, names, is_run=bool(RUN.value))
    headline, caveats = score(
        predictions, data, names, SCORING.timing.value, SCORING.out.value, SCORING.exploratory.value
    )
    show([headline], caveats, SCORING.out.value)


if __name__ == "__main__":
    main()
