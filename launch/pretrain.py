"""Trains the bundled model again from its three corpora, into DIR/pretrained. Run again, it resumes.

    floorjax pretrain [--ami=ZIP] --primock57=DIR --voxconverse=DIR --out=DIR

Any field of configs/pretrained.py is a flag too: --speech.optimiser.epochs=2.
"""

from floorjax.launch.command import Command
from floorjax.launch.process import CPU_HELP, configure_training

command = Command(__doc__, takes_overrides=True)
AMI = command.path("ami", "AMI's annotations, as a zip or a folder. They are downloaded without one.", required=False)
PRIMOCK = command.path("primock57", "A folder with PriMock57's TextGrid transcripts.")
VOXCONVERSE = command.path("voxconverse", "A folder with the RTTM files of VoxConverse's dev set.")
OUT = command.path("out", "The folder for the data, the two stages and the model.")
CPU = command.switch("cpu", CPU_HELP)


@command.launcher
def main() -> None:
    from floorjax.base.download import cached_download
    from floorjax.configs.pretrained import get_config
    from floorjax.corpora import ami
    from floorjax.runs.pretrain import CORPUS, pretrain

    configure_training(CPU.value)
    config = get_config(CORPUS).changed(command.overrides)
    source = AMI.value or cached_download(ami.URL, ami.SHA256)
    run = pretrain(config, source, PRIMOCK.value, VOXCONVERSE.value, OUT.value)
    print(f"{run.result.parameters:,} parameters", run.folder, sep="\n")


if __name__ == "__main__":
    main()
