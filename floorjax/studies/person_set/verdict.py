"""The verdict on the research question, from paired differences alone."""

from collections.abc import Mapping
from typing import NamedTuple

from floorjax.evaluation.comparison import FALSE_ENTRIES, LATENCY, Comparison
from floorjax.evaluation.operating import yield_recall_at_rate_of
from floorjax.stats.bootstrap import Estimate

CONTROL_CONDITIONS = ("removed", "time_shifted", "wrong_person")
MEANINGS = {
    "go": "Seeing the right person cuts third-party false entries.",
    "reframe": "Vision helps, but not demonstrably through the right person.",
    "stop": "No gain was shown, or it came at a cost in latency or yield recall. That does not mean that none exists.",
    None: "A comparison that the verdict needs is undefined, or was not run.",
}


class Arms(NamedTuple):
    """The names of the four variants that the verdict compares."""

    base: str  # G+A
    pooled: str
    temporal: str
    person_set: str


class Evidence(NamedTuple):
    """The paired differences that decide the verdict. Each is a model's figure minus the other's."""

    pooled_gain: Estimate  # in third-party false entries, against G+A
    person_gain: Estimate
    latency: Estimate  # the person set against G+A
    yield_recall: Estimate
    controls: Mapping[str, Estimate]  # the person set's third-party false entries against each control


def under(name: str, condition: str) -> str:
    """The name of a model under a counterfactual condition."""
    return f"{name}, {condition}"


def gather(comparison: Comparison, arms: Arms) -> Evidence:
    """Computes the paired differences that the verdict needs."""
    person, base = (comparison.events(name, "yield") for name in (arms.person_set, arms.base))
    recalls = [
        [yield_recall_at_rate_of(own, theirs, comparison.draws) for own, theirs in zip(seeds, base, strict=True)]
        for seeds in (person, base)
    ]
    controls = [arms.pooled, arms.temporal, *(under(arms.person_set, condition) for condition in CONTROL_CONDITIONS)]
    return Evidence(
        pooled_gain=comparison.difference(arms.pooled, arms.base, FALSE_ENTRIES),
        person_gain=comparison.difference(arms.person_set, arms.base, FALSE_ENTRIES),
        latency=comparison.difference(arms.person_set, arms.base, LATENCY),
        yield_recall=comparison.paired(*recalls),
        controls={name: comparison.difference(arms.person_set, name, FALSE_ENTRIES) for name in controls},
    )


def decide(evidence: Evidence) -> tuple[str | None, list[str]]:
    """The verdict ("go", "reframe", "stop", or None if undefined), and the comparisons that decided it."""
    pooled, person, latency, yield_recall, controls = evidence
    if not all(difference.defined for difference in (pooled, person, latency, yield_recall)):
        return None, []
    reasons_to_stop = {
        "Neither visual arm is credibly better than G+A.": not (pooled.credibly_negative or person.credibly_negative),
        "The person set is credibly worse than G+A in mean latency.": latency.credibly_positive,
        "The person set is credibly worse than G+A in yield recall.": yield_recall.credibly_negative,
    }
    if any(reasons_to_stop.values()):
        return "stop", [reason for reason, holds in reasons_to_stop.items() if holds]
    if not all(difference.defined for difference in controls.values()):
        return None, []
    if unbeaten := [
        name for name, difference in {"G+A": person, **controls}.items() if not difference.credibly_negative
    ]:
        return "reframe", [f"The person set is not credibly better than {name}." for name in unbeaten]
    return "go", ["The person set is credibly better than G+A, both control arms and its own three counterfactuals."]
