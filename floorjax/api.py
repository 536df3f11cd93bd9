"""The functions that `import floorjax` exposes. The launchers call the same ones.

Each takes a string or a path for a dataset, a run or a config, and imports what it needs only when it is called.
"""

import dataclasses
import os
import types
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.python_files import import_file
from floorjax.base.reading import read_json
from floorjax.protocol.settings import PROTOCOL_IDS, Timing
from floorjax.store.ledger import held_out
from floorjax.store.predictions import Forecast
from floorjax.store.prepared import PreparedDataset

if TYPE_CHECKING:
    from floorjax.report.evaluation import Scores
    from floorjax.runs.config import RunConfig
    from floorjax.runs.run import Run
    from floorjax.scoring.prediction_sets import PredictionSet
    from floorjax.studies.config import StudyConfig

PathLike = str | os.PathLike[str]
Data = PreparedDataset | PathLike
Split = str | Sequence[str]  # train, dev, test, all, or names of recordings


class Predictions(Mapping[str, Forecast]):
    """A run's forecasts by view. They are read-only, so that `evaluate` can vouch for where they came from."""

    def __init__(self, run: "Run", data: PreparedDataset, forecasts: Mapping[str, Forecast]) -> None:
        self.folder, self.digest, self.data = run.folder.absolute(), run.digest(), data
        self._forecasts = {view: _read_only(own) for view, own in forecasts.items()}

    def __getitem__(self, view: str) -> Forecast:
        return self._forecasts[view]

    def __iter__(self) -> Iterator[str]:
        return iter(self._forecasts)

    def __len__(self) -> int:
        return len(self._forecasts)


@dataclasses.dataclass(frozen=True, repr=False)
class StudyReport:
    """A finished study or comparison. Printed, it is its headlines."""

    folder: Path  # with report.html, results.csv and events.csv
    summary: dict[str, Any]  # as in summary.json
    headlines: str

    def __repr__(self) -> str:
        return self.headlines


def prepare(
    corpus: str, out: PathLike, source: PathLike | None = None, split: PathLike = "", **settings: Any
) -> PreparedDataset:
    """Reads a corpus into the folder `out`. `settings` are the corpus's and the protocol's, such as wearer="A"."""
    from floorjax.ingest.sources import prepare_source

    return prepare_source(corpus, _path(source) if source else None, _path(out), os.fspath(split), _plain(settings))


def load_dataset(data: Data) -> PreparedDataset:
    """Opens a prepared dataset."""
    return data if isinstance(data, PreparedDataset) else PreparedDataset(_path(data))


def load_run(run: "Run | PathLike") -> "Run":
    """Opens a finished run, or "pretrained". No plug-in is imported.

    An open run is read anew from its folder, so what is forecast is what a lock covers.
    """
    from floorjax.runs.run import Run

    return Run(run.folder if isinstance(run, Run) else _path(run))


def load_plugin(path: PathLike) -> types.ModuleType:
    """Runs a Python file that registers trunks, branches or losses, as --plugin does."""
    return import_file(_path(path))


def load_config(config: PathLike, data: Data, **changes: Any) -> Any:
    """The RunConfig or StudyConfig for this dataset, from a shipped config's name, a Python file or a job.json.

    `changes` name fields as flags do: epochs=1, or **{"model.width": 128}.
    """
    from floorjax.config_files import find_config

    return find_config(os.fspath(config), load_dataset(data).manifest.corpus).overridden(_plain(changes))


def train(config: "RunConfig | PathLike", data: Data, out: PathLike) -> "Run":
    """Checks the model and trains it into the folder `out`. Called again, it resumes or just opens the run."""
    from floorjax.runs.train import train_run

    data = load_dataset(data)
    return train_run(_run_config(config, data), data, _path(out))


def predict(run: "Run | PathLike", data: Data, split: Split = "dev") -> Predictions:
    """The run's forecasts for each view of the split. On test, the run must be frozen."""
    from floorjax.scoring.prediction_sets import check_test_gate

    run, data = load_run(run), load_dataset(data)
    check_test_gate(run, data, names := _select(data, split))
    return Predictions(run, data, run.forecasts(data, names))


