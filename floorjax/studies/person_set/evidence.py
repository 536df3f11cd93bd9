"""The differences behind the verdict: as a table, for the summary, and as a forest plot."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from floorjax.base.tables import UNDEFINED, Cell, Number, Table
from floorjax.evaluation.comparison import Comparison
from floorjax.evaluation.differences import FALSE_ENTRIES, FALSE_STOPS, LATENCY, RESPONSE_AP
from floorjax.report.comparison import PAIRED, with_interval
from floorjax.report.paper.collect import FOREST_KEY
from floorjax.report.paper.source import Difference, Forest
from floorjax.stats.bootstrap import Estimate
from floorjax.studies.config import VerdictRules
from floorjax.studies.person_set.verdict import CONTROL_CONDITIONS, Arms, Evidence, Guard, guards, under

CONDITION_NAMES = {
    "removed": "tracks removed",
    "zeroed": "tracks zeroed",
    "time_shifted": "time-shifted",
    "wrong_person": "wrong person",
}


class Line(NamedTuple):
    """One difference behind the verdict."""

    key: str  # in the summary
    model: str
    minus: str
    metric: str  # for yield recall FALSE_STOPS, which has the same events
    difference: Estimate
    guard: Guard | None = None

    @property
    def scale(self) -> float:
        """To points, or to ms."""
        return 1 if self.metric == LATENCY else 100

    @property
    def is_open(self) -> bool:
        """Whether it has an interval that holds 0."""
        return self.difference.low <= 0 <= self.difference.high


def lines_of(arms: Arms, evidence: Evidence, rules: VerdictRules) -> list[Line]:
    """The gains, the controls, and then the guards."""
    metrics = {"latency": LATENCY, "yield_recall": FALSE_STOPS, "response_ap": RESPONSE_AP}
    return [
        Line("pooled_gain", arms.pooled, arms.base, FALSE_ENTRIES, evidence.pooled_gain),
        Line("person_gain", arms.person_set, arms.base, FALSE_ENTRIES, evidence.person_gain),
        *(Line(name, arms.person_set, name, FALSE_ENTRIES, found) for name, found in evidence.controls.items()),
        *(
            Line(key, arms.person_set, arms.base, metric, guard.difference, guard)
            for (key, metric), guard in zip(metrics.items(), guards(evidence, rules), strict=True)
        ),
    ]


def recordings_needed(comparison: Comparison, line: Line) -> float:
    """About how many recordings would make the observed difference detectable; infinite if the seeds prevent it."""
    growth, recordings = line.difference.growth_needed, comparison.draws(line.metric).recordings
    return math.ceil(round(growth * recordings, 6)) if math.isfinite(growth) else growth


def evidence_summary(comparison: Comparison, lines: Sequence[Line]) -> dict[str, Any]:
    """Each difference for summary.json; an open one with what it would take to settle it."""
    summary = {line.key: line.difference._asdict() for line in lines}
    for line in (line for line in lines if line.is_open):
        summary[line.key] |= {"detectable": line.difference.detectable}
        summary[line.key] |= {"recordings_needed": recordings_needed(comparison, line)}
    return summary


def evidence_table(comparison: Comparison, lines: Sequence[Line]) -> Table:
    """Each difference, whether it is credible, and what would settle it if not."""
    rows: list[list[Cell]] = []
    for line in lines:
        found, guard = line.difference, line.guard
        worse = guard.credibly_worse if guard else found.credibly_positive
        reading = UNDEFINED if not found.defined else "no" if line.is_open else "worse" if worse else "better"
        metric = (guard.metric + " (ms)" * (line.metric == LATENCY)) if guard else PAIRED[line.metric]
        power: list[Cell] = [None, None]
        if line.is_open:
            needed = recordings_needed(comparison, line)
            power = [Number(found.detectable, scale=line.scale), int(needed) if math.isfinite(needed) else "no number"]
        models = [comparison.shown(line.model), comparison.shown(line.minus)]
        rows.append([*models, metric, with_interval(found, line.metric), reading, *power, found.undefined_draws])
    columns = [
        "model",
        "minus",
        "metric",
        "difference",
        "credible",
        "detectable",
        "recordings needed",
        "undefined draws",
    ]
    caption = (
        "In points, at matched recall 0.8. Where a difference is not credible, the table gives the smallest one that "
        "this data could have detected with 80% power, and about how many recordings the observed one would need. No "
        f"number will do where the seeds differ too much. {comparison.method}"
    )
    return Table("evidence", "The comparisons behind the verdict", columns, rows, caption)


def evidence_forest(arms: Arms, lines: Sequence[Line]) -> Forest:
    """The false entries on one axis, and the guards with their margins on two more."""
    conditions = {under(arms.person_set, condition): CONDITION_NAMES[condition] for condition in CONTROL_CONDITIONS}
    axes = {FALSE_ENTRIES: "Third-party false entries (points)", LATENCY: "Guard (ms)"}
    panels: dict[str, list[Difference]] = {axes[FALSE_ENTRIES]: [], "Guards (points)": [], axes[LATENCY]: []}
    for line in lines:
        fields: dict[str, Any] = {"model": line.model, "minus": line.minus}
        if line.minus in conditions:
            fields |= {"minus": line.model, "condition": conditions[line.minus]}
        if guard := line.guard:
            fields |= {"metric": guard.metric[0].upper() + guard.metric[1:], "margin": line.scale * guard.limit}
        panels[axes.get(line.metric, "Guards (points)")].append(Difference.of(line.difference, line.scale, **fields))
    caption = f"The differences behind the verdict. {FOREST_KEY} Guards are against G+A; triangles are margins."
    return Forest(caption=caption, panels=panels, complete=True)
