"""The floor diagnostics' analysis: timing, objective and addressee, and which readings hold."""

from collections.abc import Mapping

import numpy as np

from floorjax.base.progress import progress
from floorjax.base.tables import Cell, Finding, Number, Table
from floorjax.evaluation.differences import RESPONSE_AP, paired
from floorjax.evaluation.event_scores import event_scores, ranking_metrics
from floorjax.evaluation.rows import restricted
from floorjax.evaluation.timing import STEPS, timing_steps
from floorjax.evaluation.truth import Truth
from floorjax.protocol.events import FAMILIES
from floorjax.report.comparison import with_interval
from floorjax.report.paper.collect import FOREST_KEY
from floorjax.report.paper.source import Difference, Forest
from floorjax.report.scores import UNITS
from floorjax.scoring.comparison_report import Analysis
from floorjax.stats.bootstrap import Estimate
from floorjax.stats.ratios import seed_summary
from floorjax.studies.results import Results

DENSE, DIRECT = "dense-readout", "aggregate-visible"
CONTROL, ADDRESSEE = "aggregate-visible-address-control", "aggregate-visible-addressee"
READINGS = {
    "only_timing": "Only the later timing helps, so the difficulty is foreseeing the boundary",
    "objective": "The event readout helps, so the dense objective is the wrong target",
    "addressee": "The addressee channel beats both other probes, so models lack who is being addressed",
    "nothing": "Nothing helps, so the task definition needs another look",
}
_WORDS = {True: "holds", False: "does not hold", None: "cannot be told from what was run"}


def analyse(results: Results) -> Analysis:
    """Measures the gain in response AP from timing, objective and addressee, and reports which readings hold."""
    comparison, present = results.comparison, set(results.variants)
    gains, timing_table = _timing(results)
    pairs = {"objective": (DIRECT, DENSE), "addressee": (ADDRESSEE, DIRECT), "addressee control": (ADDRESSEE, CONTROL)}
    if not results.truth.has_addressees:
        pairs = {"objective": pairs["objective"]}
    probe = DIRECT if DIRECT in present else results.variants[0]
    evidence = {"timing": gains[probe]}
    evidence |= {
        name: comparison.difference(*pair, RESPONSE_AP) for name, pair in pairs.items() if set(pair) <= present
    }
    readings = read(evidence if results.config.size == "full" else {})

    described = {"timing": f"{comparison.shown(probe)}: score after the boundary minus before"}
    described |= {name: " minus ".join(map(comparison.shown, pair)) for name, pair in pairs.items()}
    rows: list[list[Cell]] = [[name, described[name], with_interval(gain)] for name, gain in evidence.items()]
    caption = f"Response 2 s AP, in points. A change helps if its interval lies above 0. {comparison.method}"
    finding = Finding("Readings", [f"{READINGS[key]}: {_WORDS[holds]}." for key, holds in readings.items()])
    table = Table("evidence", "The comparisons behind the readings", ["change", "models", "difference"], rows, caption)
    lines = [Difference.of(gain, model=probe, minus=probe, metric=name.capitalize()) for name, gain in evidence.items()]
    panels = {"Gain in response 2 s AP (points)": lines}
    forest = Forest(caption=f"What each change gains. {FOREST_KEY}", panels=panels, complete=True)
    summary = {"readings": readings, "evidence": {name: gain._asdict() for name, gain in evidence.items()}}
    remarks = ["The addressee channel is privileged, and for analysis only."] if ADDRESSEE in present else []
    return Analysis(
        summary=summary, finding=finding, leading=[table], details=[timing_table], remarks=remarks, forest=forest
    )


def read(evidence: Mapping[str, Estimate]) -> dict[str, bool | None]:
    """Whether each reading holds, or None where that depends on a comparison that is missing or undefined."""

    def helps(name: str) -> bool | None:
        return evidence[name].credibly_positive if name in evidence and evidence[name].defined else None

    def every(*conditions: bool | None) -> bool | None:
        return False if False in conditions else None if None in conditions else True

    def no(condition: bool | None) -> bool | None:
        return None if condition is None else not condition

    timing, objective, addressee = (
        helps("timing"),
        helps("objective"),
        every(helps("addressee"), helps("addressee control")),
    )
    return {
        "only_timing": every(timing, no(objective), no(addressee)),
        "objective": objective,
        "addressee": addressee,
        "nothing": every(no(timing), no(objective), no(addressee)),
    }


def _timing(results: Results) -> tuple[dict[str, Estimate], Table]:
    """Each variant's gain in response AP from seeing the boundary, and the whole decomposition."""
    comparison, later = results.comparison, Truth(results.data, results.truth.names, "post", results.access)
    gains: dict[str, Estimate] = {}
    rows: list[list[Cell]] = []
    for variant in progress(results.variants, "timing"):
        by_seed = (restricted(results.forecasts(variant, seed), comparison.rows) for seed in results.config.seeds)
        posts = [{family: event_scores(later, forecasts, family) for family in FAMILIES} for forecasts in by_seed]
        for family in FAMILIES:
            both, draws = (
                zip(comparison.events(variant, family), posts, strict=True),
                comparison.draws(f"{family}.ap_2s"),
            )
            steps = np.array([timing_steps(pre, post[family], draws) for pre, post in both])
            gain = paired(list(steps[:, 2]), list(steps[:, 1]), draws)
            gains.setdefault(variant, gain)
            task = [ranking_metrics(post[family]) for post in posts]
            figures = [*steps[:, :, 0].T, [metrics["ap_2s"] for metrics in task]]
            rows.append(
                [comparison.shown(variant), family, *(Number(*seed_summary(x)) for x in figures), with_interval(gain)]
            )
            before = comparison.models[variant][0].metrics[family]
            rows[-1] += [Number(metrics["prevalence_by_horizon"][-1]) for metrics in (before, task[0])]
    columns = ["model", "family", *STEPS, "post-boundary task", "gain from the boundary", "prevalence before", "after"]
    caption = (
        "2 s AP of the same saved predictions. This splits up the difficulty; it is no ranking, because the two "
        "tasks have other events. The shared anchors keep their pre-boundary labels, so the gain is the later score's "
        f"alone. {UNITS}"
    )
    return gains, Table("timing", "Timing: a decomposition", columns, rows, caption)
