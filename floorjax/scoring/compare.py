"""Scores several predictions on the same events, with paired intervals against the first."""

from collections.abc import Sequence
from pathlib import Path

from floorjax.base.errors import FloorjaxError
from floorjax.base.locks import lock_output_dir
from floorjax.base.progress import progress
from floorjax.evaluation.comparison import Comparison
from floorjax.evaluation.truth import Truth
from floorjax.protocol.settings import Timing
from floorjax.report.comparison import differences_table, usual_parts, usual_summary
from floorjax.report.document import Part, status_of, write_report
from floorjax.report.long_tables import long_tables_of, write_long_tables
from floorjax.report.scores import headline_table
from floorjax.report.summary import write_summary
from floorjax.scoring.evaluate import caveats_of
from floorjax.scoring.prediction_sets import PredictionSet
from floorjax.stats.bootstrap import Bootstrap
from floorjax.store.ledger import record_test_access
from floorjax.store.prepared import PreparedDataset

# Resampling 30 dense APs takes about 5 s a model at this many rows, and grows faster than the rows do.
DENSE_INTERVAL_ROWS = 100_000


def compare(
    prediction_sets: Sequence[PredictionSet],
    data: PreparedDataset,
    names: Sequence[str],
    timing: Timing,
    out: Path,
    bootstrap: Bootstrap,
    exploratory: bool = False,
    common_rows: bool = False,
    dense_intervals: bool | None = None,
) -> tuple[list[Part], list[str]]:
    """Writes the comparison's report. Returns the headline and the differences, and their caveats."""
    models = _distinct_names(prediction_sets)
    # `common_rows` is no part of the job, so that a comparison which was refused for lack of it can be run again.
    job = {
        "kind": "a comparison",
        "of": [predictions.identity for predictions in prediction_sets],
        "data": data.fingerprint,
    }
    with lock_output_dir(out, {**job, "on": names, "timing": timing, "bootstrap": bootstrap.plain()}):
        # Unlocked ones go first, so that a refusal leaves no look behind, and one of them makes it all exploratory.
        ordered = sorted(prediction_sets, key=lambda predictions: bool(predictions.lock))
        access, *_ = [
            record_test_access(data, names, predictions.source, predictions.lock, exploratory)
            for predictions in ordered
        ]
        truth = Truth(data, names, timing, access)
        if dense_intervals is None:
            dense_intervals = sum(len(view.valid) for view in truth.views) <= DENSE_INTERVAL_ROWS
        comparison = Comparison(truth, bootstrap, dense_intervals)
        if common_rows:
            comparison.use_common_rows(predictions.forecasts for predictions in prediction_sets)
        for name, predictions in progress(zip(models, prediction_sets, strict=True), "scoring", len(models)):
            comparison.add(name, predictions.forecasts, predictions.thresholds, bool(predictions.privileged))
        remarks = []
        if common_rows:
            remarks.append("Only the rows that are valid in every model are scored.")
        if not dense_intervals:
            remarks.append("Mean mAP has no interval here; --dense_intervals adds one.")
        caveats, pairs = caveats_of(prediction_sets, truth, remarks), [(name, models[0]) for name in models[1:]]
        write_summary(out, {**caveats.header(), **usual_summary(comparison, models, pairs)})
        seeds = {name: [predictions.seed] for name, predictions in zip(models, prediction_sets, strict=True)}
        write_long_tables(out, long_tables_of(comparison, seeds, status_of(caveats.sentences())))
        parts = usual_parts(comparison, models, pairs)
        write_report(out, f"Comparison on {caveats.scope}", caveats.sentences(), parts)
    return [headline_table(comparison.metrics(models)), differences_table(comparison, pairs)], caveats.sentences()


def _distinct_names(prediction_sets: Sequence[PredictionSet]) -> list[str]:
    """The shortest ends of their paths that tell the predictions apart."""
    paths = [Path(predictions.source or predictions.name).resolve().parts for predictions in prediction_sets]
    if len(paths) < 2 or len(set(paths)) < len(paths):
        raise FloorjaxError("a comparison needs two or more different folders in --runs and --predictions")
    candidates = (["/".join(path[-depth:]) for path in paths] for depth in range(1, max(map(len, paths)) + 1))
    return next(names for names in candidates if len(set(names)) == len(names))
