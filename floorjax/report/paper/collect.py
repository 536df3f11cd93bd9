"""The paper's tables and figures that every comparison of models has."""

from collections.abc import Mapping, Sequence

from floorjax.base.tables import Cell, Number
from floorjax.evaluation.comparison import MEAN_MAP, Comparison
from floorjax.evaluation.differences import FALSE_ENTRIES, FALSE_STOPS, LATENCY, RESPONSE_AP, YIELD_AP
from floorjax.evaluation.operating import HEADLINE, THIRD_PARTY
from floorjax.protocol.events import FAMILIES
from floorjax.report.comparison import PAIRED, Pair, with_interval
from floorjax.report.figures import CURVE_RECALLS, RATE_NAMES, mean_error_curve
from floorjax.report.paper.cases import boundary_strip
from floorjax.report.paper.source import MAIN, Column, Curves, Difference, Forest, PaperTable, Row, Source, defined
from floorjax.report.scores import over_seeds

FOREST_KEY = "Lines are 95% intervals; filled marks exclude 0."
_MATCHED, _FROZEN = f"response.matched.{HEADLINE}", f"response.frozen.{HEADLINE}"
# By key: the heading and the metric. "difference" comes after the headline metric.
_MAIN_COLUMNS = {
    "third_party": ("Third-party false entries", FALSE_ENTRIES),
    "response_ap": ("Response 2 s AP", RESPONSE_AP),
    "false_entries": ("All false entries", f"{_MATCHED}.false_entry"),
    "latency": ("Mean latency (ms)", LATENCY),
    "yield_ap": ("Yield 2 s AP", YIELD_AP),
    "mean_map": ("Mean mAP", MEAN_MAP),
    "third_party_70": ("Third-party, recall 70", f"response.matched.recall_70.{THIRD_PARTY}"),
    "third_party_90": ("Third-party, recall 90", f"response.matched.recall_90.{THIRD_PARTY}"),
    "short_resumes": ("Short-resume triggers", f"{_MATCHED}.short_resume_trigger"),
    "false_stops": ("False stops", FALSE_STOPS),
    "frozen_recall": ("Frozen recall", f"{_FROZEN}.recall"),
    "frozen_third_party": ("Frozen third-party", f"{_FROZEN}.{THIRD_PARTY}"),
    "triggers": ("Triggers a minute", f"{_FROZEN}.triggers_per_minute"),
}
_USUAL_COLUMNS = ("third_party", "response_ap", "latency", "yield_ap", "mean_map")
_MODELS_BY_RECORDING = 2


def usual_source(
    comparison: Comparison, title: str, caveats: Sequence[str], names: Sequence[str], pairs: Sequence[Pair], focus: str
) -> Source:
    """Counts, the main table, differences by recording, the curves, a forest plot and the strip.

    Differences are from the model that the first pair subtracts. `focus` is the model that the paper is about.
    """
    reference = pairs[0][1] if pairs else None
    tables = [_counts(comparison, names[0]), _main(comparison, names, reference)]
    if reference:
        tables.append(_by_recording(comparison, names, reference, focus))
    return Source(
        title=title,
        caveats=caveats,
        method=comparison.method if pairs else "",
        models=names,
        oracles=[name for name in names if name in comparison.oracles],
        tables=tables,
        curves=_curves(comparison, names),
        forest=usual_forest(comparison, pairs) if pairs else None,
        strip=boundary_strip(comparison, names, list(dict.fromkeys([focus, reference or focus]))),
    )


def usual_forest(comparison: Comparison, pairs: Sequence[Pair]) -> Forest:
    """Each pair's difference in the headline metric."""
    metric = comparison.headline_metric
    lines = [
        Difference.of(comparison.difference(name, other, metric), model=name, minus=other) for name, other in pairs
    ]
    label = PAIRED[metric][0].upper() + PAIRED[metric][1:]
    return Forest(caption=f"Paired differences. {FOREST_KEY}", panels={f"{label} (points)": lines})


