"""Checks that this machine, and its GPU if it has one, trains, resumes and forecasts correctly. It takes minutes.

floorjax check
"""

import tempfile
from pathlib import Path

from floorjax.base.errors import FloorjaxError, listed
from floorjax.launch.command import Command
from floorjax.launch.process import CPU_HELP, configure_training

command = Command(__doc__)
ONLY = command.names("only", None, "Some of devices, training, cpu, streaming, resuming, wide, study and pytorch.")
CPU = command.switch("cpu", CPU_HELP)


@command.launcher
def main() -> None:
    from floorjax.machine_check import Checks

    if unknown := set(ONLY.value or ()) - set(Checks.NAMES):
        raise FloorjaxError(f"--only: {listed(unknown)} is not among {listed(Checks.NAMES, 20)}")
    configure_training(CPU.value)
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        for name, passed, seconds, remark in Checks(Path(folder)).outcomes(ONLY.value or Checks.NAMES):
            print(f"{name:10}{'ok' if passed else 'FAILED':7}{seconds:4.0f} s  {remark}", flush=True)
            failed += [] if passed else [name]
    if failed:
        raise FloorjaxError(f"this machine failed these checks: {listed(failed, 20)}")


if __name__ == "__main__":
    main()
