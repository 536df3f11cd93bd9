"""Scores a run or a folder of saved predictions, and writes summary.json, metrics.csv and report.html.

floorjax evaluate --data=DATA --split=dev --run=RUN --out=DIR
floorjax evaluate --data=DATA --split=test --predictions=DIR --exploratory --out=DIR
floorjax evaluate --data=DATA --split=dev --run=RUN --events=FILE.jsonl --out=DIR
"""

import floorjax
from floorjax.launch.command import Command
from floorjax.launch.shared import ScoringFlags, show_text

command = Command(__doc__)
SCORING = ScoringFlags(command)
RUN = command.path("run", "A finished run, or pretrained.", required=False)
PREDICTIONS = command.path("predictions", "A folder with pred/ and, optionally, valid/.", required=False)
EVENTS = command.path("events", "Score the human-confirmed events in this annotation export.", required=False)


@command.launcher
def main() -> None:
    scores = floorjax.evaluate(
        SCORING.data.value,
        SCORING.split.value,
        predictions=PREDICTIONS.value,
        run=RUN.value,
        out=SCORING.out.value,
        timing=SCORING.timing.value,
        exploratory=SCORING.exploratory.value,
        calibration=SCORING.calibration.value,
        layout=SCORING.layout.value,
        events=EVENTS.value,
    )
    show_text(str(scores), SCORING.out.value)


if __name__ == "__main__":
    main()
