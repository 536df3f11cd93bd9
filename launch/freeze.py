"""Locks a run or a study: its protocol settings, config, checkpoints and thresholds are hashed before any test.

floorjax freeze --run=RUN
"""

from floorjax.launch.command import Command

command = Command(__doc__)
RUN = command.path("run", "A finished run or study.")


@command.launcher
def main() -> None:
    from floorjax.runs.run import Run
    from floorjax.store.lock import write_lock

    print(f"{RUN.value} is frozen under lock {write_lock(RUN.value, Run(RUN.value).locked_parts)}")


if __name__ == "__main__":
    main()
