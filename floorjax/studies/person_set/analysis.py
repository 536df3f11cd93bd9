"""The person-set study's analysis: counterfactuals, subsets, costs and the verdict."""

import collections
import functools
from typing import Any

from floorjax.base.progress import progress
from floorjax.base.tables import Finding, Table
from floorjax.evaluation.differences import FALSE_ENTRIES, RESPONSE_AP
from floorjax.report.scores import over_seeds
from floorjax.scoring.comparison_report import Analysis
from floorjax.stats.ratios import ratio
from floorjax.studies.config import CHOOSE_ON_DEV
from floorjax.studies.person_set import tables
from floorjax.studies.person_set.conditions import Counterfactual
from floorjax.studies.person_set.costs import cost_tables
from floorjax.studies.person_set.counterfactuals import CONDITIONS
from floorjax.studies.person_set.evidence import evidence_forest, evidence_summary, evidence_table, lines_of
from floorjax.studies.person_set.verdict import MEANINGS, Arms, decide, gather, score_change
from floorjax.studies.results import Results

BASE, POOLED, TEMPORAL = "g_a", "pooled_vision", "temporal_control"
_SIZE_TOLERANCE = 0.05


def analyse(results: Results) -> Analysis:
    """The verdict, and the tables behind it."""
    comparison, variants, headline = results.comparison, results.variants, results.study.record.headline
    summary: dict[str, Any] = {"headline": headline, "verdict": None, "verdict_reasons": [], "evidence": None}
    costs, costs_for_paper = cost_tables(results)
    details, paper_tables = tables.error_tables(comparison, variants), [costs_for_paper]
    if BASE in variants:
        details = [tables.latency_table(comparison, variants, BASE), *details]
        details.append(tables.visibility_table(comparison, variants, BASE))
    if headline in variants:
        summary["counterfactuals"], table = _counterfactuals(results, headline)
        details.insert(0, table)
        paper_tables.append(tables.counterfactuals_for_paper(table, headline))
    chosen = results.config.headline == CHOOSE_ON_DEV and bool(headline) and not results.access
    remarks = [f"Headline chosen on the scored recordings: {headline} had the fewest false entries."] if chosen else []

    leading, forest = [], None
    arms, rules = Arms(BASE, POOLED, TEMPORAL, headline), results.config.verdict
    if set(arms) <= set(variants):
        lines = lines_of(arms, evidence := gather(comparison, arms), rules)
        if results.config.size == "full":
            summary["verdict"], summary["verdict_reasons"] = decide(evidence, rules)
        summary |= {"evidence": evidence_summary(comparison, lines), "verdict_rules": rules.plain()}
        remarks += _unlike_arms(results, arms)
        leading, forest = [evidence_table(comparison, lines)], evidence_forest(arms, lines)
    positives = comparison.models[variants[0]][0].metrics["response"]["denominators"]["recall"]
    counts = {"positives": positives, "recordings": len(results.truth.names), "seeds": len(results.config.seeds)}
    summary["verdict_counts"], verdict = counts, summary["verdict"]
    return Analysis(
        summary=summary,
        finding=Finding(f"Verdict: {verdict or 'none'}", [MEANINGS[verdict], *summary["verdict_reasons"]]),
        leading=leading,
        details=[*details, costs],
        remarks=remarks,
        paper_tables=paper_tables,
        forest=forest,
    )


def _unlike_arms(results: Results, arms: Arms) -> list[str]:
    """A caveat if the person set has more parameters or more supervision than an arm that it is compared with."""
    *rivals, person_set = (results.run(variant) for variant in arms)
    advantages = []
    if (
        min(x.result.trainable_parameters for x in rivals)
        < (1 - _SIZE_TOLERANCE) * person_set.result.trainable_parameters
    ):
        advantages.append("more parameters")
    if person_set.config.loss.addressee and not all(run.config.loss.wearer_addressed for run in rivals):
        advantages.append("the only addressee labels")
    return [f"Arms not like for like: {arms.person_set} has {' and '.join(advantages)}."] if advantages else []


def _counterfactuals(results: Results, headline: str) -> tuple[dict[str, Any], Table]:
    comparison = results.comparison
    counts: collections.Counter[str] = collections.Counter()
    names = {
        condition: results.add_condition(headline, condition, functools.partial(Counterfactual, condition, counts))
        for condition in progress(CONDITIONS, "counterfactuals")
    }
    summary: dict[str, Any] = {
        condition: {
            "third_party_false_entry": over_seeds([x.metrics for x in comparison.models[name]], FALSE_ENTRIES).value,
            "difference": comparison.difference(name, headline, FALSE_ENTRIES)._asdict(),
            "ap_2s_difference": comparison.difference(name, headline, RESPONSE_AP)._asdict(),
            "mean_score_change": score_change(comparison, name, headline),
        }
        for condition, name in names.items()
    }
    summary["wrong_person"] |= {f"rows_{key}": ratio(counts[key], counts["rows"]) for key in ("copied", "removed")}
    return summary, tables.counterfactual_table(comparison, headline, names, summary)
