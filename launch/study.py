"""Trains and compares the models of a study. Run again, or by several workers at once, it does only what is missing.

    floorjax study --config=person_set --data=DATA --out=DIR

Any config field is a flag too: --size=smoke, --folds=cross_fit, --seeds=0,1, --only=g_a,wearer_set, --epochs=2.
"""

from floorjax.launch.command import Command
from floorjax.launch.shared import CPU_HELP, choose_platform, load_config, show_text

command = Command(__doc__, takes_overrides=True)
CONFIG = command.text(
    "config",
    None,
    "person_set, ami_gaze, sensor_noise, loss_structure, floor_diagnostics, egospeak or missing_modalities.",
    required=True,
)
DATA = command.path("data", "A prepared dataset.")
OUT = command.path("out", "The study's folder.")
CPU = command.switch("cpu", CPU_HELP)


@command.launcher
def main() -> None:
    from floorjax.store.prepared import PreparedDataset
    from floorjax.studies.config import StudyConfig
    from floorjax.studies.run_study import run_study

    choose_platform(CPU.value)
    data = PreparedDataset(DATA.value)
    config = load_config(CONFIG.value, data.manifest.corpus, StudyConfig).overridden(command.overrides)
    show_text(run_study(config, data, OUT.value), OUT.value)


if __name__ == "__main__":
    main()
