"""Tables of metrics. A model is a name and one set of metrics a seed, so one run and a study share these."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from floorjax.base.tables import Cell, Number, Table
from floorjax.evaluation.metrics import Metrics
from floorjax.evaluation.operating import HEADLINE, RECALLS, THIRD_PARTY
from floorjax.protocol.events import FAMILIES
from floorjax.report.figures import HORIZON_SECONDS, RATE_NAMES
from floorjax.stats.ratios import seed_summary

Models = Mapping[str, Sequence[Metrics]]
UNITS = "In percent; ± is the sample deviation over seeds, where there are several."
LATENCY_NOTE = (
    "Latency runs from the end of the other's speech to the first cutoff that fires. It is negative where the source "
    "row, just before that end, already fires. The mean counts each miss as a long delay (2 s by default), while P50 "
    "and P95 leave misses out, so the mean can lie above P95."
)


def pick(metrics: Metrics, path: str) -> float:
    """The figure at a dotted path, in which a number indexes a list; NaN below a missing part."""
    found: Any = metrics
    for key in path.split("."):
        if (found := found[int(key) if key.isdigit() else key]) is None:
            return np.nan
    return found


def over_seeds(seeds: Sequence[Metrics], path: str, digits: int = 1) -> Number:
    """The mean and deviation over seeds of the metric at a dotted path, in the unit that suits it."""
    mean, deviation = seed_summary([pick(metrics, path) for metrics in seeds])
    if path.endswith("_ms"):
        return Number(mean, deviation, scale=1, digits=0)
    if path.endswith(("threshold", "per_minute")):
        return Number(mean, deviation, scale=1, digits=3 if path.endswith("threshold") else 1)
    return Number(mean, deviation, digits=digits)


def metric_table(
    name: str, title: str, models: Models, paths: Mapping[str, str], caption: str, digits: int = 1
) -> Table:
    """A table with one row a model, and one column for each heading and metric path in `paths`."""
    rows: list[list[Cell]] = [
        [model, *(over_seeds(seeds, path, digits) for path in paths.values())] for model, seeds in models.items()
    ]
    return Table(name, title, ["model", *paths], rows, f"{caption} {UNITS}".strip())


def headline_table(models: Models, name: str = "headline", title: str = "Headline") -> Table:
    """A table of each model's main metrics: dense mAP, overlap AP, event AP and third-party false entries."""
    paths = {
        "mean mAP": "dense.mean_map",
        "overlap AP": "dense.mean_ap.overlap",
        **{
            f"{f} {label}": f"{f}.{key}"
            for f in FAMILIES
            for label, key in (("mean AP", "mean_ap"), ("2 s AP", "ap_2s"))
        },
        RATE_NAMES[THIRD_PARTY]: f"response.matched.{HEADLINE}.{THIRD_PARTY}",
    }
    return metric_table(name, title, models, paths, "False entries are at matched recall 0.8.")


def horizon_table(name: str, title: str, curves: Mapping[str, tuple[Sequence[Metrics], str]], digits: int = 1) -> Table:
    """A table with one column a horizon. `curves` gives each row's seeds and the path of its list by horizon."""
    rows: list[list[Cell]] = [
        [label, *(over_seeds(seeds, f"{path}.{index}", digits) for index in range(len(HORIZON_SECONDS)))]
        for label, (seeds, path) in curves.items()
    ]
    return Table(name, title, ["", *(f"{seconds:.1f} s" for seconds in HORIZON_SECONDS)], rows, UNITS)


