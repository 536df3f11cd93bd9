"""The person-set study's own tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from floorjax.base.tables import Cell, Number, Table
from floorjax.evaluation.comparison import Comparison
from floorjax.evaluation.differences import FALSE_ENTRIES, RESPONSE_AP, paired
from floorjax.evaluation.event_scores import resampled_ap
from floorjax.evaluation.operating import HEADLINE, yield_recall_at_rate_of
from floorjax.report.comparison import with_interval
from floorjax.report.paper.source import Column, PaperTable, Row
from floorjax.report.scores import LATENCY_NOTE, UNITS, over_seeds
from floorjax.stats.ratios import seed_summary
from floorjax.studies.person_set import subsets
from floorjax.studies.person_set.evidence import CONDITION_NAMES


def counterfactual_table(
    comparison: Comparison, headline: str, names: Mapping[str, str], summary: Mapping[str, Any]
) -> Table:
    """A table of how the headline model's false entries and response AP change under each counterfactual."""
    rows: list[list[Cell]] = []
    for condition, name in {"unchanged": headline, **names}.items():
        (seeds,) = comparison.metrics([name]).values()
        rows.append([condition])
        for metric in (FALSE_ENTRIES, RESPONSE_AP):
            gap = with_interval(comparison.difference(name, headline, metric)) if name != headline else None
            rows[-1] += [over_seeds(seeds, metric), gap]
        rows[-1].append(Number(summary[condition]["mean_score_change"]) if name != headline else None)
    columns = [
        "condition",
        "third-party false entries",
        "difference",
        "response 2 s AP",
        "AP difference",
        "score change",
    ]
    copied, removed = (Number(summary["wrong_person"][f"rows_{key}"]) for key in ("copied", "removed"))
    caption = (
        "Frozen checkpoints, with thresholds matched anew at recall 0.8. Score change is the mean absolute change of "
        f"the 2 s response score. Wrong person copied another track in {copied}% of the rows, and removed a floor "
        f"holder who was alone in view in {removed}%. {UNITS}"
    )
    return Table("counterfactuals", f"Counterfactuals: {comparison.shown(headline)}", columns, rows, caption)


def counterfactuals_for_paper(table: Table, headline: str) -> PaperTable:
    """The same table, narrowed to a column's width unless the user chooses more."""
    headings = {
        "third_party": "False entries",
        "difference": "Δ [95% CI]",
        "response_ap": "Response 2 s AP",
        "ap_difference": "Δ AP [95% CI]",
        "score_change": "Score change",
    }
    return PaperTable(
        name="counterfactuals",
        caption="Third-party false entries (%) of the frozen {0} on changed tracks, at matched recall 0.8.",
        stub="Condition",
        columns=[Column(key=key, heading=x, shown=key in ("third_party", "difference")) for key, x in headings.items()],
        rows=[
            Row.of(CONDITION_NAMES.get(str(label), str(label)).capitalize(), dict(zip(headings, cells, strict=True)))
            for label, *cells in table.rows
        ],
        subjects=[headline],
    )


def latency_table(comparison: Comparison, names: Sequence[str], base: str) -> Table:
    """A table of each model's response latency, and of its yield recall at the false stop rate of `base`."""
    rows: list[list[Cell]] = []
    for name, (shown, seeds) in zip(names, comparison.metrics(names).items(), strict=True):
        pairs = zip(comparison.events(name, "yield"), comparison.events(base, "yield"), strict=True)
        recalls = [yield_recall_at_rate_of(own, theirs)[0] for own, theirs in pairs]
        keys = ("mean_latency_ms", "missed", "latency_p50_ms", "latency_p95_ms")
        latencies = (over_seeds(seeds, f"response.matched.{HEADLINE}.{key}") for key in keys)
        rows.append([shown, *latencies, Number(*seed_summary(recalls))])
    columns = ["model", "mean latency (ms)", "missed", "P50 (ms)", "P95 (ms)", "yield recall"]
    caption = (
        f"Latency is at matched recall 0.8. Yield recall is at the false stop rate that {base} has at 0.8. {UNITS} "
        f"{LATENCY_NOTE}"
    )
    return Table("latency", "Response latency and yield recall", columns, rows, caption)


def error_tables(comparison: Comparison, names: Sequence[str]) -> list[Table]:
    """Two tables, of third-party false entries and of misses, by situation and model."""
    titles = {"false_entries": "Third-party false entries", "misses": "Addressed responses that do not fire"}
    rows: dict[str, list[list[Cell]]] = {kind: [] for kind in titles}
    for stratum, subset in subsets.STRATA.items():
        found = [[subsets.errors_in(scored, subset) for scored in comparison.events(name)] for name in names]
        for kind, own in rows.items():
            rates = (Number(*seed_summary([errors[kind][1] for errors in seeds])) for seeds in found)
            own.append([stratum, found[0][0][kind][0], *rates])
    caption = (
        "At the threshold for recall 0.8 overall. The backchannel proxy is a run of at most 1 s; the interruption "
        f"proxy is a longer one that began in the wearer's speech. The wearer never counts as in view. {UNITS}"
    )
    columns = ["situation", "events", *map(comparison.shown, names)]
    return [
        Table(f"{kind}_by_situation", f"{title}, by situation", columns, rows[kind], caption)
        for kind, title in titles.items()
    ]


def visibility_table(comparison: Comparison, names: Sequence[str], base: str) -> Table:
    """A table of response AP and third-party false entries, by who is in view and by model."""
    rows: list[list[Cell]] = []
    for label, subset in subsets.VISIBILITY.items():
        within = {name: [scored.where(subset(scored.events)) for scored in comparison.events(name)] for name in names}
        draws = comparison.draws_among(within[base][0], FALSE_ENTRIES)
        rates = {name: [comparison.resample(x, FALSE_ENTRIES, draws) for x in seeds] for name, seeds in within.items()}
        for name, inside in within.items():
            precision = Number(*seed_summary([resampled_ap(scored)[0] for scored in inside]))
            rate = Number(*seed_summary([by_draw[0] for by_draw in rates[name]]))
            gap = with_interval(paired(rates[name], rates[base], draws)) if name != base else None
            rows.append([label, len(inside[0].events), comparison.shown(name), precision, rate, gap])
    columns = ["subset", "events", "model", "response 2 s AP", "third-party false entries", "difference"]
    caption = f"Thresholds are matched at recall 0.8 inside each subset. Differences are from {base}. {UNITS}"
    return Table("visibility", "Visibility-conditioned subsets", columns, rows, caption)
