"""Trains one model. Run again, it resumes.

    floorjax train --config=ami --data=DATA --seed=0 --out=RUN

Any config field is a flag too, by its dotted path or a unique end of it: --model.width=128, --epochs=2.
--help with a --config lists them.
"""

import floorjax
from floorjax.launch.command import Command
from floorjax.launch.process import CPU_HELP, configure_training
from floorjax.launch.shared import ConfigFlags

command = Command(__doc__, takes_overrides=True)
CONFIG = ConfigFlags(command, "A training config, such as simulated, ami or easycom", for_study=False)
OUT = command.path("out", "The run's folder.")
CPU = command.switch("cpu", CPU_HELP)
COORDINATOR = command.text("coordinator", None, "HOST:PORT of process 0, to train across processes. srun needs none.")
PROCESSES = command.number("processes", None, "How many processes train together.", lowest=1)
PROCESS_ID = command.number("process_id", None, "This process's number, from 0.")


@command.launcher
def main() -> None:
    from floorjax.training.hosts import join

    configure_training(CPU.value)
    join(COORDINATOR.value, PROCESSES.value, PROCESS_ID.value)
    data = floorjax.load_dataset(CONFIG.data.value)
    run = floorjax.train(CONFIG.load(data.manifest.corpus), data, OUT.value)
    print(f"epoch {run.result.selected_epoch} of {run.config.optimiser.epochs}, {run.result.parameters:,} parameters")
    print(run.folder)


if __name__ == "__main__":
    main()
