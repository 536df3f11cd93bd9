"""What every comparison of models reports, be it a study or a few folders side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from floorjax.base.tables import Cell, Number, Table
from floorjax.base.writing import csv_text, write_text
from floorjax.evaluation.caveats import Caveats, status_of
from floorjax.evaluation.comparison import MEAN_MAP, Comparison
from floorjax.evaluation.differences import FALSE_ENTRIES, FALSE_STOPS, LATENCY, RESPONSE_AP, YIELD_AP
from floorjax.evaluation.operating import HEADLINE, RECALLS, THIRD_PARTY
from floorjax.protocol.events import FAMILIES
from floorjax.report import figures, scores
from floorjax.report.document import Part
from floorjax.report.summary import jsonable, leaves
from floorjax.stats.bootstrap import Estimate
from floorjax.stats.ratios import seed_summary

PAIRED = {
    MEAN_MAP: "mean mAP",
    RESPONSE_AP: "response 2 s AP",
    YIELD_AP: "yield 2 s AP",
    FALSE_ENTRIES: "third-party false entries",
    f"response.matched.{HEADLINE}.false_entry": "false entries",
    FALSE_STOPS: "false stops",
    LATENCY: "mean latency (ms)",
}
Pair = tuple[str, str]  # a model, and the one that is subtracted from it


def with_interval(difference: Estimate, metric: str = "") -> Number:
    """A difference as a table cell."""
    unit = {"scale": 1, "digits": 0} if metric.endswith("_ms") else {}
    return Number(difference.value, interval=(difference.low, difference.high), **unit)


def matched_table(comparison: Comparison, names: Sequence[str], reference: str) -> Table:
    """False entries at each matched recall, with differences from the reference."""
    rows: list[list[Cell]] = []
    for key, recall in RECALLS.items():
        for name, (shown, seeds) in zip(names, comparison.metrics(names).items(), strict=True):
            rows.append([f"{float(recall):.1f}", shown])
            for metric in (f"response.matched.{key}.{rate}" for rate in (THIRD_PARTY, "false_entry")):
                gap = with_interval(comparison.difference(name, reference, metric)) if name != reference else None
                rows[-1] += [scores.over_seeds(seeds, metric), gap]
    columns = ["recall", "model", "third-party false entries", "difference", "all false entries", "their difference"]
    caption = f"Differences are from {reference}; lower is better. {scores.UNITS} {comparison.method}"
    return Table("matched_recall", "False entries at matched recall", columns, rows, caption)


def differences_table(comparison: Comparison, pairs: Sequence[Pair]) -> Table:
    """Each pair's differences in the main metrics."""
    metrics = _paired_metrics(comparison)
    rows: list[list[Cell]] = [
        [*map(comparison.shown, pair), *(with_interval(comparison.difference(*pair, x), x) for x in metrics)]
        for pair in pairs
    ]
    caption = f"In points, at matched recall 0.8. {comparison.method}"
    return Table(
        "differences", "Paired differences", ["model", "minus", *map(PAIRED.__getitem__, metrics)], rows, caption
    )


def by_recording_table(comparison: Comparison, pairs: Sequence[Pair]) -> Table:
    """Each recording's own difference in the headline metric, below that of all recordings."""
    metric = comparison.headline_metric
    own = [comparison.by_recording(*pair, metric) for pair in pairs]
    rows: list[list[Cell]] = [["all", *(with_interval(comparison.difference(*pair, metric)) for pair in pairs)]]
    rows += [[name, *(Number(each[name]) for each in own)] for name in comparison.truth.names]
    columns = ["recording", *(" minus ".join(map(comparison.shown, pair)) for pair in pairs)]
    caption = f"Differences in {PAIRED[metric]}, in points. Any threshold is matched inside the recording."
    return Table("differences_by_recording", "Differences by recording", columns, rows, caption)


