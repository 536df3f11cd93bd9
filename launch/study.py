"""Trains and compares the models of a study. Run again, or by several workers at once, it does only what is missing.

    floorjax study --config=person_set --data=DATA --out=DIR

Any config field is a flag too: --size=smoke, --folds=cross_fit, --seeds=0,1, --only=g_a,wearer_set, --epochs=2.
--help with a --config lists them.
"""

import contextlib

from absl import flags

import floorjax
from floorjax.launch.command import Command
from floorjax.launch.process import CPU_HELP, configure_training, one_gpu
from floorjax.launch.shared import ConfigFlags, show_text

command = Command(__doc__, takes_overrides=True)
_SHIPPED = (
    "person_set, ami_gaze, easycom_poses, sensor_noise, loss_structure, floor_diagnostics, egospeak, missing_modalities"
)
CONFIG = ConfigFlags(command, f"{_SHIPPED} or any training config", for_study=True)
SWEEP = command.define(
    flags.DEFINE_multi_string, "sweep", [], "FIELD=VALUE,VALUE: adds a variant for each. Repeat it for a grid."
)
OUT = command.path("out", "The study's folder.")
CPU = command.switch("cpu", CPU_HELP)


@command.launcher
def main() -> None:
    from floorjax.studies.sweeps import parse_sweep

    configure_training(CPU.value)
    data = floorjax.load_dataset(CONFIG.data.value)
    with contextlib.nullcontext() if CPU.value else one_gpu():
        report = floorjax.study(CONFIG.load(data.manifest.corpus), data, OUT.value, parse_sweep(SWEEP.value))
    show_text(report.headlines, OUT.value)


if __name__ == "__main__":
    main()
