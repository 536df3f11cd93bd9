"""Windows of consecutive rows. They are cut from valid spans, so none crosses a break."""

import heapq
from collections.abc import Iterator, Sequence

import chex
import numpy as np
from pydantic import Field

from floorjax.base.settings import Settings
from floorjax.input_pipeline.columns import view_names
from floorjax.store.prepared import PreparedDataset

# `length` rows are read from `start`; the first `context` of them get no loss. A length of 0 is padding.
WINDOW = np.dtype([("view", "i4"), ("start", "i8"), ("length", "i8"), ("context", "i8")])
_WINDOWS_AT_ONCE = 1 << 18


class Batching(Settings):
    """How an epoch is cut into windows and steps."""

    batch_size: int = Field(32, ge=1, description="Windows in a step, over all devices.")
    window_rows: int = Field(64, ge=1, le=4096, description="The rows of a window that get a loss; a row is 200 ms.")
    context_rows: int = Field(16, ge=0, le=4096, description="Rows that are read before those, to warm the state up.")
    epoch_share: float = Field(1.0, gt=0, le=1, description="The share of the windows that each epoch draws.")
    max_epoch_steps: int = Field(0, ge=0, description="End each epoch after so many steps; 0 sets no limit.")

    @property
    def rows(self) -> int:
        """The whole length of a window."""
        return self.context_rows + self.window_rows


def span_windows(data: PreparedDataset, names: Sequence[str]) -> np.ndarray:
    """One window for each valid span of each view."""
    index = {view: position for position, view in enumerate(view_names(data))}
    entries = [data.entries[name] for name in names]
    spans = [(index[view], a, b - a, 0) for entry in entries for view in entry.views for a, b in entry.row_spans]
    return np.array(spans, WINDOW)


def steps_per_epoch(spans: np.ndarray, config: Batching) -> int:
    """The number of batches in an epoch over these spans."""
    steps = int(np.ceil(_window_counts(spans, config).sum() * config.epoch_share / config.batch_size))
    return min(steps, config.max_epoch_steps or steps)


def epoch_windows(
    spans: np.ndarray, config: Batching, seed: int, epoch: int, first_step: int = 0
) -> Iterator[np.ndarray]:
    """The epoch from `first_step`, shuffled, in parts of (steps, batch size).

    Each row is scored once, in a window whose edges move from epoch to epoch.
    """
    rng, size, counts = np.random.default_rng([seed, epoch]), config.window_rows, _window_counts(spans, config)
    origins, firsts = spans["start"] - rng.integers(size, size=len(spans)), np.cumsum(counts) - counts
    chex.assert_equal(bool((origins + counts * size >= spans["start"] + spans["length"]).all()), True)
    order = np.arange(counts.sum(), dtype=np.min_scalar_type(counts.sum()))
    rng.shuffle(order)
    steps, together = steps_per_epoch(spans, config), max(_WINDOWS_AT_ONCE // config.batch_size, 1)
    for step in range(first_step, steps, together):
        part = np.zeros((min(together, steps - step), config.batch_size), WINDOW)
        chosen = order[step * config.batch_size :][: part.size]
        span = np.searchsorted(firsts, chosen, side="right") - 1
        span_start, span_stop = spans["start"][span], (spans["start"] + spans["length"])[span]
        edge = origins[span] + (chosen - firsts[span]) * size
        first, stop = np.clip(edge, span_start, span_stop), np.minimum(edge + size, span_stop)
        windows, start = part.ravel()[: len(chosen)], np.maximum(first - config.context_rows, span_start)
        windows["view"], windows["start"] = spans["view"][span], start
        windows["context"], windows["length"] = first - start, stop - start
        yield part


def sequential_windows(spans: np.ndarray, batch_size: int, chunk_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """(steps, batch) windows that walk each span in order in one slot of the batch, and which of them start one."""
    free_at = [(0, slot) for slot in range(batch_size)]
    placed = []
    for view, start, length, _ in spans.tolist():
        step, slot = heapq.heappop(free_at)
        offsets = range(0, length, chunk_rows)
        for index, offset in enumerate(offsets):
            placed.append((step + index, slot, (view, start + offset, min(chunk_rows, length - offset), 0), not index))
        heapq.heappush(free_at, (step + len(offsets), slot))
    windows = np.zeros((max(free_at)[0], batch_size), WINDOW)
    reset_mask = np.zeros(windows.shape, bool)
    for step, slot, window, starts_span in placed:
        windows[step, slot], reset_mask[step, slot] = window, starts_span
    return windows, reset_mask


def _window_counts(spans: np.ndarray, config: Batching) -> np.ndarray:
    """Enough for any offset of the edges, so that all epochs have the same number of steps."""
    return (spans["length"] + 2 * config.window_rows - 2) // config.window_rows