def overview_parts(comparison: Comparison, names: Sequence[str]) -> list[Part]:
    """What a comparison's report shows at once."""
    by_seed = {comparison.shown(name): [scored.families for scored in comparison.models[name]] for name in names}
    return [scores.headline_table(comparison.metrics(names)), figures.errors_against_recall(by_seed)]


def detail_parts(
    comparison: Comparison, names: Sequence[str], pairs: Sequence[Pair], own: Sequence[Part] = ()
) -> list[Part]:
    """The rest of it, for look-up. A study's `own` parts follow the differences."""
    models = comparison.metrics(names)
    curves = {"Dense mAP": "dense.map_by_horizon", **{f"{f.title()} AP": f"{f}.ap_by_horizon" for f in FAMILIES}}
    horizons = {
        f"{label} by horizon": {shown: (x, path) for shown, x in models.items()} for label, path in curves.items()
    }
    paired: list[Part] = []
    if pairs:
        paired.append(matched_table(comparison, names, pairs[0][1]))
        paired += [differences_table(comparison, pairs), by_recording_table(comparison, pairs)]
    return [
        *paired,
        *own,
        figures.ap_by_horizon(models),
        *(scores.horizon_table(title.lower(), title, own) for title, own in horizons.items()),
        *scores.operating_tables(models),
        scores.scored_events_table(comparison.models[names[0]][0].metrics),
    ]


def usual_summary(comparison: Comparison, names: Sequence[str], pairs: Sequence[Pair]) -> dict[str, Any]:
    """The part of summary.json that every comparison has."""
    differences = {
        f"{name} - {reference}": {
            metric.replace(".", "_"): comparison.difference(name, reference, metric)._asdict()
            | {"by_recording": comparison.by_recording(name, reference, metric)}
            for metric in _paired_metrics(comparison)
        }
        for name, reference in pairs
    }
    draws = comparison.draws(comparison.headline_metric)
    bootstrap = comparison.bootstrap.plain() | {"clusters": draws.clusters}
    bootstrap |= {"cluster_unit": "blocks" if draws.of_blocks else "recordings"}
    models = {name: model_summary(comparison, name) for name in names}
    return {"models": models, "differences": differences, "bootstrap": bootstrap}


def model_summary(comparison: Comparison, name: str) -> dict[str, Any]:
    """The headline rate, then every metric's mean over seeds."""
    seeds = [scored.metrics for scored in comparison.models[name]]
    rates = [scores.pick(metrics, FALSE_ENTRIES) for metrics in seeds]
    keys = [THIRD_PARTY, f"{THIRD_PARTY}_sd", f"{THIRD_PARTY}_by_seed"]
    headline = dict(zip(keys, [*seed_summary(rates), rates], strict=True))
    return {**headline, "oracle": name in comparison.oracles, **_mean(seeds)}


def write_comparison_csv(path: Path, comparison: Comparison, names: Sequence[str], caveats: Caveats) -> None:
    """One row for each model and family, with every event metric's mean over seeds, as fractions."""
    shared = {"protocol": caveats.header()["protocol"]["id"], "status": status_of(caveats.sentences())}
    rows = [
        {"model": name, "family": family, **shared, **dict(leaves(jsonable(model_summary(comparison, name)[family])))}
        for name in names
        for family in FAMILIES
    ]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    write_text(path, csv_text(columns, ([row.get(column) for column in columns] for row in rows)))


def _paired_metrics(comparison: Comparison) -> list[str]:
    return [metric for metric in PAIRED if metric != MEAN_MAP or comparison.dense_intervals]


def _mean(seeds: Sequence[Any]) -> Any:
    """Over trees of one shape. Counts and names are the same for every seed."""
    first = seeds[0]
    if isinstance(first, Mapping):
        return {key: _mean([seed[key] for seed in seeds]) for key in first}
    if isinstance(first, list):
        return [_mean(column) for column in zip(*seeds, strict=True)]
    return float(np.mean(seeds)) if isinstance(first, float) else first
