"""The verdict on the research question, from paired differences alone."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from floorjax.evaluation.differences import FALSE_ENTRIES, FALSE_STOPS, LATENCY, RESPONSE_AP, Differences, paired
from floorjax.evaluation.operating import yield_recall_at_rate_of
from floorjax.protocol.events import FAMILIES
from floorjax.stats.bootstrap import Estimate
from floorjax.stats.ratios import ratio
from floorjax.studies.config import VerdictRules

CONTROL_CONDITIONS = ("removed", "time_shifted", "wrong_person")
MEANINGS = {
    "go": "Seeing the right person cuts third-party false entries.",
    "reframe": "Vision helps, but not demonstrably through the right person, or not demonstrably without harm.",
    "stop": "The data speaks against the method: it does harm, or any gain is too small to be useful.",
    "inconclusive": "This data neither shows a gain nor rules one out. That is no reason to drop the method.",
    None: "A comparison that the verdict needs was not run, or has too few events or clusters for an interval.",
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
    response_ap: Estimate
    controls: Mapping[str, Estimate]  # the person set's third-party false entries against each control
    base_rate: float  # G+A's third-party false entries
    score_change: float  # how far the person set's scores move when all tracks are removed


class Guard(NamedTuple):
    """A metric in which the person set must not be much worse than G+A."""

    metric: str
    difference: Estimate
    limit: float  # the margin, with the sign of a worse difference
    higher_is_worse: bool

    @property
    def past_margin(self) -> bool:
        """Whether the estimate is worse than the margin allows."""
        return self.difference.value > self.limit if self.higher_is_worse else self.difference.value < self.limit

    @property
    def credibly_worse(self) -> bool:
        """Whether the whole interval is on the worse side of 0."""
        return self.difference.credibly_positive if self.higher_is_worse else self.difference.credibly_negative


def under(name: str, condition: str) -> str:
    """The name of a model under a counterfactual condition."""
    return f"{name}, {condition}"


def gather(models: Differences, arms: Arms) -> Evidence:
    """Computes the paired differences that the verdict needs."""
    person, base = (models.events(name, "yield") for name in (arms.person_set, arms.base))
    draws = models.draws(FALSE_STOPS)
    ours, theirs = (
        [yield_recall_at_rate_of(own, reference, draws) for own, reference in zip(seeds, base, strict=True)]
        for seeds in (person, base)
    )
    controls = [arms.pooled, arms.temporal, *(under(arms.person_set, condition) for condition in CONTROL_CONDITIONS)]
    without = under(arms.person_set, "removed")
    return Evidence(
        pooled_gain=models.difference(arms.pooled, arms.base, FALSE_ENTRIES),
        person_gain=models.difference(arms.person_set, arms.base, FALSE_ENTRIES),
        latency=models.difference(arms.person_set, arms.base, LATENCY),
        yield_recall=paired(ours, theirs, draws),
        response_ap=models.difference(arms.person_set, arms.base, RESPONSE_AP),
        controls={name: models.difference(arms.person_set, name, FALSE_ENTRIES) for name in controls},
        base_rate=float(np.mean([by_draw[0] for by_draw in models.by_draw(arms.base, FALSE_ENTRIES)])),
        score_change=max(score_change(models, without, arms.person_set, family) for family in FAMILIES),
    )


def score_change(models: Differences, name: str, reference: str, family: str = "response") -> float:
    """The mean absolute difference of two models' 2 s scores, over events and seeds."""
    pairs = zip(models.events(name, family), models.events(reference, family), strict=True)
    shifts = [np.abs(own.scores[:, -1] - theirs.scores[:, -1]) for own, theirs in pairs]
    return float(ratio(np.sum(shifts), np.size(shifts)))


def guards(evidence: Evidence, rules: VerdictRules) -> list[Guard]:
    """The three guards, with their margins."""
    return [
        Guard("mean latency", evidence.latency, rules.latency_margin_ms, higher_is_worse=True),
        Guard("yield recall", evidence.yield_recall, -rules.yield_recall_margin, higher_is_worse=False),
        Guard("response 2 s AP", evidence.response_ap, -rules.response_ap_margin, higher_is_worse=False),
    ]


def decide(evidence: Evidence, rules: VerdictRules) -> tuple[str | None, list[str]]:
    """The verdict, which is a key of MEANINGS, and the comparisons that decided it."""
    visual, watched = (evidence.pooled_gain, evidence.person_gain), guards(evidence, rules)
    rivals = {"G+A": evidence.person_gain, **evidence.controls}
    if not all(each.defined for each in (*visual, *rivals.values(), *(guard.difference for guard in watched))):
        return None, []
    if evidence.score_change < rules.least_score_change:
        return "inconclusive", [
            f"Removing all tracks moves the person set's scores by only {evidence.score_change:.4f}, so its branch has "
            "learnt nothing. Train it for longer, or on better tracks."
        ]
    if harms := [guard.metric for guard in watched if guard.past_margin and guard.credibly_worse]:
        return "stop", [f"The person set is credibly worse than G+A in {x}, by more than the margin." for x in harms]
    doubts = [f"The person set is not credibly better than {x}." for x in rivals if not rivals[x].credibly_negative]
    doubts += [f"The person set's estimated {x.metric} is past the margin." for x in watched if x.past_margin]
    if not doubts:
        return "go", [
            "The person set is credibly better than G+A, both control arms and its own three counterfactuals, and "
            "inside the margins of all three guards."
        ]
    if any(gain.credibly_negative for gain in visual):
        return "reframe", doubts
    useful = rules.useful_gain * evidence.base_rate
    gain = f"the smallest useful gain, {100 * useful:.1f} points"
    if all(each.low > -useful for each in visual):
        return "stop", [f"For both visual arms, the interval rules out {gain}."]
    return "inconclusive", [f"Neither visual arm is credibly better than G+A, but an interval allows {gain}."]
