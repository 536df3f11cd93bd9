"""Trains one model. Run again, it resumes.

    floorjax train --config=ami --data=DATA --seed=0 --out=RUN

Any config field is a flag too, by its dotted path or a unique end of it: --model.width=128, --epochs=2.
"""

from floorjax.launch.command import Command
from floorjax.launch.shared import CPU_HELP, choose_platform, load_config

command = Command(__doc__, takes_overrides=True)
CONFIG = command.text("config", None, "A training config, such as simulated, ami or easycom.", required=True)
DATA = command.path("data", "A prepared dataset.")
OUT = command.path("out", "The run's folder.")
CPU = command.switch("cpu", CPU_HELP)
COORDINATOR = command.text("coordinator", None, "HOST:PORT of process 0, to train across processes. srun needs none.")
PROCESSES = command.number("processes", None, "How many processes train together.", lowest=1)
PROCESS_ID = command.number("process_id", None, "This process's number, from 0.")


@command.launcher
def main() -> None:
    from floorjax.runs.config import RunConfig
    from floorjax.runs.train import train_run
    from floorjax.store.prepared import PreparedDataset
    from floorjax.training.hosts import join

    choose_platform(CPU.value)
    join(COORDINATOR.value, PROCESSES.value, PROCESS_ID.value)
    data = PreparedDataset(DATA.value)
    config = load_config(CONFIG.value, data.manifest.corpus, RunConfig).changed(command.overrides)
    run = train_run(config, data, OUT.value)
    print(f"epoch {run.result.selected_epoch} of {config.optimiser.epochs}, {run.result.parameters:,} parameters")
    print(run.folder)


if __name__ == "__main__":
    main()