def evaluate(
    data: Data,
    split: Split = "dev",
    predictions: Mapping[str, Any] | PathLike | None = None,
    run: "Run | PathLike | None" = None,
    out: PathLike | None = None,
    timing: Timing = "pre",
    exploratory: bool = False,
    calibration: Split | None = None,
    layout: str = "floorjax",
    events: PathLike | None = None,
) -> "Scores":
    """Scores a run, or predictions. Any score on test goes into the ledger first.

    Args:
        predictions: what `predict` gave, a folder of saved predictions, or each view's (rows, 10, 3) probabilities.
        out: a folder for the report; by default nothing is written.
        exploratory: allows predictions that no frozen run made on test, labelled so.
        calibration: where such predictions' thresholds are fitted; by default dev, if they cover it.
        layout: of saved predictions: floorjax, miniroad or lstr.
        events: an annotation export, whose confirmed events then replace the protocol's.
    """
    from floorjax.annotation.scoring.confirmed import Confirmed
    from floorjax.annotation.scoring.evaluate import evaluate_confirmed
    from floorjax.scoring import evaluate as scoring

    data, folder = load_dataset(data), _path(out) if out else None
    names = _select(data, split)
    confirmed = Confirmed(_path(events), data, names) if events else None
    scored = prediction_set(data, names, predictions, run, timing, calibration, layout)
    if confirmed:
        return evaluate_confirmed(confirmed, scored, data, names, timing, folder, exploratory)
    return scoring.evaluate(scored, data, names, timing, folder, exploratory)


def prediction_set(
    data: PreparedDataset,
    names: Sequence[str],
    predictions: Mapping[str, Any] | PathLike | None,
    run: "Run | PathLike | None",
    timing: Timing,
    calibration: Split | None,
    layout: str,
) -> "PredictionSet":
    """Loads and checks whichever of `predictions` and `run` is given, as `evaluate` describes them."""
    from floorjax.scoring.prediction_sets import array_predictions, run_predictions, saved_predictions

    if (run is None) == (predictions is None):
        raise FloorjaxError("give either --run or --predictions")
    if timing not in PROTOCOL_IDS:
        raise FloorjaxError(f"the timing is {' or '.join(PROTOCOL_IDS)}, not {timing!r}")
    if predictions is not None and not isinstance(predictions, Predictions):
        tuned_on = _select(data, calibration) if calibration else None
        if isinstance(predictions, Mapping):
            return array_predictions(predictions, data, names, timing, tuned_on)
        if not isinstance(predictions, str | os.PathLike):
            raise FloorjaxError("predictions must be a folder, or a dictionary from each view's name to its array")
        return saved_predictions(_path(predictions), data, names, timing, layout, tuned_on)
    run = load_run(predictions.folder if predictions is not None else run or "")
    if calibration:
        raise FloorjaxError(f"{run.folder}: a run keeps its own thresholds, so --calibration does not apply")
    if predictions is not None:
        if predictions.digest != run.digest():
            raise FloorjaxError(f"{run.folder}: has changed since these predictions were made; predict again")
        if predictions.data.folder.resolve() != data.folder.resolve():
            raise FloorjaxError(f"these predictions are for {predictions.data.folder}, not {data.folder}")
        if lacking := [name for name in names if not set(data.entries[name].views) <= predictions.keys()]:
            raise FloorjaxError(
                f"these predictions do not cover {listed(lacking)}; predict on the split that is scored"
            )
    return run_predictions(run, data, names, timing, predictions)


def freeze(run: "Run | StudyReport | PathLike") -> str:
    """Locks a run or a study before its test, and returns the lock's digest."""
    from floorjax.base.locks import read_job
    from floorjax.runs.run import PRETRAINED
    from floorjax.sentiment.selected import SelectedModel
    from floorjax.store.lock import write_lock
    from floorjax.studies.study import KIND, Study

    folder = _path(run) if isinstance(run, str | os.PathLike) else run.folder
    kind = "run" if folder == Path(PRETRAINED) and not folder.exists() else str(read_job(folder).get("kind"))
    opened = (
        SelectedModel(folder) if kind.startswith("sentiment") else Study(folder) if kind == KIND else load_run(folder)
    )
    return write_lock(opened.folder, opened.locked_parts)


