"""Agreement between people: which labels make a pair, and Cohen's kappa with chance taken within each kind."""

import collections
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from floorjax.annotation.decisions import BLIND, Decision, Log
from floorjax.annotation.outcomes import reviews_of
from floorjax.annotation.vocabulary import Label
from floorjax.stats.bootstrap import MAX_UNDEFINED_SHARE, Bootstrap
from floorjax.stats.ratios import ratio

MIN_PAIRS_FOR_INTERVAL = 10


class Raters(NamedTuple):
    """Two people who labelled the same items. At least one of them was blind."""

    one: str
    other: str
    both_blind: bool


class Pair(NamedTuple):
    """Two people's labels for one item of a kind."""

    kind: str
    first: Label
    second: Label


class Kappa(NamedTuple):
    """Cohen's kappa and its 95% interval. Whatever is undefined is NaN."""

    value: float
    interval: tuple[float, float]


def double_labels(log: Log, onsets: Mapping[str, str | None]) -> tuple[dict[Raters, list[Pair]], int]:
    """The pairs of labels on the selected items, and how many blind labels are in no pair."""
    pairs, unpaired = collections.defaultdict(list), 0
    for item in log.store.selected([item for item in onsets if item in log.by_subject and log.live(item, BLIND)]):
        blind = {name: own.label for name, own in log.latest(item.id, BLIND).items() if not _after_hints(log, own)}
        labels = reviews_of(log, item.id, item.onset) | blind
        unpaired += len(blind) if len(labels) == 1 else 0
        for one, other in itertools.combinations(sorted(labels), 2):
            if one in blind or other in blind:
                raters = Raters(one, other, both_blind=one in blind and other in blind)
                pairs[raters].append(Pair(item.kind, labels[one], labels[other]))
    return dict(sorted(pairs.items())), unpaired


def _after_hints(log: Log, decision: Decision) -> bool:
    """The queue prevents this, but cannot know of a review in another copy of the store."""
    own = (each for each in log.by_subject[decision.subject] if each.reviewer == decision.reviewer)
    return any(each.mode != BLIND and each.time < decision.time for each in own)


def kappa(ratings: Sequence[tuple[str, str, str]]) -> Kappa:
    """Kappa over (kind, one person's category, the other's), with a percentile bootstrap interval over items.

    There is no interval for a handful of items, or where every draw gives the same kappa, as in full agreement.
    """
    cells, settings = collections.Counter(sorted(ratings)), Bootstrap()
    counts = np.array(list(cells.values()))
    # Drawing items is drawing from the cells of their table, which costs the same for any number of items.
    drawn = np.random.default_rng(settings.seed).multinomial(len(ratings), counts / len(ratings), settings.draws)
    by_draw = _kappas(list(cells), np.vstack([counts, drawn]))
    value, resampled = float(by_draw[0]), by_draw[1:]
    if len(ratings) >= MIN_PAIRS_FOR_INTERVAL and np.isnan(resampled).mean() <= MAX_UNDEFINED_SHARE:
        low, high = np.nanpercentile(resampled, [2.5, 97.5])
        if not math.isclose(low, high, abs_tol=1e-9):
            return Kappa(value, (float(low), float(high)))
    return Kappa(value, (math.nan, math.nan))


def _kappas(cells: Sequence[tuple[str, str, str]], counts: np.ndarray) -> np.ndarray:
    """(agreed - chance) / (items - chance) for each row of `counts`, which is (draws, cells).

    Kinds have different labels, so chance is summed over kinds: within one, sum_c first_c * second_c / its items.
    """
    kinds, first, second = map(np.array, zip(*cells, strict=True))
    chance = np.zeros(len(counts))
    for kind in np.unique(kinds):
        own = counts * (kinds == kind)
        products = sum((own @ (first == category)) * (own @ (second == category)) for category in np.unique(first))
        chance += products / np.maximum(own.sum(axis=1), 1)
    return ratio(counts @ (first == second) - chance, counts.sum(axis=1) - chance)
