"""The person-set study's own tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from floorjax.base.tables import Cell, Finding, Number, Table
from floorjax.evaluation.comparison import FALSE_ENTRIES, LATENCY, RESPONSE_AP, Comparison
from floorjax.evaluation.event_scores import resampled_ap
from floorjax.evaluation.operating import HEADLINE, yield_recall_at_rate_of
from floorjax.report.comparison import with_interval
from floorjax.report.scores import UNITS, over_seeds
from floorjax.stats.bootstrap import Estimate
from floorjax.stats.ratios import seed_summary
from floorjax.studies.person_set import subsets
from floorjax.studies.person_set.verdict import MEANINGS, Arms, Evidence


def verdict_finding(verdict: str | None, reasons: Sequence[str]) -> Finding:
    """The verdict, what it means and the reasons for it, as a finding for the report."""
    return Finding(f"Verdict: {verdict or 'none'}", [MEANINGS[verdict], *reasons])


def evidence_summary(evidence: Evidence) -> dict[str, Any]:
    """Every difference behind the verdict, controls included, as plain dicts for summary.json."""
    *gains, controls = evidence._asdict().items()
    return {name: difference._asdict() for name, difference in (*gains, *controls[1].items())}


def evidence_table(comparison: Comparison, arms: Arms, evidence: Evidence) -> Table:
    """A table of the paired differences behind the verdict, and whether each is credible."""
    entries, shown = "third-party false entries", comparison.shown

    def row(name: str, other: str, metric: str, difference: Estimate, lower_is_better: bool = True) -> list[Cell]:
        credible = difference.credibly_negative or difference.credibly_positive
        reading = "better" if difference.credibly_negative == lower_is_better else "worse"
        number = with_interval(difference, LATENCY if difference is evidence.latency else "")
        return [shown(name), shown(other), metric, number, reading if credible else "no", difference.undefined_draws]

    rows = [
        row(arms.pooled, arms.base, entries, evidence.pooled_gain),
        row(arms.person_set, arms.base, entries, evidence.person_gain),
        row(arms.person_set, arms.base, "mean latency (ms)", evidence.latency),
        row(arms.person_set, arms.base, "yield recall", evidence.yield_recall, lower_is_better=False),
        *(row(arms.person_set, name, entries, difference) for name, difference in evidence.controls.items()),
    ]
    columns = ["model", "minus", "metric", "difference", "credible", "undefined draws"]
    caption = f"In points, at matched recall 0.8. {comparison.method}"
    return Table("evidence", "The comparisons behind the verdict", columns, rows, caption)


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


def latency_table(comparison: Comparison, names: Sequence[str], base: str) -> Table:
    """A table of each model's response latency, and of its yield recall at the false stop rate of `base`."""
    rows: list[list[Cell]] = []
    for name, (shown, seeds) in zip(names, comparison.metrics(names).items(), strict=True):
        pairs = zip(comparison.events(name, "yield"), comparison.events(base, "yield"), strict=True)
        recalls = [yield_recall_at_rate_of(own, theirs, comparison.draws[:1])[0] for own, theirs in pairs]
        keys = ("mean_latency_ms", "missed", "latency_p50_ms", "latency_p95_ms")
        latencies = (over_seeds(seeds, f"response.matched.{HEADLINE}.{key}") for key in keys)
        rows.append([shown, *latencies, Number(*seed_summary(recalls))])
    columns = ["model", "mean latency (ms)", "missed", "P50 (ms)", "P95 (ms)", "yield recall"]
    caption = (
        f"Latency is at matched recall 0.8. Yield recall is at the false stop rate that {base} has at 0.8. {UNITS}"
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
        rates = {
            name: [subsets.false_entries_within(scored, subset, comparison.draws) for scored in comparison.events(name)]
            for name in names
        }
        for name in names:
            inside = [scored.where(subset(scored.events)) for scored in comparison.events(name)]
            precision = Number(*seed_summary([resampled_ap(scored, comparison.draws[:1])[0] for scored in inside]))
            rate = Number(*seed_summary([by_draw[0] for by_draw in rates[name]]))
            gap = with_interval(comparison.paired(rates[name], rates[base])) if name != base else None
            rows.append([label, len(inside[0].events), comparison.shown(name), precision, rate, gap])
    columns = ["subset", "events", "model", "response 2 s AP", "third-party false entries", "difference"]
    caption = f"Thresholds are matched at recall 0.8 inside each subset. Differences are from {base}. {UNITS}"
    return Table("visibility", "Visibility-conditioned subsets", columns, rows, caption)
