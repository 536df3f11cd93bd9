"""How often the intervals cover the truth, and which verdicts come out, on simulated scores of EasyCom's size.

    python -m benchmarks.verdicts

Scores are normal, and go through the product's own intervals and verdict. A model's separation of positives from
negatives varies between sessions and between seeds. Its guards are truly no worse than G+A's.
"""

import collections
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from floorjax.base.progress import progress
from floorjax.base.tables import Number, Table
from floorjax.evaluation.clusters import Blocks, Clusters
from floorjax.evaluation.differences import Differences
from floorjax.evaluation.event_scores import EventScores
from floorjax.evaluation.truth import EVENT
from floorjax.launch.command import Command
from floorjax.protocol.settings import Protocol
from floorjax.report.document import as_text
from floorjax.stats.bootstrap import Bootstrap
from floorjax.studies.config import VerdictRules
from floorjax.studies.person_set.verdict import CONTROL_CONDITIONS, MEANINGS, Arms, Evidence, decide, gather, under
from floorjax.timeline.clock import HORIZONS

SEEDS, BLOCKS, DRAWS = 3, 13, 400  # a session of 26 minutes has 13 blocks
EVENTS = {"response": (33, 125), "yield": (60, 90)}  # a session's mean positives and negatives
# Of each model's separation. Between two models at a rate of 20%, they make 5.6 points and 4.2 points.
SESSION_DEVIATION, SEED_DEVIATION = 0.141, 0.106
SHARED = 0.7  # of the variance of an event's score, between all models and seeds
BASE_RATE, FALSE_STOP_RATE = 0.2, 0.6
ARMS = Arms("g_a", "pooled", "temporal", "person")


class World(NamedTuple):
    """The true third-party false entry rates of the visual arms. Every other model has G+A's."""

    pooled: float
    person: float
    yield_deviation: float = SESSION_DEVIATION


WORLDS = {
    "no gain": World(0.2, 0.2),
    "both gain a quarter": World(0.15, 0.15),
    "person set gains a quarter": World(0.2, 0.15),
    "the same with steady yields": World(0.2, 0.15, yield_deviation=0),
    "person set gains half": World(0.2, 0.1),
}


class Trial(NamedTuple):
    evidence: Evidence
    true_gain: float  # of the person set over G+A, in all sessions that there could be
    gain_here: float  # in these sessions


def trial(world: str, sessions: int, number: int) -> Trial:
    rng, (pooled, person, yield_deviation) = np.random.default_rng([2027, sessions, number]), WORLDS[world]
    conditions = [under(ARMS.person_set, condition) for condition in CONTROL_CONDITIONS]
    rates = dict.fromkeys([*ARMS, *conditions], BASE_RATE) | {ARMS.pooled: pooled, ARMS.person_set: person}
    events = {family: _events(family, sessions, rng) for family in EVENTS}
    shared = {family: rng.standard_normal(len(own)) for family, own in events.items()}
    clusters = Clusters(
        Blocks.without_twins(np.arange(sessions).repeat(BLOCKS)), Protocol(), Bootstrap(draws=DRAWS, seed=number)
    )
    models, here = Differences(clusters), {}
    for name, rate in rates.items():
        separations = {
            "response": _separation(rate) + SESSION_DEVIATION * rng.standard_normal(sessions),
            "yield": _separation(FALSE_STOP_RATE) + yield_deviation * rng.standard_normal(sessions),
        }
        here[name] = _rate(separations["response"])
        for _ in range(SEEDS):
            models.add_events(name, {x: _scored(x, events[x], shared[x], separations[x], rng) for x in EVENTS})
    return Trial(gather(models, ARMS), person - BASE_RATE, here[ARMS.person_set] - here[ARMS.base])


def rates(world: str, sessions: int, trials: int) -> dict[str, float]:
    """The share of trials with each verdict, and whose interval for the person set's gain covers each truth."""
    counts: collections.Counter[str] = collections.Counter()
    for number in progress(range(trials), f"{world}, {sessions} sessions"):
        evidence, true_gain, gain_here = trial(world, sessions, number)
        gain = evidence.person_gain
        counts[str(decide(evidence, VerdictRules())[0])] += 1
        counts["coverage"] += gain.low <= true_gain <= gain.high
        counts["coverage of these sessions"] += gain.low <= gain_here <= gain.high
    return {key: counts[key] / trials for key in ("coverage", "coverage of these sessions", *map(str, MEANINGS))}


def _events(family: str, sessions: int, rng: np.random.Generator) -> np.ndarray:
    positives, negatives = rng.poisson(np.multiply(EVENTS[family], sessions))
    events = np.zeros(positives + negatives, EVENT)
    events["changed"], events["block"] = (
        np.arange(len(events)) < positives,
        rng.integers(sessions * BLOCKS, size=len(events)),
    )
    events["addressee"] = np.where(events["changed"], "wearer", "third_party")
    events["window"], events["bin"], events["anchor_ms"] = HORIZONS, rng.integers(1, 6, len(events)), 300
    return events


def _scored(
    family: str, events: np.ndarray, shared: np.ndarray, separations: np.ndarray, rng: np.random.Generator
) -> EventScores:
    separation = separations[events["block"] // BLOCKS] + SEED_DEVIATION * rng.standard_normal()
    noise = np.sqrt(SHARED) * shared + np.sqrt(1 - SHARED) * rng.standard_normal(len(events))
    latent, rows = (separation * events["changed"] + noise)[:, None], np.arange(HORIZONS)
    later = np.where(rows < events["bin"][:, None], ndtr(latent + 0.2 * rows), -np.inf)  # it rises until the change
    return EventScores(family, events, ndtr(latent).repeat(HORIZONS, axis=1), later, 0, has_addressees=True)


def _separation(rate: float) -> float:
    """The mean separation that gives this rate at recall 0.8, over all sessions and seeds."""
    return ndtri(0.8) * np.hypot(1, SESSION_DEVIATION) - ndtri(rate) * np.hypot(1, SEED_DEVIATION)


def _rate(separations: np.ndarray) -> float:
    """The rate at recall 0.8 in sessions with these separations, over all seeds."""
    threshold = brentq(lambda x: ndtr(separations - x).mean() - 0.8, -10, 10)
    return ndtr(-threshold / np.hypot(1, SEED_DEVIATION))


def _rows(trials: int) -> Iterator[dict[str, object]]:
    for world in ONLY.value:
        for sessions in (1, 3, 9):
            shares = {key: Number(share) for key, share in rates(world, sessions, trials).items()}
            yield {"truth": world, "sessions": sessions, **shares}


command = Command(__doc__)
TRIALS = command.number("trials", 500, "For each row.", lowest=1)
ONLY = command.names("only", ",".join(WORLDS), "Some of the truths.")


@command.launcher
def main() -> None:
    rows = list(_rows(TRIALS.value))
    print(as_text([Table("verdicts", "Simulated trials, in percent", list(rows[0]), [list(x.values()) for x in rows])]))


if __name__ == "__main__":
    main()
