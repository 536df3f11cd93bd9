"""Steps that several launchers take."""

import importlib
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from floorjax.base.errors import FloorjaxError, listed
from floorjax.launch.command import Command

if TYPE_CHECKING:
    from floorjax.report.document import Part
    from floorjax.scoring.prediction_sets import PredictionSet
    from floorjax.store.prepared import PreparedDataset

CPU_HELP = "Use the CPU, even if there is a GPU."


def load_config(name: str, corpus: str, kind: type) -> Any:
    """The config that `configs/<name>.py` gives for this corpus."""
    modules = pkgutil.iter_modules(importlib.import_module("floorjax.configs").__path__)
    names = [module.name for module in modules if not module.name.startswith("_")]

    def load(module: str) -> Any:
        return importlib.import_module(f"floorjax.configs.{module}").get_config(corpus)

    if name not in names or not isinstance(config := load(name), kind):
        fitting = [other for other in names if isinstance(load(other), kind)]
        raise FloorjaxError(f"--config={name} is not one of this command's configs ({listed(fitting, 20)})")
    return config


def choose_platform(cpu: bool) -> None:
    if cpu:
        import jax

        jax.config.update("jax_platforms", "cpu")


def show(parts: Sequence["Part"], caveats: Sequence[str], out: Path) -> None:
    """Prints a result's headline and what qualifies it."""
    from floorjax.report.document import as_text

    show_text("\n\n".join([as_text(parts), "\n".join(caveats)]), out)


def show_text(text: str, out: Path) -> None:
    """The last line is always the path of the report."""
    print(text, (out / "report.html").resolve(), sep="\n\n")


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

    def recordings(self) -> tuple["PreparedDataset", list[str]]:
        from floorjax.store.prepared import PreparedDataset

        data = PreparedDataset(self.data.value)
        return data, data.select(self.split.value)

    def predictions(self, folder: Path, data: "PreparedDataset", names: Sequence[str], is_run: bool) -> "PredictionSet":
        from floorjax.scoring.prediction_sets import run_predictions, saved_predictions

        if not is_run:
            return saved_predictions(folder, data, names, self.timing.value, self.layout.value, self.calibration.value)
        from floorjax.runs.run import Run

        if self.calibration.value:
            raise FloorjaxError(f"{folder}: a run keeps its own thresholds, so --calibration does not apply")
        return run_predictions(Run(folder), data, names, self.timing.value)
