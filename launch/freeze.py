"""Locks a run or a study: its protocol settings, config, checkpoints and thresholds are hashed before any test.

floorjax freeze --run=RUN
"""

import floorjax
from floorjax.launch.command import Command

command = Command(__doc__)
RUN = command.path("run", "A finished run or study.")


@command.launcher
def main() -> None:
    print(f"{RUN.value} is frozen under lock {floorjax.freeze(RUN.value)}")


if __name__ == "__main__":
    main()
