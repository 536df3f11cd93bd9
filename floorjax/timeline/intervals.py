"""Sets of half-open millisecond intervals, as (n, 2) integer arrays."""

import numpy as np
import numpy.typing as npt

from floorjax.timeline.clock import ROW_MS

Intervals = np.ndarray
Spans = list[tuple[int, int]]  # sorted and disjoint, but those that touch have a break between them


def as_intervals(pairs: npt.ArrayLike) -> Intervals:
    """Converts (start, end) pairs to an (n, 2) int64 array, without sorting or merging them."""
    return np.asarray(pairs, np.int64).reshape(-1, 2)


def union(*sets: npt.ArrayLike, bridge_below_ms: int = 0) -> Intervals:
    """Merges sets into sorted, disjoint intervals, joining those that touch or are under `bridge_below_ms` apart."""
    pairs = np.concatenate([as_intervals([]), *map(as_intervals, sets)])
    pairs = pairs[pairs[:, 1] > pairs[:, 0]]
    if not len(pairs):
        return pairs
    pairs = pairs[np.argsort(pairs[:, 0], kind="stable")]
    reach = np.maximum.accumulate(pairs[:, 1])
    apart = pairs[1:, 0] - reach[:-1] >= max(bridge_below_ms, 1)
    return np.stack([pairs[np.r_[True, apart], 0], reach[np.r_[apart, True]]], axis=1)


def clip(intervals: Intervals, start_ms: int, end_ms: int) -> Intervals:
    """The parts of sorted, disjoint `intervals` inside [start_ms, end_ms)."""
    first = np.searchsorted(intervals[:, 1], start_ms, side="right")
    last = np.searchsorted(intervals[:, 0], end_ms, side="left")
    return np.clip(intervals[first:last], start_ms, end_ms)


def complement(intervals: Intervals, start_ms: int, end_ms: int) -> Intervals:
    """What sorted, disjoint `intervals` leave of [start_ms, end_ms)."""
    return union(np.r_[start_ms, clip(intervals, start_ms, end_ms).ravel(), end_ms])


def total_ms(intervals: Intervals) -> int:
    """The summed length of disjoint `intervals`."""
    return int((intervals[:, 1] - intervals[:, 0]).sum())


def shared_ms(first: Intervals, second: Intervals) -> int:
    """How much time two sets of disjoint intervals both cover."""
    return total_ms(first) + total_ms(second) - total_ms(union(first, second))


def common_spans(first: Spans, second: Spans) -> Spans:
    """The time that is in both, with the breaks of either."""
    others = as_intervals(second)
    return [(start, end) for span in first for start, end in clip(others, *span).tolist()]


def coverage(intervals: Intervals, step_ms: int, steps: int) -> np.ndarray:
    """How many milliseconds of each step the sorted, disjoint `intervals` cover."""
    # A start adds the rest of its own step and all of each later one, and an end takes the same away.
    changes = np.zeros(steps + 2, np.int64)
    step, into = np.divmod(np.clip(intervals, 0, steps * step_ms), step_ms)
    np.add.at(changes, step.ravel(), ((step_ms - into) * (1, -1)).ravel())
    np.add.at(changes, step.ravel() + 1, (into * (1, -1)).ravel())
    return np.cumsum(changes[:steps])


def share(intervals: Intervals, steps: int, step_ms: int = ROW_MS) -> np.ndarray:
    """The fraction of each step, by default each row, that the sorted, disjoint `intervals` cover."""
    return coverage(intervals, step_ms, steps) / step_ms


def last_covered(intervals: Intervals, times_ms: np.ndarray) -> np.ndarray:
    """How far the sorted, disjoint `intervals` had reached at each time, or -1 where none had begun."""
    return np.minimum(np.r_[-1, intervals[:, 1]][np.searchsorted(intervals[:, 0], times_ms)], times_ms)


def runs_of(flags: np.ndarray) -> Intervals:
    """The [first, last + 1) index pairs of each stretch of true values."""
    return as_intervals(np.flatnonzero(np.diff(np.r_[False, flags, False])))