def operating_table(models: Models, family: str, kind: str) -> Table:
    """A table of one family's operating points by recall and model. `kind` is "matched" or "frozen"."""
    first = next(iter(models.values()))[0][family]
    columns = {"threshold": "threshold", "recall achieved": "recall"}
    columns |= {RATE_NAMES[rate]: rate for rate in first["denominators"] if rate != "recall"}
    if family == "response":
        columns |= {"missed": "missed", "mean latency (ms)": "mean_latency_ms"}
        columns |= {"P50 (ms)": "latency_p50_ms", "P95 (ms)": "latency_p95_ms"}
        columns |= {"triggers a minute": "triggers_per_minute"} if kind == "frozen" else {}
    rows: list[list[Cell]] = [
        [model, f"{float(recall):.1f}", *(over_seeds(seeds, f"{family}.{kind}.{key}.{x}") for x in columns.values())]
        for key, recall in RECALLS.items()
        for model, seeds in models.items()
    ]
    point = first[kind][HEADLINE]
    source = "found on the scored recordings, so this is a ranking summary" if kind == "matched" else "saved beforehand"
    caption = (
        f"Thresholds were {source}; they were fitted on {point['fitted_count']} {point['fitted_on']}. "
        f"Recall is over {first['denominators']['recall']} {first['recall_population']}. {UNITS}"
    )
    if family == "response":
        caption += f" {LATENCY_NOTE}"
    title = f"{family.title()} operating points, {kind}"
    return Table(f"{family}_{kind}", title, ["model", "recall", *columns], rows, caption)


def operating_tables(models: Models) -> list[Table]:
    """Each family's matched operating points, and its frozen ones for the models that have saved thresholds."""
    calibrated = {name: seeds for name, seeds in models.items() if seeds[0]["response"]["frozen"]}
    kinds = {"matched": models, "frozen": calibrated}
    return [operating_table(those, family, kind) for family in FAMILIES for kind, those in kinds.items() if those]


def basis_lines(models: Models) -> list[str]:
    """What the models' event figures rest on: positives, recordings, seeds, and the recall at frozen thresholds."""
    first = next(iter(models.values()))[0]
    response, counts = first["response"], first["response"]["denominators"]
    seeds = " or ".join(str(count) for count in sorted({len(own) for own in models.values()}))
    lines = [
        f"Positives: {counts['recall']} {response['recall_population'].removeprefix('all ')}. "
        f"Third-party negatives: {counts[THIRD_PARTY]}. Recordings: {len(first['by_recording'])}. Seeds: {seeds}."
    ]
    path = f"response.frozen.{HEADLINE}.recall"
    by_recall = collections.defaultdict(list)
    for name, own in models.items():
        if own[0]["response"]["frozen"]:
            by_recall[str(Number(over_seeds(own, path).value))].append(name)
    if by_recall:
        recalls = (
            f"{recall} ({', '.join(names)})" if len(by_recall) > 1 else recall for recall, names in by_recall.items()
        )
        lines.append(f"Recall achieved by the frozen thresholds for 80%: {'; '.join(recalls)}.")
    return lines


def scored_events_table(metrics: Metrics) -> Table:
    """A table of how many events of each family were scored, censored, dropped and excluded."""
    rows: list[list[Cell]] = []
    for family in FAMILIES:
        own = metrics[family]
        counts = {
            "scored": own["events"],
            "of which censored": own["censored"],
            "with a whole 2 s window": own["events_by_horizon"][-1],
            "of which positive": own["positives_by_horizon"][-1],
            **{f"denominator of {RATE_NAMES.get(rate, rate)}": count for rate, count in own["denominators"].items()},
            "dropped: no valid forecast": own["dropped"],
            **{f"excluded: {reason}": count for reason, count in own["excluded"].items()},
        }
        rows += [[family, label, count] for label, count in counts.items()]
    return Table("scored_events", "Event counts", ["family", "events", "count"], rows)


def recordings_table(metrics: Metrics) -> Table:
    """A table of each recording's mean mAP, 2 s APs and event counts."""
    columns = ["recording", "mean mAP", *(f"{family} {what}" for family in FAMILIES for what in ("2 s AP", "events"))]
    rows = [
        [name, *(figure if isinstance(figure, int) else Number(figure) for figure in figures.values())]
        for name, figures in metrics["by_recording"].items()
    ]
    return Table("recordings", "By recording", columns, rows, "In percent. All views of a recording are pooled.")
