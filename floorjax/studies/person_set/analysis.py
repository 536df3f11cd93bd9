"""The person-set study's analysis: counterfactuals, subsets, costs and the verdict."""

import collections
import functools
import resource
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from floorjax.base.progress import progress
from floorjax.base.tables import Cell, Number, Table
from floorjax.evaluation.comparison import FALSE_ENTRIES, RESPONSE_AP
from floorjax.report.document import Part
from floorjax.stats.ratios import ratio
from floorjax.studies.config import CHOOSE_ON_DEV
from floorjax.studies.person_set import tables
from floorjax.studies.person_set.conditions import Counterfactual
from floorjax.studies.person_set.costs import Costs, measure_costs
from floorjax.studies.person_set.counterfactuals import CONDITIONS
from floorjax.studies.person_set.verdict import Arms, decide, gather
from floorjax.studies.results import Analysis, Results

BASE, POOLED, TEMPORAL = "g_a", "pooled_vision", "temporal_control"


def analyse(results: Results) -> Analysis:
    """The verdict, and the tables behind it."""
    comparison, variants, headline = results.comparison, results.variants, results.study.record.headline
    summary: dict[str, Any] = {"headline": headline}
    details = tables.error_tables(comparison, variants)
    if BASE in variants:
        details = [tables.latency_table(comparison, variants, BASE), *details]
        details.append(tables.visibility_table(comparison, variants, BASE))
    if headline in variants:
        summary["counterfactuals"], table = _counterfactuals(results, headline)
        details.insert(0, table)
    details.append(_costs_table(results, variants))

    arms = Arms(BASE, POOLED, TEMPORAL, headline)
    evidence = gather(comparison, arms) if set(arms) <= set(variants) else None
    verdict, reasons = decide(evidence) if evidence and results.config.size == "full" else (None, [])
    summary |= {
        "verdict": verdict,
        "verdict_reasons": reasons,
        "evidence": evidence and tables.evidence_summary(evidence),
    }
    leading: list[Part] = [
        tables.verdict_finding(verdict, reasons),
        *([tables.evidence_table(comparison, arms, evidence)] if evidence else []),
    ]
    chosen = results.config.headline == CHOOSE_ON_DEV and bool(headline) and not results.access
    remarks = [f"The headline variant, {headline}, was chosen on the scored recordings."] if chosen else []
    return Analysis(summary, leading, details, remarks)


def _counterfactuals(results: Results, headline: str) -> tuple[dict[str, Any], Table]:
    comparison = results.comparison
    counts: collections.Counter[str] = collections.Counter()
    names = {
        condition: results.add_condition(headline, condition, functools.partial(Counterfactual, condition, counts))
        for condition in progress(CONDITIONS, "counterfactuals")
    }
    summary: dict[str, Any] = {}
    for condition, name in names.items():
        pairs = zip(comparison.events(name), comparison.events(headline), strict=True)
        shifts = [np.abs(changed.scores[:, -1] - factual.scores[:, -1]) for changed, factual in pairs]
        summary[condition] = {
            "third_party_false_entry": np.mean(
                [scored.by_draw(FALSE_ENTRIES)[0] for scored in comparison.models[name]]
            ),
            "difference": comparison.difference(name, headline, FALSE_ENTRIES)._asdict(),
            "ap_2s_difference": comparison.difference(name, headline, RESPONSE_AP)._asdict(),
            "mean_score_change": ratio(np.sum(shifts), np.size(shifts)),
        }
    summary["wrong_person"] |= {f"rows_{key}": ratio(counts[key], counts["rows"]) for key in ("copied", "removed")}
    return summary, tables.counterfactual_table(comparison, headline, names, summary)


def _costs_table(results: Results, variants: Sequence[str]) -> Table:
    """Times differ from call to call, so they stay out of the summary."""
    measured: dict[object, Costs] = {}
    rows: list[list[Cell]] = []
    for variant in progress(variants, "timing"):
        run, names = results.members(variant, results.config.seeds[0])[0]
        if run.config.model not in measured:
            measured[run.config.model] = measure_costs(run, results.data, names)
        p50, p95, rate, memory = measured[run.config.model]
        figures: list[Cell] = [
            Number(p50, scale=1, digits=2),
            Number(p95, scale=1, digits=2),
            round(rate),
            Number(memory, scale=1, digits=2),
        ]
        rows.append([results.comparison.shown(variant), run.result.trainable_parameters, *figures])
    process_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    columns = ["model", "trainable parameters", "P50 (ms)", "P95 (ms)", "rows a second", "peak memory (MiB)"]
    caption = (
        "Times and peak memory are for one decision from ready features; throughput is offline, in batches. "
        f"Trained on {len(run.result.devices)} x {run.result.devices[0]}. This process peaked at {process_mib} MiB."
    )
    return Table("costs", "Size and speed", columns, rows, caption)