def metric_rows(comparison: Comparison, names: Sequence[str], paths: Mapping[str, str], digits: int = 1) -> list[Row]:
    """A row for each model, with the mean and deviation of each metric under its column's key."""
    return [
        Row.of(name, {key: over_seeds(seeds, path, digits) for key, path in paths.items()}, model=True)
        for name, seeds in zip(names, comparison.metrics(names).values(), strict=True)
    ]


def _main(comparison: Comparison, names: Sequence[str], reference: str | None) -> PaperTable:
    metric, rows = (
        comparison.headline_metric,
        metric_rows(comparison, names, {k: x[1] for k, x in _MAIN_COLUMNS.items()}),
    )
    usual = [key for key in _USUAL_COLUMNS if key != "third_party" or comparison.truth.has_addressees]
    columns = [Column(key=key, heading=heading, shown=key in usual) for key, (heading, _) in _MAIN_COLUMNS.items()]
    caption = "Scores (%) at matched recall 0.8"
    caption += "; mean ± deviation over seeds." if any(len(comparison.models[name]) > 1 for name in names) else "."
    if reference:
        for row in rows:
            gap = with_interval(comparison.difference(row.label, reference, metric))
            row.cells["difference"] = str(gap) if row.label != reference else ""
        columns.insert(1 + list(_MAIN_COLUMNS).index(usual[0]), Column(key="difference", heading="Δ [95% CI]"))
        caption += f" Δ: {PAIRED[metric]} minus those of {{0}}."
    subjects = [reference] if reference else []
    return PaperTable(name=MAIN, caption=caption, stub="Model", columns=columns, rows=rows, subjects=subjects)


def _counts(comparison: Comparison, name: str) -> PaperTable:
    metrics = comparison.models[name][0].metrics
    counts: dict[str, dict[str, Cell]] = {
        "Scored": {family: metrics[family]["events_by_horizon"][-1] for family in FAMILIES},
        "Positive": {family: metrics[family]["positives_by_horizon"][-1] for family in FAMILIES},
    }
    if comparison.truth.has_addressees:
        response = metrics["response"]["denominators"]
        counts["Addressed responses"] = {"response": response["recall"], "yield": None}
        counts["Third-party negatives"] = {"response": response[THIRD_PARTY], "yield": None}
    counts["Cut short or no input"] = {
        family: metrics[family]["events"] + metrics[family]["dropped"] - metrics[family]["events_by_horizon"][-1]
        for family in FAMILIES
    }
    counts["Excluded anchors"] = {family: sum(metrics[family]["excluded"].values()) for family in FAMILIES}
    return PaperTable(
        name="event_counts",
        caption=f"Events in the {len(comparison.truth.names)} scored recordings, at the 2 s horizon.",
        stub="Events",
        columns=[Column(key=family, heading=family.title()) for family in FAMILIES],
        rows=[Row.of(label, cells) for label, cells in counts.items()],
    )


def _by_recording(comparison: Comparison, names: Sequence[str], reference: str, focus: str) -> PaperTable:
    metric, others = comparison.headline_metric, [name for name in names if name != reference]
    own = {name: comparison.by_recording(name, reference, metric) for name in others}
    rows = [Row.of(x, {name: Number(own[name][x]) for name in others}) for x in comparison.truth.names]
    rows = [row for row in rows if set(row.cells.values()) != {str(Number(None))}]
    rows.append(Row.of("All", {name: with_interval(comparison.difference(name, reference, metric)) for name in others}))
    shown = others if len(others) <= _MODELS_BY_RECORDING or focus == reference else [focus]
    return PaperTable(
        name="sessions",
        caption=f"Each recording's difference from {{0}} in {PAIRED[metric]} (points).",
        stub="Recording",
        columns=[Column(key=name, model=True, shown=name in shown) for name in others],
        rows=rows,
        subjects=[reference],
    )


def _curves(comparison: Comparison, names: Sequence[str]) -> Curves:
    rate = THIRD_PARTY if comparison.truth.has_addressees else "false_entry"
    return Curves(
        rate=RATE_NAMES[rate],
        population=comparison.models[names[0]][0].metrics["response"]["recall_population"],
        recalls=[100 * float(recall) for recall in CURVE_RECALLS],
        by_model={name: list(map(defined, 100 * mean_error_curve(comparison.events(name), rate))) for name in names},
    )
