"""Scores several models on the same events, with paired intervals against a reference."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.locks import lock_output_dir
from floorjax.base.progress import progress
from floorjax.base.settings import Settings
from floorjax.base.tables import Cell, Table
from floorjax.evaluation.comparison import Comparison
from floorjax.evaluation.rows import shared_rows
from floorjax.evaluation.truth import Truth
from floorjax.protocol.settings import Timing
from floorjax.report.comparison import differences_table
from floorjax.scoring.comparison_report import Analysis, ComparisonReport
from floorjax.scoring.evaluate import caveats_of, look_at
from floorjax.scoring.prediction_sets import PredictionSet
from floorjax.stats.bootstrap import Bootstrap
from floorjax.store.prepared import PreparedDataset

# Resampling 30 dense APs takes about 5 s a model at this many rows, and grows faster than the rows do.
DENSE_INTERVAL_ROWS = 100_000


class Comparing(Settings):
    """How models are compared."""

    reference: str = ""  # by default the first
    timing: Timing = "pre"
    bootstrap: Bootstrap = Bootstrap()
    exploratory: bool = False
    common_rows: bool = False
    dense_intervals: bool | None = None


def compare(
    models: Mapping[str, Sequence[PredictionSet]],
    data: PreparedDataset,
    names: Sequence[str],
    out: Path,
    how: Comparing,
) -> str:
    """Writes the report on these models, which have one set of predictions a seed. Returns the headlines as text."""
    if len(models) < 2:
        raise FloorjaxError("a comparison needs two or more different models in --runs, --studies and --predictions")
    if (reference := how.reference or next(iter(models))) not in models:
        raise FloorjaxError(f"--reference={reference} is not among the models ({listed(models, 20)})")
    each = [(name, predictions) for name, seeds in models.items() for predictions in seeds]
    every = [predictions for _, predictions in each]
    rows = shared_rows(data, names, how.timing, ((name, own.forecasts) for name, own in each), how.common_rows)
    job = {"kind": "a comparison", "of": [predictions.identity for predictions in every], "data": data.fingerprint}
    with lock_output_dir(out, {**job, "on": names, "timing": how.timing, "bootstrap": how.bootstrap.plain()}):
        truth = Truth(data, names, how.timing, look_at(every, data, names, how.exploratory))
        few_rows = sum(len(view.valid) for view in truth.views) <= DENSE_INTERVAL_ROWS
        dense_intervals = few_rows if how.dense_intervals is None else how.dense_intervals
        comparison = Comparison(truth, how.bootstrap, rows, dense_intervals)
        for name, predictions in progress(each, "scoring"):
            comparison.add(name, predictions.forecasts, predictions.thresholds, bool(predictions.privileged))
        remarks = ["Only the rows that are valid in every model are scored."] if how.common_rows else []
        remarks += [] if dense_intervals else ["Mean mAP has no interval here; --dense_intervals adds one."]
        pairs = [(name, reference) for name in models if name != reference]
        focus = next((name for name, _ in pairs if models[name][0].headline), pairs[0][0])
        caveats = caveats_of(every, truth, remarks)
        report = ComparisonReport(
            title=f"Comparison on {caveats.scope}",
            comparison=comparison,
            seeds={name: _seed_numbers(seeds) for name, seeds in models.items()},
            pairs=pairs,
            focus=focus,
            focus_forecasts=models[focus][0].forecasts,
            analysis=Analysis(leading=[differences_table(comparison, pairs)]),
            key=[_key(comparison, models)],
        )
        return report.write(out, report.qualified(caveats))


def _seed_numbers(seeds: Sequence[PredictionSet]) -> list[int | None]:
    """Folders whose seeds are unknown or alike are numbered in their order."""
    known = [predictions.seed for predictions in seeds]
    return known if len(seeds) == 1 or len(set(known) - {None}) == len(seeds) else list(range(len(seeds)))


def _key(comparison: Comparison, models: Mapping[str, Sequence[PredictionSet]]) -> Table:
    rows: list[list[Cell]] = [
        [comparison.shown(name), len(seeds), listed(dict.fromkeys(str(each.source or "arrays") for each in seeds))]
        for name, seeds in models.items()
    ]
    return Table("models", "The models", ["model", "seeds", "from"], rows)
