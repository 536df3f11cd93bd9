"""Selects a clip-level sentiment model for when stretches of text, audio or vision are missing.

    floorjax sentiment simulate --out=DIR
    floorjax sentiment audit    --aligned=FILE.pkl
    floorjax sentiment study    --aligned=FILE.pkl [--unaligned=FILE.pkl] --out=STUDY
    floorjax freeze             --run=STUDY
    floorjax sentiment refit    --run=STUDY --aligned=FILE.pkl --out=REFIT
    floorjax sentiment test     --run=STUDY|REFIT --aligned=FILE.pkl --out=DIR
    floorjax sentiment predict  --run=STUDY|REFIT --aligned=NEW.pkl --out=FILE.csv

floorjax sentiment ACTION --help lists an action's flags.
"""

from collections.abc import Callable, Sequence

from floorjax.base.writing import write_user_file
from floorjax.launch.command import Command, dispatch
from floorjax.launch.process import CPU_HELP, configure_training
from floorjax.launch.shared import show

_ALIGNED = "A word-aligned feature file: MMSA's aligned_50.pkl, or an .npz."
_FROZEN = "A frozen study, or its refit."


def _simulate(command: Command) -> Callable[[], None]:
    """Writes an aligned and an unaligned file with a planted signal. Settings are flags: --informative=vision."""
    out, command.takes_overrides = command.path("out", "A new folder for the two files."), True

    def run() -> None:
        from floorjax.sentiment.planted import Planting, write_planted

        print(*write_planted(Planting().changed(command.overrides), out.value), sep="\n")

    return run


def _audit(command: Command) -> Callable[[], None]:
    """Prints a file's counts, missing shares and source videos shared between splits. It reads no test label."""
    aligned = command.path("aligned", _ALIGNED)

    def run() -> None:
        from floorjax.report.document import as_text
        from floorjax.sentiment.audit import audit, read_splits
        from floorjax.sentiment.files import FeatureFile

        found = audit(read_splits(FeatureFile(aligned.value)))
        print(as_text([found.table()]), "", found.table().caption, *found.warnings(), sep="\n")

    return run


def _study(command: Command) -> Callable[[], None]:
    """Trains and compares the models, and selects one. Run again, it resumes.

    Any setting is a flag too: --epochs=4, --models=concat,gate, --seeds=42.
    """
    aligned, out = command.path("aligned", _ALIGNED), command.path("out", "The study's folder.")
    unaligned = command.path("unaligned", "The same clips unaligned, for the resampled control.", required=False)
    cpu, command.takes_overrides = command.switch("cpu", CPU_HELP), True

    def run() -> None:
        from floorjax.sentiment.config import StudyConfig
        from floorjax.sentiment.study import run_study

        configure_training(cpu.value)
        show(*run_study(StudyConfig().changed(command.overrides), aligned.value, unaligned.value, out.value), out.value)

    return run


def _refit(command: Command) -> Callable[[], None]:
    """Trains the selected model again on train plus validation, up to the selected epoch."""
    folder, aligned = command.path("run", "A frozen study."), command.path("aligned", "The study's aligned file.")
    out, cpu = command.path("out", "The refit's folder."), command.switch("cpu", CPU_HELP)

    def run() -> None:
        from floorjax.sentiment.locked import refit
        from floorjax.sentiment.selected import SelectedModel

        configure_training(cpu.value)
        done = refit(SelectedModel(folder.value), aligned.value, out.value).manifest
        print(
            f"{done.model}, seed {done.seed}: epoch {done.epoch} on {done.training_clips:,} clips", out.value, sep="\n"
        )

    return run


def _test(command: Command) -> Callable[[], None]:
    """Scores a frozen model on the test split, clean, corrupted and shifted. Each look is counted."""
    folder, aligned = command.path("run", _FROZEN), command.path("aligned", "The study's aligned file.")
    out = command.path("out", "The folder for the report.")

    def run() -> None:
        from floorjax.sentiment.locked import score_test
        from floorjax.sentiment.selected import SelectedModel

        show(*score_test(SelectedModel(folder.value), aligned.value, out.value), out.value)

    return run


def _predict(command: Command) -> Callable[[], None]:
    """Writes each clip's polarity, intensity and probabilities as CSV. The file needs no labels."""
    folder, aligned = command.path("run", _FROZEN), command.path("aligned", _ALIGNED)
    split = command.text("split", None, "By default the file's only split, or else test.")
    out, overwrite = command.path("out", "The CSV file."), command.switch("overwrite", "Replace a different file.")

    def run() -> None:
        from floorjax.sentiment.locked import predictions_csv
        from floorjax.sentiment.selected import SelectedModel

        write_user_file(
            out.value, predictions_csv(SelectedModel(folder.value), aligned.value, split.value), overwrite.value
        )
        print(out.value)

    return run


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the `floorjax sentiment` action that the arguments name."""
    dispatch("sentiment", __doc__, (_simulate, _audit, _study, _refit, _test, _predict), arguments)


if __name__ == "__main__":
    main()
