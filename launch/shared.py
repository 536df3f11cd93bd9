"""Flags and output that several launchers share."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

import floorjax
from floorjax.launch.command import HELP_ONLY, Command

if TYPE_CHECKING:
    from floorjax.report.document import Part
    from floorjax.scoring.prediction_sets import PredictionSet
    from floorjax.store.prepared import PreparedDataset

_HELP_CORPUS = "easycom"


def add_plugin_flag(command: Command) -> None:
    """Defines --plugin, whose files are run before the command."""
    description = "A Python file that registers your own trunks, branches or losses. Repeat it for several."
    plugins = command.define(flags.DEFINE_multi_string, "plugin", [], description)
    command.setup.append(lambda: [floorjax.load_plugin(path) for path in plugins.value])


def show(parts: Sequence["Part"], caveats: Sequence[str], out: Path) -> None:
    """Prints a result's headline and what qualifies it."""
    from floorjax.report.document import as_text

    show_text("\n\n".join([as_text(parts), "\n".join(caveats)]), out)


def show_text(text: str, out: Path) -> None:
    """Prints a result. The last line is always the path of the report."""
    print(text, (out / "report.html").resolve(), sep="\n\n")


class ConfigFlags:
    """--config, --data and --plugin, for the commands that train. Beside --help, they list the config's fields."""

    def __init__(self, command: Command, examples: str, for_study: bool) -> None:
        self._command, self._for_study = command, for_study
        self.config = command.text("config", None, f"{examples}; a Python file; or a job.json.", required=True)
        self.data = command.path("data", "A prepared dataset.")
        add_plugin_flag(command)
        command.more_help = self._field_help

    def load(self, corpus: str) -> Any:
        """The config, with the other flags applied."""
        from floorjax.config_files import find_config

        if self._for_study:
            config: Any = floorjax.StudyConfig.of(find_config(self.config.value, corpus))
        else:
            config = find_config(self.config.value, corpus, (floorjax.RunConfig,))
        return config.overridden(self._command.overrides)

    def _field_help(self) -> str:
        from floorjax.corpora.registry import CORPORA

        if self.config.value == HELP_ONLY:
            return ""
        corpus = self.config.value if self.config.value in CORPORA else _HELP_CORPUS
        if self.data.value != Path(HELP_ONLY):
            corpus = floorjax.load_dataset(self.data.value).manifest.corpus
        lines = [f"\nThe fields of {self.config.value}, for a dataset of {corpus}. Any unique end of a path will do.\n"]
        for path, value, meaning in self.load(corpus).field_help():
            shown = ",".join(map(str, value)) if isinstance(value, tuple) else value
            lines += [f"  --{path}={shown}", textwrap.indent(textwrap.fill(meaning, 110), " " * 6)]
        return "\n".join(lines)


class ScoringFlags:
    """The flags of the commands that score runs and saved predictions."""

    def __init__(self, command: Command) -> None:
        self.data = command.path("data", "A prepared dataset.")
        self.split = command.names("split", "dev", "train, dev, test, all, or names of recordings.")
        self.out = command.path("out", "The folder for the report.")
        self.timing = command.choice("timing", "pre", ["pre", "post"], "Decide before the boundary, or 200 ms later.")
        layouts = ["floorjax", "miniroad", "lstr"]
        self.layout = command.choice("layout", layouts[0], layouts, "How the saved predictions are laid out.")
        self.calibration = command.names(
            "calibration", None, "Where saved predictions' thresholds are fitted. By default dev, if they cover it."
        )
        self.exploratory = command.switch("exploratory", "Score predictions made elsewhere on test, labelled so.")
        add_plugin_flag(command)

    def recordings(self) -> tuple["PreparedDataset", list[str]]:
        """The dataset, and the names in --split."""
        data = floorjax.load_dataset(self.data.value)
        return data, data.select(self.split.value)

    def predictions(self, folder: Path, data: "PreparedDataset", names: Sequence[str], is_run: bool) -> "PredictionSet":
        """Those of a run, or of a folder of saved predictions."""
        from floorjax.api import prediction_set

        saved, run = (None, folder) if is_run else (folder, None)
        return prediction_set(data, names, saved, run, self.timing.value, self.calibration.value, self.layout.value)
