"""Locks a run or a study: its protocol settings, config, checkpoints and thresholds are hashed before any test.

floorjax freeze --run=RUN
"""

from floorjax.launch.command import Command

command = Command(__doc__)
RUN = command.path("run", "A finished run or study.")


@command.launcher
def main() -> None:
    from floorjax.base.locks import read_job
    from floorjax.runs.run import Run
    from floorjax.sentiment.selected import SelectedModel
    from floorjax.store.lock import write_lock
    from floorjax.studies.study import Study, is_study

    is_sentiment = str(read_job(RUN.value).get("kind")).startswith("sentiment")
    kind = SelectedModel if is_sentiment else Study if is_study(RUN.value) else Run
    print(f"{RUN.value} is frozen under lock {write_lock(RUN.value, kind(RUN.value).locked_parts)}")


if __name__ == "__main__":
    main()
