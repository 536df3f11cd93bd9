"""Simulates a small corpus, runs a small person-set study on it, and prints the path of its report.

floorjax demo --out=DIR
"""

from pathlib import Path

from floorjax.launch.command import Command
from floorjax.launch.shared import CPU_HELP, choose_platform, show_text

command = Command(__doc__)
OUT = command.path("out", "The folder for the data and the study; by default floorjax-demo.", required=False)
CPU = command.switch("cpu", CPU_HELP)

ARMS = ["g", "g_a", "pooled_vision", "temporal_control", "wearer_set"]


@command.launcher
def main() -> None:
    from floorjax.configs import person_set
    from floorjax.corpora.simulator import Simulation
    from floorjax.ingest.sources import prepare_simulated
    from floorjax.protocol.settings import Protocol
    from floorjax.studies.run_study import run_study

    choose_platform(CPU.value)
    out = OUT.value or Path("floorjax-demo")
    data = prepare_simulated(Simulation(recordings=40), out / "data", Protocol())
    config = person_set.get_config("simulated").changed({"seeds": [0], "only": ARMS})
    show_text(run_study(config, data, out / "study"), out / "study")


if __name__ == "__main__":
    main()
