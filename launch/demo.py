"""Simulates a small corpus, runs a small person-set study on it, and prints the path of its report.

floorjax demo --out=DIR
"""

from pathlib import Path

import floorjax
from floorjax.launch.command import Command
from floorjax.launch.process import CPU_HELP, configure_training
from floorjax.launch.shared import show_text

command = Command(__doc__)
OUT = command.path("out", "The folder for the data and the study; by default floorjax-demo.", required=False)
CPU = command.switch("cpu", CPU_HELP)

ARMS = ["g", "g_a", "pooled_vision", "temporal_control", "wearer_set"]


@command.launcher
def main() -> None:
    configure_training(CPU.value)
    out = OUT.value or Path("floorjax-demo")
    data = floorjax.prepare("simulated", out / "data", recordings=40)
    report = floorjax.study(floorjax.load_config("person_set", data, seeds=[0], only=ARMS), data, out / "study")
    show_text(report.headlines, report.folder)


if __name__ == "__main__":
    main()