def study(
    config: "StudyConfig | RunConfig | PathLike",
    data: Data,
    out: PathLike,
    sweep: Mapping[str, Sequence[Any]] | None = None,
) -> StudyReport:
    """Trains and compares whatever a study lacks. `sweep` adds a variant for each combination of values."""
    from floorjax.report.summary import SUMMARY
    from floorjax.studies.config import StudyConfig
    from floorjax.studies.run_study import run_study
    from floorjax.studies.sweeps import swept

    data, folder = load_dataset(data), _path(out)
    whole = StudyConfig.of(load_config(config, data) if isinstance(config, str | os.PathLike) else config)
    headlines = run_study(swept(whole, sweep, data) if sweep else whole, data, folder)
    return StudyReport(folder, read_json(folder / SUMMARY), headlines)


def compare(
    data: Data,
    models: Sequence[PathLike | tuple[str, PathLike]],
    out: PathLike,
    split: Split = "dev",
    oracles: Sequence[str] = (),
    calibration: Split | None = None,
    layout: str = "floorjax",
    **options: Any,
) -> StudyReport:
    """Scores runs, studies and folders of saved predictions on the same events.

    Args:
        models: folders, or (name, folder) pairs. Folders of one name are the seeds of one model.
        oracles: the names of models that read annotations, where floorjax cannot know it.
        options: reference, timing, exploratory, common_rows, dense_intervals, draws and seed, as the command's flags.
    """
    from floorjax.report.summary import SUMMARY
    from floorjax.scoring import compare as scoring
    from floorjax.studies.entries import Entry, load_models

    dataset, folder, how = load_dataset(data), _path(out), scoring.Comparing().changed(options)
    names = _select(dataset, split)

    def load(path: Path, is_run: bool) -> "PredictionSet":
        if is_run:
            return prediction_set(dataset, names, None, path, how.timing, None, layout)
        return prediction_set(dataset, names, path, None, how.timing, calibration, layout)

    entries = [Entry(x[0], _path(x[1])) if isinstance(x, tuple) else Entry("", _path(x)) for x in models]
    loaded = load_models(entries, dataset, names, how.timing, load, oracles)
    headlines = scoring.compare(loaded, dataset, names, folder, how)
    return StudyReport(folder, read_json(folder / SUMMARY), headlines)


def paper(
    report: StudyReport | PathLike,
    models: Sequence[str] = (),
    columns: Sequence[str] = (),
    cases: Sequence[str] = (),
    names: Mapping[str, str] | None = None,
    out: PathLike | None = None,
) -> list[Path]:
    """Renders a report's paper/ folder again with these choices, from its stored figures. Returns the .tex files."""
    from floorjax.base.settings import validated
    from floorjax.report.paper.folder import render_paper
    from floorjax.report.paper.style import Style

    style = validated(Style, {"models": models, "columns": columns, "cases": cases, "names": names or {}}, "paper")
    folder = report.folder if isinstance(report, StudyReport) else _path(report)
    return render_paper(folder, style, _path(out) if out else None)


def make_dataset(config: "RunConfig | PathLike", data: Data, split: Split = "train", epoch: int = 0) -> Any:
    """One epoch of the config's batches as a tf.data.Dataset. Each is a Batch of inputs, loss_mask and labels."""
    from floorjax.input_pipeline.pipeline import InputPipeline

    data = load_dataset(data)
    config, names = _run_config(config, data), _select(data, split)
    if closed := held_out(data, names):
        raise FloorjaxError(f"{data.folder}: {listed(closed)} belong to the test split, whose labels stay closed")
    pipeline = InputPipeline(data, config.model.inputs, config.sensors, config.seed)
    return pipeline.dataset(names, config.batching, config.seed, epoch)


def _path(path: PathLike) -> Path:
    return Path(path).expanduser()


def _select(data: PreparedDataset, split: Split) -> list[str]:
    return data.select(split.split(",") if isinstance(split, str) else split)


def _plain(changes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: os.fspath(x) if isinstance(x, os.PathLike) else x for name, x in changes.items()}


def _read_only(forecast: Forecast) -> Forecast:
    for array in (forecast.dense, forecast.valid, *forecast.incidence.values()):
        if array is not None:
            array.flags.writeable = False
    return forecast._replace(incidence=types.MappingProxyType(dict(forecast.incidence)))


def _run_config(config: "RunConfig | PathLike", data: PreparedDataset) -> "RunConfig":
    from floorjax.runs.config import RunConfig

    loaded = load_config(config, data) if isinstance(config, str | os.PathLike) else config
    if not isinstance(loaded, RunConfig):
        raise FloorjaxError(f"a RunConfig is needed here, not a {type(loaded).__name__}; see floorjax.study")
    return loaded
